// Package project reads imgctl.yaml, and works out what follows from it: the lock, the layers' trees, the nodes' kubelets.
package project

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/imgctl/imgctl"
	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/base/memo"
	"github.com/imgctl/imgctl/internal/base/yamlfile"
	"github.com/imgctl/imgctl/internal/baseos"
	"github.com/imgctl/imgctl/internal/check"
	"github.com/imgctl/imgctl/internal/project/inventory"
	"github.com/imgctl/imgctl/layers"
)

const (
	// Name is the project file's.
	Name   = "imgctl.yaml"
	format = 1
)

// file is the format of imgctl.yaml.
type file struct {
	Format   int                   `yaml:"format" about:"The version of this file's format: 1"`
	OS       baseos.Name           `yaml:"os" about:"flatcar, flatcar:CHANNEL, flatcar:VERSION, reference, reference:next or reference:lts"`
	Arch     []arch.Arch           `yaml:"arch" about:"amd64 and arm64"`
	URL      baseURL               `yaml:"url" about:"Where nodes will find what is published"`
	Signing  signingEntry          `yaml:"signing" about:"Public keys, as files"`
	Layers   map[string]layerEntry `yaml:"layers" about:"One image each, by ID"`
	Defaults Node                  `yaml:"defaults" about:"Any key of a node, for all nodes"`
	Nodes    map[string]Node       `yaml:"nodes" inherits:"defaults" about:"Kinds of node, by name"`
	Machines inventory.Section     `yaml:"machines" about:"Computers by their host names, or the file that lists them"`
}

// Project is a valid imgctl.yaml with its defaults filled in. Its lists are sorted.
type Project struct {
	Dir string
	// Default is set if Dir has no project file, so that the built-in one applies.
	Default  bool
	OS       baseos.Name
	Arch     []arch.Arch
	URL      string
	Signing  Signing
	Layers   []layers.Layer
	Nodes    []Node
	Machines []Machine
	// PodTools goes into the kubelet images of self-hosted nodes. It is nil if no node is self-hosted.
	PodTools *layers.Layer

	// text is that of the project file.
	text []byte
	// allowed has the entries of `allow:` that are not a node's, by the ID of their layer.
	allowed map[string]check.Allowances
	// checked has the IDs of the layers that passed in the project which a scenario took them from.
	checked []string
	// snippet loads each file once.
	snippet func(name string) (Snippet, error)
}

func newProject(dir string) *Project {
	p := &Project{Dir: dir, allowed: map[string]check.Allowances{}}
	p.snippet = memo.Of(p.loadSnippet)
	return p
}

// Pinned returns the layers that the lock has an entry for.
func (p *Project) Pinned() []layers.Layer {
	if p.PodTools == nil {
		return p.Layers
	}
	return append(slices.Clip(p.Layers), *p.PodTools)
}

func idsOf(list []layers.Layer) (ids []string) {
	for _, l := range list {
		ids = append(ids, l.ID)
	}
	return ids
}

// Overrides come from the command line and win over the file. From applies to the layers that have origins.
type Overrides struct {
	OS   baseos.Name
	From []string
}

// Load reads the project in dir and the layer.yaml files that it names.
func Load(dir string, overrides Overrides) (*Project, error) {
	data, builtIn, err := read(dir)
	if err != nil {
		return nil, err
	}
	var f file
	at, err := yamlfile.Decode(Name, data, format, &f)
	if err != nil {
		return nil, err
	}
	p := newProject(dir)
	p.text = data
	p.Default = builtIn
	p.OS = cmp.Or(overrides.OS, f.OS, baseos.Default)
	p.Arch = sortedSet(f.Arch)
	p.URL = string(f.URL)
	if len(p.Arch) == 0 {
		p.Arch = []arch.Arch{arch.AMD64}
	}
	var errs []error
	if p.URL == "" {
		errs = append(errs, at.Key("url").Errorf("say where nodes will find the layers, as in `url: https://example.com/nodes`"))
	}
	if len(f.Layers) == 0 {
		errs = append(errs, at.Key("layers").Errorf("there is nothing to build; add a layer, as in `layers: {kubernetes: {}}`"))
	}
	p.Signing, err = f.Signing.load(dir, at.Key("signing"))
	errs = append(errs, err)
	errs = append(errs, p.addLayers(f.Layers, overrides.From, at.Key("layers")))
	errs = append(errs, p.addNodes(f.Nodes, at.Key("nodes")))
	errs = append(errs, p.addMachines(f.Machines, at.Key("machines")))
	return p, errors.Join(errs...)
}

// read returns the project file in dir, or the built-in one if dir has none.
func read(dir string) (data []byte, builtIn bool, err error) {
	_, data, err = yamlfile.Read(dir, Name)
	switch {
	case err == nil:
		return data, false, nil
	case !errors.Is(err, fs.ErrNotExist):
		return nil, false, fault.Input.Errorf("%w; make it a readable file", err)
	}
	if _, err := os.Stat(filepath.Join(dir, "imgctl.yml")); err == nil {
		return nil, false, fault.Input.Errorf("there is an imgctl.yml, but the project file is %s; rename it", Name)
	}
	return []byte(imgctl.DefaultProject), true, nil
}

func sortedSet[T cmp.Ordered](list []T) []T {
	return slices.Compact(slices.Sorted(slices.Values(list)))
}
