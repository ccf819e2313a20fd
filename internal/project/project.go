// Package project reads imgctl.yaml.
package project

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/imgctl/imgctl"
	"github.com/imgctl/imgctl/images"
	"github.com/imgctl/imgctl/internal/arch"
	"github.com/imgctl/imgctl/internal/fault"
	"github.com/imgctl/imgctl/internal/release"
	"github.com/imgctl/imgctl/internal/suggest"
	"github.com/imgctl/imgctl/internal/yamlfile"
	"github.com/imgctl/imgctl/layers"
)

const (
	// Name is that of the project file.
	Name   = "imgctl.yaml"
	format = 1
)

// file is the format of imgctl.yaml.
type file struct {
	Format int                   `yaml:"format"`
	OS     images.OS             `yaml:"os"`
	Arch   []arch.Arch           `yaml:"arch"`
	URL    baseURL               `yaml:"url"`
	Layers map[string]layerEntry `yaml:"layers"`
	Nodes  map[string]nodeEntry  `yaml:"nodes"`
}

type layerEntry struct {
	Use     string         `yaml:"use"`
	Path    string         `yaml:"path"`
	Version layers.Version `yaml:"version"`
	From    []string       `yaml:"from"`
	With    []string       `yaml:"with"`
}

type nodeEntry struct {
	Layers  []string `yaml:"layers"`
	Kubelet struct {
		Mode release.KubeletMode `yaml:"mode"`
	} `yaml:"kubelet"`
}

// Project is a valid imgctl.yaml with its defaults filled in. Its lists are sorted.
type Project struct {
	Dir string
	// Default is set if Dir has no project file, so that the built-in one applies.
	Default bool
	OS      images.OS
	Arch    []arch.Arch
	URL     string
	Layers  []layers.Layer
	Nodes   []Node
}

// Node is one kind of node.
type Node struct {
	Name   string
	Layers []string
	// KubeletMode is empty if the file does not give it.
	KubeletMode release.KubeletMode
	At          yamlfile.Place
}

// Overrides come from the command line and win over the file. From applies to the layers that have origins.
type Overrides struct {
	OS   images.OS
	From []string
}

// Load reads the project in dir and the layer.yaml files that it names.
func Load(dir string, overrides Overrides) (*Project, error) {
	p := &Project{Dir: dir}
	data, err := os.ReadFile(filepath.Join(dir, Name))
	if errors.Is(err, fs.ErrNotExist) {
		if _, err := os.Stat(filepath.Join(dir, "imgctl.yml")); err == nil {
			return nil, fault.Input.Errorf("there is an imgctl.yml, but the project file is %s; rename it", Name)
		}
		data, err, p.Default = []byte(imgctl.DefaultProject), nil, true
	}
	if err != nil {
		return nil, fault.Input.Errorf("%w; make it a readable file", err)
	}
	var f file
	at, err := yamlfile.Decode(Name, data, format, &f)
	if err != nil {
		return nil, err
	}
	p.OS, p.URL = cmp.Or(overrides.OS, f.OS, images.DefaultOS), string(f.URL)
	if p.Arch = slices.Compact(slices.Sorted(slices.Values(f.Arch))); len(p.Arch) == 0 {
		p.Arch = []arch.Arch{arch.AMD64}
	}
	var errs []error
	if p.URL == "" {
		errs = append(errs, at.Key("url").Errorf("say where nodes will find the layers, as in `url: https://example.com/nodes`"))
	}
	if len(f.Layers) == 0 {
		errs = append(errs, at.Key("layers").Errorf("there is nothing to build; add a layer, as in `layers: {kubernetes: {}}`"))
	}
	ids := slices.Sorted(maps.Keys(f.Layers))
	for _, id := range ids {
		layer, err := f.Layers[id].load(dir, id, overrides.From, at.Key("layers").Key(id))
		p.Layers, errs = append(p.Layers, layer), append(errs, err)
	}
	for _, name := range slices.Sorted(maps.Keys(f.Nodes)) {
		node, err := f.Nodes[name].load(name, ids, at.Key("nodes").Key(name))
		p.Nodes, errs = append(p.Nodes, node), append(errs, err)
	}
	return p, errors.Join(errs...)
}

func (e layerEntry) load(dir, id string, from []string, at yamlfile.Place) (layers.Layer, error) {
	l := layers.Layer{ID: id, Version: e.Version, From: e.From, At: at}
	var err error
	switch {
	case e.Path != "" && e.Use != "":
		return l, at.Errorf("`use` names a stock layer and `path` one of your own; keep one of them")
	case e.Path != "":
		l.Definition, err = definition(dir, e.Path, true, at.Key("path"))
	case e.Use != "":
		l.Definition, err = definition(dir, e.Use, false, at.Key("use"))
	default:
		l.Definition, err = definition(dir, id, false, at)
	}
	if err != nil {
		return l, err
	}
	for i, name := range e.With {
		if slices.Index(e.With, name) < i {
			continue
		}
		d, err := definition(dir, name, strings.Contains(name, "/"), at.Key("with").Index(i))
		if err != nil {
			return l, err
		}
		l.With = append(l.With, d)
	}
	if origins := l.Definition.Origins(); len(from) > 0 && len(origins) > 0 {
		for _, origin := range from {
			if !slices.Contains(origins, origin) {
				return l, fault.Input.Errorf("--from: layer %s has no origin %q; %s", id, origin, suggest.Hint(origin, origins))
			}
		}
		l.From = from
	}
	return l, l.Validate()
}

// definition returns a stock layer or one in a folder. A mistake inside a layer.yaml has a place of its own.
func definition(dir, name string, inFolder bool, at yamlfile.Place) (*layers.Definition, error) {
	if !inFolder {
		d, err := layers.Stock(name)
		return d, at.Wrap(err)
	}
	d, err := layers.Load(dir, name)
	if _, unreadable := errors.AsType[*fs.PathError](err); unreadable {
		err = at.Wrap(err)
	}
	return d, err
}

// A node's name becomes part of file names.
var nodeName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)

func (e nodeEntry) load(name string, layerIDs []string, at yamlfile.Place) (Node, error) {
	var errs []error
	if !nodeName.MatchString(name) {
		errs = append(errs, at.Errorf("%q cannot be a node's name; use up to 63 letters, digits and . _ -", name))
	}
	if len(e.Layers) == 0 {
		errs = append(errs, at.Key("layers").Errorf("name the node's layers; %s", suggest.Hint("", layerIDs)))
	}
	for i, id := range e.Layers {
		if !slices.Contains(layerIDs, id) {
			errs = append(errs, at.Key("layers").Index(i).Errorf("there is no layer %q under `layers:`; %s", id, suggest.Hint(id, layerIDs)))
		}
	}
	return Node{name, slices.Compact(slices.Sorted(slices.Values(e.Layers))), e.Kubelet.Mode, at}, errors.Join(errs...)
}
