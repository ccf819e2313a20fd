// Package inspect says what is inside a release or a single layer image, and what differs between two.
package inspect

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/coreos/ignition/v2/config/v3_4"

	"github.com/imgctl/imgctl/ignition"
	"github.com/imgctl/imgctl/internal/artifact/evidence"
	"github.com/imgctl/imgctl/internal/artifact/release"
	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/base/progress"
	"github.com/imgctl/imgctl/internal/baseos"
	"github.com/imgctl/imgctl/internal/check"
	layercheck "github.com/imgctl/imgctl/internal/check/layers"
	"github.com/imgctl/imgctl/internal/dist"
	"github.com/imgctl/imgctl/internal/format/sysext"
	"github.com/imgctl/imgctl/internal/source"
)

const format = 1

// Contents is what is inside a release, or inside one layer image.
type Contents struct {
	Format int `json:"format"`
	// OS is the system that a release was built for.
	OS     string         `json:"os,omitempty"`
	Layers []Layer        `json:"layers"`
	Nodes  []release.Node `json:"nodes,omitempty"`
	// CheckedAgainst names the system that the findings are for.
	CheckedAgainst string          `json:"checkedAgainst,omitempty"`
	Findings       []check.Finding `json:"findings"`
	// Results come from the tests on a release's own bytes, and Tested is what they say of each tool.
	Results []evidence.Result `json:"results,omitempty"`
	Tested  []evidence.Tested `json:"tested,omitempty"`

	// build is the zero value for a single layer image.
	build  dist.Build
	system baseos.System
	// configs has each node's Butane, by its path in the release, and a list of the machines.
	configs map[string]string
	// updatable has the configs of the nodes that take new settings, by the same paths.
	updatable map[string]ignition.Config
	open      []*os.File
	// remove is set if the build is a copy, which goes when the contents are closed.
	remove func()
}

// Build returns the zero value for a single layer image.
func (c *Contents) Build() dist.Build { return c.build }

// Nothing returns a release for the system of like, with no layer and no node.
func Nothing(like *Contents) *Contents { return &Contents{OS: like.OS, system: like.system} }

// OpenCopy is Open for the copy of a published release in dir, which has some results. remove deletes the copy.
func OpenCopy(dir string, results []evidence.Result, remove func()) (*Contents, error) {
	c, err := Open(dir)
	if err != nil {
		remove()
		return nil, err
	}
	c.remove = remove
	c.setResults(results)
	return c, nil
}

// Open reads a layer image, a release.json, or a directory that has a release.json in it or in dist/.
// The caller must close the result.
func Open(path string) (*Contents, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, fault.Input.Errorf("%w; name a .raw image, a release.json or its directory", err)
	}
	c := &Contents{Format: format, Findings: []check.Finding{}, system: baseos.New(baseos.Default, nil)}
	_, indexErr := os.Stat(filepath.Join(path, release.Name))
	switch {
	case info.IsDir() && indexErr == nil:
		err = c.addRelease(path)
	case info.IsDir():
		err = c.addRelease(dist.Dir(path))
	case filepath.Base(path) == release.Name:
		err = c.addRelease(filepath.Dir(path))
	default:
		err = c.addImage(path)
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Close closes the layer images.
func (c *Contents) Close() {
	for _, f := range c.open {
		_ = f.Close() // They were only read.
	}
	if c.remove != nil {
		c.remove()
	}
}

func (c *Contents) addRelease(dir string) (err error) {
	if c.build, err = dist.Open(dir); err != nil {
		return err
	}
	r := c.build.Release
	c.OS = r.OS
	c.Nodes = r.Nodes
	c.configs = map[string]string{}
	if len(r.Machines) > 0 {
		c.configs["machines"] = listMachines(r.Machines)
	}
	c.updatable = map[string]ignition.Config{}
	if c.system, err = baseos.Of(r); err != nil {
		return err
	}
	for _, l := range r.Layers {
		if err := c.build.Check(l.Image); err != nil {
			return err
		}
		if err := c.addImage(c.build.Path(l.Image)); err != nil {
			return err
		}
		// A layer image knows only the name of its extension.
		added := &c.Layers[len(c.Layers)-1]
		added.ID = l.ID
		added.layer.ID, added.layer.Name = l.ID, l.Name
	}
	for _, n := range r.Nodes {
		config, err := c.build.Read(n.Butane)
		if err != nil {
			return err
		}
		c.configs[n.Butane.Path] = string(config)
		if n.Settings != "" {
			if c.updatable[n.Butane.Path], err = ignition.ConfigOf(c.build, n); err != nil {
				return err
			}
		}
	}
	return nil
}

// Check fills in the findings: for each node, and for each layer that is on no node.
// If os is set, that system takes the place of the release's own.
func (c *Contents) Check(ctx context.Context, env source.Env, os baseos.Name) error {
	if os != "" {
		c.system = baseos.New(os, nil)
	}
	for _, a := range []arch.Arch{arch.AMD64, arch.ARM64} {
		var layers []sysext.Layer
		for _, l := range c.Layers {
			// A layer that is for any architecture is checked for amd64.
			l.layer.Arch = cmp.Or(l.Arch, arch.AMD64)
			if l.layer.Arch == a {
				layers = append(layers, l.layer)
			}
		}
		if len(layers) == 0 {
			continue
		}
		profile, err := c.system.Profile(ctx, env, a)
		if err != nil {
			return err
		}
		nodes, err := c.nodesToCheck(a)
		if err != nil {
			return err
		}
		findings, err := layercheck.CheckNodes(profile, layers, nodes)
		if err != nil {
			return fault.Input.Errorf("%w; get the layer image again", err)
		}
		for _, l := range c.build.Release.Layers {
			findings = check.Recorded(l.Allow, l.ID).Sift(findings)
		}
		c.CheckedAgainst = profile.Describe()
		c.Findings = check.Sorted(append(c.Findings, findings...))
	}
	return nil
}

// nodesToCheck returns the release's nodes of an architecture, each with its config and with what it allows.
func (c *Contents) nodesToCheck(a arch.Arch) (nodes []layercheck.Node, _ error) {
	for _, n := range c.Nodes {
		if n.Arch != a {
			continue
		}
		text, err := c.build.Read(n.Ignition)
		if err != nil {
			return nil, err
		}
		config, _, err := v3_4.Parse(text)
		if err != nil {
			return nil, fault.Input.Errorf("%s: %w; run `imgctl build` again", n.Ignition.Path, err)
		}
		nodes = append(nodes,
			layercheck.Node{Layers: n.Layers, Snippets: []check.Snippet{{Config: config}}, Allow: check.Recorded(n.Allow, "")})
	}
	return nodes, nil
}

// AddResults fills in how a release was tested.
func (c *Contents) AddResults(log *progress.Log) error {
	if c.build.Dir == "" || c.remove != nil {
		return nil
	}
	results, err := c.build.Results(log)
	c.setResults(results)
	return err
}

func (c *Contents) setResults(results []evidence.Result) {
	c.Results = results
	c.Tested = evidence.TestedTools(results)
}

// Refused returns an error if a finding would stop a build.
func (c *Contents) Refused() error {
	if slices.ContainsFunc(c.Findings, func(f check.Finding) bool { return f.Severity == check.Error }) {
		return fault.Failed.Errorf("the checks against %s found faults", c.CheckedAgainst)
	}
	return nil
}
