package project

import (
	"errors"
	"maps"
	"regexp"
	"slices"

	"github.com/imgctl/imgctl/images"
	"github.com/imgctl/imgctl/internal/artifact/owntests"
	"github.com/imgctl/imgctl/internal/artifact/release"
	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/base/suggest"
	"github.com/imgctl/imgctl/internal/base/yamlfile"
	"github.com/imgctl/imgctl/internal/check"
	"github.com/imgctl/imgctl/internal/kube/kubelet"
	"github.com/imgctl/imgctl/internal/kube/selfhosted"
	"github.com/imgctl/imgctl/internal/project/site"
	"github.com/imgctl/imgctl/layers"
)

// Node is one kind of node. Its files are relative to the project.
type Node struct {
	Lineage      yamlfile.Lineage `yaml:",inline"`
	SiteSettings site.Settings    `yaml:",inline"`

	Layers      []string            `yaml:"layers" about:"IDs of layers"`
	Kubelet     kubelet.Settings    `yaml:"kubelet" about:"kubelet's mode and settings"`
	StaticPods  []string            `yaml:"staticPods" about:"Files with pod manifests"`
	Butane      []string            `yaml:"butane" about:"Files with snippets of your own"`
	Updates     release.Updates     `yaml:"updates" about:"Of layers: off, stage or kured"`
	RollBack    bool                `yaml:"rollBack" about:"Whether a node whose update fails goes back, and reboots, by itself"`
	OSUpdates   release.OSUpdates   `yaml:"osUpdates" about:"Of the OS: stage, reboot or off"`
	Platforms   []images.Platform   `yaml:"platforms" about:"Those to bake disk images for"`
	Allow       []release.Allowance `yaml:"allow" about:"Findings about the node to let pass"`
	TestEntries []owntests.Entry    `yaml:"tests" about:"What the suite layers runs on the node"`
	Guest       release.Guest       `yaml:"guest" about:"The hardware that test and boot give the node"`

	FlatcarExtensions []string `yaml:"flatcarExtensions" about:"Flatcar's own extensions to turn on, such as zfs"`

	UpdateSettings bool     `yaml:"updateSettings" about:"Whether changes of the node's config reach running nodes, as a layer"`
	Preload        []string `yaml:"preload" about:"Container images to have from the start: names, OCI layouts, or kubeadm"`

	Name  string          `yaml:"-"`
	At    yamlfile.Place  `yaml:"-"`
	Tests []owntests.Test `yaml:"-"`
	// Allowed has the entries of Allow, and those of the node's layers.
	Allowed check.Allowances `yaml:"-"`
	Site    site.Site        `yaml:"-"`
	Offers  layers.Offers    `yaml:"-"`
}

var (
	// A node's name becomes part of file names.
	nodeName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)
	// A self-hosted node's name is also in the name of a DaemonSet and in labels.
	selfHostedName = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]{0,38}[a-z0-9])?$`)
)

// addNodes validates the entries under `nodes:`, whose place is at.
func (p *Project) addNodes(entries map[string]Node, at yamlfile.Place) error {
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		n := entries[name]
		n.Name, n.At = name, at.Key(name)
		if n.Updates == release.KeepLayers {
			n.Updates = ""
		}
		errs = append(errs, n.validate(idsOf(p.Layers)), n.validateUpdates(p.Signing), n.validatePlatforms(p.Arch))
		n.Platforms = sortedSet(n.Platforms)
		n.Layers = sortedSet(n.Layers)
		allowed, err := check.Allow(n.Allow, "", n.At.Key("allow"))
		errs = append(errs, err)
		for _, id := range n.Layers {
			allowed = append(allowed, p.allowed[id]...)
		}
		n.Allowed = allowed
		n.Tests, err = owntests.Load(n.TestEntries, p.Dir, n.At.Key("tests"))
		errs = append(errs, err, validateGuest(n.Guest, n.At.Key("guest")), n.validateExtensions())
		errs = append(errs, n.validateNames(p.layersOf(n)))
		n.FlatcarExtensions = sortedSet(n.FlatcarExtensions)
		n.Offers, err = layers.OffersOf(p.layersOf(n))
		errs = append(errs, err)
		n.Site, err = n.SiteSettings.Load(p.Dir, n.At)
		errs = append(errs, err, n.validateGenerated(slices.Concat(idsOf(p.Layers), extensionsOf(p.Layers))), p.PreloadOf(n).Validate())
		p.Nodes = append(p.Nodes, n)
		if n.Kubelet.Mode == release.SelfHosted && p.PodTools == nil {
			errs = append(errs, p.addPodTools(n.At.Key("kubelet").Key("mode")))
		}
	}
	return errors.Join(errs...)
}

// layersOf returns those of a node's layers that could be loaded.
func (p *Project) layersOf(n Node) []layers.Layer {
	return slices.DeleteFunc(slices.Clone(p.Layers),
		func(l layers.Layer) bool { return l.Definition == nil || !slices.Contains(n.Layers, l.ID) })
}

// addPodTools adds the tools of a self-hosted kubelet's container image. at is the place that asks for such a kubelet.
func (p *Project) addPodTools(at yamlfile.Place) error {
	tools, err := selfhosted.Tools()
	p.PodTools = &tools
	if slices.Contains(idsOf(p.Layers), tools.ID) {
		return at.Errorf("the lock pins the tools of the kubelet's image as %q, and a layer has that name too; rename the layer", tools.ID)
	}
	return err
}

func (n Node) validate(layerIDs []string) error {
	var errs []error
	if !nodeName.MatchString(n.Name) {
		errs = append(errs, n.At.Errorf("%q cannot be a node's name; use up to 63 letters, digits and . _ -", n.Name))
	} else if n.Kubelet.Mode == release.SelfHosted && !selfHostedName.MatchString(n.Name) {
		errs = append(errs, n.At.Errorf("%q cannot be part of a DaemonSet's name; "+
			"use up to 40 lower-case letters and digits, with - between them", n.Name))
	}
	if len(n.Layers) == 0 {
		errs = append(errs, n.At.Key("layers").Errorf("name the node's layers; %s", suggest.Hint("", layerIDs)))
	}
	for i, id := range n.Layers {
		if !slices.Contains(layerIDs, id) {
			at := n.At.Key("layers").Index(i)
			errs = append(errs, at.Errorf("there is no layer %q under `layers:`; %s", id, suggest.Hint(id, layerIDs)))
		}
	}
	return errors.Join(errs...)
}

// validateNames refuses two of the node's layers that would be one extension.
func (n Node) validateNames(own []layers.Layer) error {
	names := extensionsOf(own)
	for i, name := range names {
		if first := slices.Index(names, name); first < i {
			return n.At.Key("layers").Errorf("the layers %s and %s both have the name %s, and a node can have only one; remove the other",
				own[first].ID, own[i].ID, name)
		}
	}
	return nil
}

// validatePlatforms refuses a platform that has a disk for none of the project's architectures.
// One that lacks only some passes, since a project cannot give one node fewer architectures than the others.
func (n Node) validatePlatforms(arches []arch.Arch) error {
	var errs []error
	for i, platform := range n.Platforms {
		errs = append(errs, n.At.Key("platforms").Index(i).Wrap(platform.CheckArch(arches...)))
	}
	return errors.Join(errs...)
}

func (n Node) validateUpdates(signing Signing) error {
	switch {
	case n.Updates != "" && !signing.named:
		return n.At.Key("updates").Errorf("a node takes only signed updates; " +
			"run `imgctl keygen`, and name the public keys under `signing:`")
	case n.UpdateSettings && n.Updates == "":
		return n.At.Key("updateSettings").Errorf("settings arrive as layers do; add `updates: stage` or `updates: kured`, or remove this")
	case n.RollBack && n.Updates == "":
		return n.At.Key("rollBack").Errorf("this node takes no update to go back from; add `updates: stage`, or remove this")
	case n.Updates == release.Kured && n.OSUpdates == release.RebootUpdates:
		return n.At.Key("osUpdates").Errorf("with `updates: kured` it is kured that reboots the node, for the OS too; " +
			"write `stage`, or remove this")
	}
	return nil
}
