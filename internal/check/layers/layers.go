// Package layers has the rules for layers: what one would break on its OS, and beside the other layers of its node.
package layers

import (
	"fmt"
	"path"
	"slices"

	"github.com/imgctl/imgctl/internal/check"
	"github.com/imgctl/imgctl/internal/check/configs"
	"github.com/imgctl/imgctl/internal/check/osprofile"
	"github.com/imgctl/imgctl/internal/format/sysext"
)

// rules each look at one layer on its node. A rule returns an error only for a file that cannot be read.
var rules = []func(*subject) error{
	(*subject).shape,
	(*subject).extensionRelease,
	(*subject).hiding,
	(*subject).platformClashes,
	(*subject).factories,
	(*subject).masking,
	(*subject).realSbin,
	(*subject).links,
	(*subject).programs,
	(*subject).units,
	(*subject).udevRules,
	(*subject).identity,
	(*subject).pairs,
	(*subject).runtime,
	(*subject).neverStarted,
	(*subject).settings,
	(*subject).packageScripts,
}

// Check returns all findings for the layers of one node, whose config is not known.
// The error is for a file that cannot be read.
func Check(os osprofile.Profile, layers ...sysext.Layer) ([]check.Finding, error) {
	return checkWith(nil, os, layers)
}

func checkWith(snippets []check.Snippet, os osprofile.Profile, layers []sysext.Layer) ([]check.Finding, error) {
	node, err := check.Merge(os, layers)
	if err == nil && len(snippets) > 0 {
		err = configs.Provide(node, snippets)
	}
	if err != nil {
		return nil, err
	}
	var findings []check.Finding
	for _, l := range layers {
		s := &subject{Layer: l, node: node, findings: &findings}
		for _, rule := range rules {
			if err := rule(s); err != nil {
				return nil, fmt.Errorf("checking layer %s: %w", l.ID, err)
			}
		}
	}
	return check.Sorted(findings), nil
}

// Node is what a kind of node has besides its OS.
type Node struct {
	// Layers has IDs.
	Layers []string
	// Extensions are the optional ones of the OS that the node turns on.
	Extensions []string
	// Snippets may bring what a layer needs.
	Snippets []check.Snippet
	Allow    check.Allowances
}

// CheckNodes is Check for each node, without the findings that the node's snippets mend or that the node allows.
// A layer that is on no node is checked by itself.
func CheckNodes(os osprofile.Profile, layers []sysext.Layer, nodes []Node) ([]check.Finding, error) {
	nodes = slices.Clone(nodes)
	for _, l := range layers {
		if !slices.ContainsFunc(nodes, func(n Node) bool { return slices.Contains(n.Layers, l.ID) }) {
			nodes = append(nodes, Node{Layers: []string{l.ID}})
		}
	}
	var all []check.Finding
	byLayers := map[string][]check.Finding{}
	for _, n := range nodes {
		own := slices.DeleteFunc(slices.Clone(layers), func(l sysext.Layer) bool { return !slices.Contains(n.Layers, l.ID) })
		key := fmt.Sprint(n.Layers, n.Extensions)
		system := os.With(n.Extensions)
		findings, checked := byLayers[key]
		var err error
		if !checked {
			if findings, err = Check(system, own...); err != nil {
				return nil, err
			}
			byLayers[key] = findings
		}
		if findings, err = unmended(findings, n.Snippets, system, own); err != nil {
			return nil, err
		}
		all = append(all, n.Allow.Sift(findings)...)
	}
	return check.Sorted(all), nil
}

// unmended returns the findings that are still there with some snippets. What the snippets break, their own rules report.
func unmended(findings []check.Finding, snippets []check.Snippet, os osprofile.Profile, layers []sysext.Layer) ([]check.Finding, error) {
	if len(findings) == 0 || len(snippets) == 0 {
		return findings, nil
	}
	again, err := checkWith(snippets, os, layers)
	isNew := func(f check.Finding) bool { return !slices.Contains(findings, f) }
	return slices.DeleteFunc(again, isNew), err
}

// subject is the layer that a rule looks at.
type subject struct {
	sysext.Layer
	node *check.Node
	// findings are shared by all layers of the node.
	findings *[]check.Finding
}

// add makes every finding of this package. It passes over a nil flaw.
func (s *subject) add(path string, flaws ...*check.Flaw) {
	for _, flaw := range flaws {
		if flaw != nil {
			*s.findings = append(*s.findings, flaw.InLayer(s.ID, path))
		}
	}
}

func (s *subject) report(name check.Name, severity check.Severity, path, harm, remedy string) {
	s.add(path, &check.Flaw{Check: name, Severity: severity, Harm: harm, Remedy: remedy})
}

func (s *subject) refuse(name check.Name, path, harm, remedy string) {
	s.add(path, name.Refusal(harm, remedy))
}
func (s *subject) warn(name check.Name, path, harm, remedy string) {
	s.add(path, name.Warning(harm, remedy))
}

// lacks refuses a missing unit or program, or only warns if a system that the layer may be meant for has it.
// An extension whose contents only the node will know may bring anything.
func (s *subject) lacks(name check.Name, has func(*check.Node) bool, path, harm, remedy string) {
	if s.node.Unseen != "" {
		return
	}
	if advice := s.node.Elsewhere(has); advice != "" {
		s.warn(name, path, harm+" with "+s.node.OS.Name, advice)
	} else {
		s.refuse(name, path, harm, remedy)
	}
}

// useNamesake returns the remedy for a missing program: to use its namesake if the node has one, or else the given remedy.
func (s *subject) useNamesake(program, remedy string) string {
	if at, file := s.node.Program(path.Base(program)); file.Executable() {
		return "use " + at + ", where it is"
	}
	return s.node.Lacking(remedy)
}
