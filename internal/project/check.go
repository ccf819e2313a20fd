package project

import (
	"errors"
	"slices"

	"github.com/imgctl/imgctl/internal/artifact/owntests"
	"github.com/imgctl/imgctl/internal/base/progress"
	"github.com/imgctl/imgctl/internal/check"
	layercheck "github.com/imgctl/imgctl/internal/check/layers"
	"github.com/imgctl/imgctl/internal/format/sysext"
)

// CheckLayers fails unless all layers pass the checks, alone and as the project's nodes combine them.
func (p *Project) CheckLayers(judge check.Judge, all []Assembled) error {
	var nodes []layercheck.Node
	var unreadable []error
	for _, n := range p.Nodes {
		node := layercheck.Node{Layers: n.Layers, Extensions: n.FlatcarExtensions, Allow: n.Allowed}
		snippets, err := p.Snippets(n.Butane, n.At.Key("butane"))
		unreadable = append(unreadable, err)
		for _, s := range snippets {
			node.Snippets = append(node.Snippets, s.Snippet)
		}
		nodes = append(nodes, node)
	}
	var findings []check.Finding
	for _, assembled := range all {
		found, err := layercheck.CheckNodes(assembled.OS, assembled.Layers, nodes)
		if err != nil {
			return err
		}
		findings = append(findings, found...)
		for _, l := range assembled.Layers {
			check.WarnOfNotes(judge.Log, l)
			keys, err := p.keysIn(l)
			if err != nil {
				return err
			}
			findings = append(findings, keys...)
		}
	}
	for _, l := range p.Layers {
		for _, f := range p.Secrets().InTests(l.Tests(), "") {
			f.Layer = l.ID
			findings = append(findings, f)
		}
	}
	for _, allowed := range p.allowed {
		findings = allowed.Sift(findings)
	}
	findings = slices.DeleteFunc(findings, func(f check.Finding) bool { return slices.Contains(p.checked, f.Layer) })
	if err := judge.Decide(findings); err != nil {
		// A snippet that cannot be read may be what a layer lacks. Otherwise its node reports it.
		return errors.Join(append(unreadable, err)...)
	}
	return nil
}

// keysIn returns the private keys among a layer's own files. A layer is published once, so any of its nodes can allow one.
func (p *Project) keysIn(l sysext.Layer) ([]check.Finding, error) {
	keys, err := p.Secrets().InLayer(l)
	for _, n := range p.Nodes {
		if slices.Contains(n.Layers, l.ID) {
			keys = n.Allowed.Sift(keys)
		}
	}
	return keys, err
}

// TestsOf returns the tests of a layer. A generated one has none.
func (p *Project) TestsOf(layerID string) []owntests.Test {
	if i := slices.Index(idsOf(p.Layers), layerID); i >= 0 {
		return p.Layers[i].Tests()
	}
	return nil
}

// AllowedIn returns the entries of `allow:` that a layer has by itself.
func (p *Project) AllowedIn(layerID string) check.Allowances { return p.allowed[layerID] }

// WarnOfAllowances warns of the entries of `allow:` that do nothing. Unless allChecked is set, findings may be still to come.
func (p *Project) WarnOfAllowances(log *progress.Log, allChecked bool) {
	if p.checked != nil {
		return
	}
	for _, l := range p.Layers {
		p.allowed[l.ID].WarnOfUseless(log, allChecked)
	}
	for _, n := range p.Nodes {
		n.Allowed.WarnOfUseless(log, allChecked)
	}
}
