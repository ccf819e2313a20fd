package nodeconfig

import (
	"errors"

	"github.com/coreos/ignition/v2/config/v3_4"

	"github.com/imgctl/imgctl/ignition"
	"github.com/imgctl/imgctl/internal/artifact/release"
	"github.com/imgctl/imgctl/internal/check"
	"github.com/imgctl/imgctl/internal/check/configs"
	"github.com/imgctl/imgctl/internal/project"
)

// addSnippets merges a node's snippets into a config that will be published.
// It therefore refuses secrets, in the snippets and in kubelet's settings.
func (c checker) addSnippets(p *project.Project, n project.Node, ours ignition.Config) (ignition.Config, error) {
	snippets, loadErr := p.Snippets(n.Butane, n.At.Key("butane"))
	node, err := c.provisioning(ours)
	if err := errors.Join(loadErr, err); err != nil {
		return ours, err
	}
	findings := p.Secrets().InKubeletSettings(node.Own, "node "+c.node.Name+": ")
	return c.mergePublished(ours, node, snippets, findings)
}

// addMachineSnippets merges snippets that may be for one machine alone, and that will be published.
func (c checker) addMachineSnippets(p *project.Project, m project.Machine, built ignition.Config) (ignition.Config, error) {
	if len(m.Butane) == 0 {
		return built, nil
	}
	snippets, loadErr := p.Snippets(m.Butane, m.At.Key("butane"))
	node, err := c.provisioning(built)
	if err := errors.Join(loadErr, err); err != nil {
		return built, err
	}
	node.AtLaunch = true
	return c.mergePublished(built, node, snippets, nil)
}

// mergePublished is merge, and adds the secrets in the snippets to the findings.
func (c checker) mergePublished(
	own ignition.Config, node configs.Provisioning, snippets []project.Snippet, findings []check.Finding,
) (ignition.Config, error) {
	for _, snippet := range snippets {
		node.Snippets = append(node.Snippets, snippet.Snippet)
		findings = append(findings, snippet.Secrets()...)
	}
	return c.merge(own, node, findings)
}

// addLaunchSnippets merges snippets that may hold secrets, and may be for one machine alone.
func (c checker) addLaunchSnippets(projectDir string, names []string, built ignition.Config) (ignition.Config, error) {
	node, err := c.provisioning(built)
	node.AtLaunch = true
	errs := []error{err}
	for _, name := range names {
		snippet, err := ignition.Load(projectDir, name)
		node.Snippets = append(node.Snippets, check.Snippet(snippet))
		errs = append(errs, err)
	}
	if err := errors.Join(errs...); err != nil {
		return built, err
	}
	return c.merge(built, node, nil)
}

// provisioning describes the node with its own config, and as yet without snippets.
func (c checker) provisioning(own ignition.Config) (configs.Provisioning, error) {
	parsed, _, err := v3_4.ParseCompatibleVersion(own.Ignition)
	node := configs.Provisioning{
		OS:        c.os,
		Layers:    c.layers,
		Own:       parsed,
		InCluster: c.node.Kubelet != nil && c.node.KubeletMode != release.Standalone,
	}
	if c.kubelet != nil {
		node.Kubelet = c.kubelet.With
	}
	return node, err
}

// merge adds the node's snippets to its own config. It reports their clashes and their findings together with those given.
func (c checker) merge(own ignition.Config, node configs.Provisioning, findings []check.Finding) (ignition.Config, error) {
	var additions []ignition.Addition
	for _, snippet := range node.Snippets {
		additions = append(additions, ignition.Addition(snippet))
	}
	merged, clashes := own.Merge(additions...)
	more, err := configs.Check(node)
	return merged, errors.Join(err, clashes, c.decide(append(findings, more...)))
}
