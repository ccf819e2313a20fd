package pipeline

import (
	"errors"
	"slices"

	"github.com/coreos/ignition/v2/config/v3_4"

	"github.com/imgctl/imgctl/ignition"
	"github.com/imgctl/imgctl/internal/check"
	"github.com/imgctl/imgctl/internal/osprofile"
	"github.com/imgctl/imgctl/internal/release"
	"github.com/imgctl/imgctl/internal/source"
	"github.com/imgctl/imgctl/internal/staticpod"
	"github.com/imgctl/imgctl/internal/sysext"
	"github.com/imgctl/imgctl/internal/yamlfile"
)

// nodeFacts is what a user's static pods and snippets are checked against.
type nodeFacts struct {
	name      string
	os        osprofile.Profile
	layers    []sysext.Layer
	mode      release.KubeletMode
	pluginDir string
}

// loadStaticPods returns the manifests that the list at a place names, by their file names on the node.
func loadStaticPods(env source.Env, projectDir string, names []string, at yamlfile.Place, facts nodeFacts) (map[string]string, error) {
	if len(names) == 0 {
		return map[string]string{}, nil
	}
	files, err := check.Merge(facts.os, facts.layers)
	if err != nil {
		return nil, err
	}
	node := staticpod.Node{Files: files, PodNetwork: facts.mode == release.Standalone, PluginDir: facts.pluginDir}
	manifests, pods := map[string]string{}, []string(nil)
	var findings []check.Finding
	var errs []error
	for i, name := range names {
		switch pod, err := staticpod.Load(projectDir, name); {
		case err != nil:
			errs = append(errs, at.Index(i).Wrap(err))
		case manifests[pod.FileName] != "":
			errs = append(errs, at.Index(i).Errorf("another manifest of the node is also called %s; rename one", pod.FileName))
		case slices.Contains(pods, pod.Name()):
			errs = append(errs, at.Index(i).Errorf("another manifest of the node has the pod %s too, and kubelet would run only one; rename one", pod.Name()))
		default:
			manifests[pod.FileName], pods, findings = string(pod.Manifest), append(pods, pod.Name()), append(findings, pod.Check(node)...)
		}
	}
	return manifests, errors.Join(append(errs, judge(env, findings))...)
}

// addSnippets merges those that the list at a place names into a config that will be published.
func addSnippets(env source.Env, projectDir string, names []string, at yamlfile.Place, facts nodeFacts, ours ignition.Config) (ignition.Config, error) {
	var additions []ignition.Addition
	var errs []error
	for i, name := range names {
		a, err := ignition.Load(projectDir, name)
		if additions = append(additions, a); err != nil {
			errs = append(errs, at.Index(i).Wrap(err))
		}
	}
	if err := errors.Join(errs...); err != nil {
		return ours, err
	}
	return merge(env, ours, additions, facts, false)
}

// mergeAtLaunch merges snippets that may hold secrets, and may be for one machine alone.
func mergeAtLaunch(env source.Env, projectDir string, names []string, facts nodeFacts, built ignition.Config) (ignition.Config, error) {
	var additions []ignition.Addition
	var errs []error
	for _, name := range names {
		a, err := ignition.Load(projectDir, name)
		additions, errs = append(additions, a), append(errs, err)
	}
	if err := errors.Join(errs...); err != nil {
		return built, err
	}
	return merge(env, built, additions, facts, true)
}

func merge(env source.Env, ours ignition.Config, additions []ignition.Addition, facts nodeFacts, atLaunch bool) (ignition.Config, error) {
	if len(additions) == 0 {
		return ours, nil
	}
	merged, clashes := ours.Merge(additions...)
	own, _, err := v3_4.ParseCompatibleVersion(ours.Ignition)
	if err != nil {
		return ours, errors.Join(clashes, err)
	}
	node := check.Provisioning{OS: facts.os, Layers: facts.layers, Own: own, AtLaunch: atLaunch}
	var secrets []check.Finding
	for _, a := range additions {
		if node.Snippets = append(node.Snippets, check.Snippet(a)); !atLaunch {
			secrets = append(secrets, check.Secrets(check.Snippet(a))...)
		}
	}
	findings, err := check.Snippets(node)
	return merged, errors.Join(err, clashes, judge(env, append(findings, secrets...)))
}
