package project

import (
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/imgctl/imgctl/internal/artifact/lock"
	"github.com/imgctl/imgctl/internal/artifact/release"
	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/base/suggest"
	"github.com/imgctl/imgctl/internal/base/yamlfile"
	"github.com/imgctl/imgctl/internal/check"
	"github.com/imgctl/imgctl/layers"
)

// layerEntry is an entry under `layers:`.
type layerEntry struct {
	Use     string              `yaml:"use" about:"A stock layer. The default is the ID"`
	Path    string              `yaml:"path" about:"A folder with a layer.yaml of your own"`
	Version layers.Version      `yaml:"version" about:"A minor locks to its newest patch release"`
	From    []string            `yaml:"from" about:"Origins, best first"`
	With    []string            `yaml:"with" about:"Further layers inside the same image"`
	Name    string              `yaml:"name" about:"Of the extension and its feed. The default is the ID"`
	Series  release.Series      `yaml:"series" about:"What a node updates to by itself: patch, minor or any"`
	Allow   []release.Allowance `yaml:"allow" about:"Findings about the layer to let pass"`
}

// addLayers loads the entries under `layers:`, whose place is at. from overrides their origins.
func (p *Project) addLayers(entries map[string]layerEntry, from []string, at yamlfile.Place) error {
	var errs []error
	for _, id := range slices.Sorted(maps.Keys(entries)) {
		layer, err := entries[id].load(p.Dir, id, from, at.Key(id))
		p.Layers = append(p.Layers, layer)
		allowed, allowErr := check.Allow(entries[id].Allow, id, at.Key(id).Key("allow"))
		if err == nil {
			p.allowed[id] = append(allowed, layer.Allowances()...)
		}
		errs = append(errs, err, allowErr)
	}
	return errors.Join(errs...)
}

// SeriesOf says which versions of a layer nodes update to.
func (p *Project) SeriesOf(id string) release.Series {
	if i := slices.IndexFunc(p.Layers, func(l layers.Layer) bool { return l.ID == id }); i >= 0 {
		return p.Layers[i].Series
	}
	return ""
}

// checkFeeds refuses layers that could not share a feed, and a kubelet that would change its minor by itself.
// kubelets has the IDs of the layers with a kubelet as its keys.
func (p *Project) checkFeeds(locked lock.File, kubelets map[string]string) error {
	var errs []error
	owners := map[[2]string]string{}
	for _, l := range p.Layers {
		if kubelets[l.ID] != "" && l.Series != "" {
			errs = append(errs, l.At.Key("series").Errorf("a kubelet must not get ahead of its control plane, so it takes only patches; "+
				"remove this, and move a node with `/etc/imgctl/update follow`"))
		}
		image := [2]string{l.Extension(), locked.Layers[l.ID].Version}
		if other := owners[image]; other != "" && image[1] != "" {
			errs = append(errs, l.At.Errorf("this and the layer %s would both be version %s of %s; give one another version or `name:`",
				other, image[1], image[0]))
		}
		owners[image] = l.ID
	}
	return errors.Join(errs...)
}

// extensionsOf returns the names that some layers have on a node.
func extensionsOf(all []layers.Layer) (names []string) {
	for _, l := range all {
		names = append(names, l.Extension())
	}
	return names
}

func (e layerEntry) load(dir, id string, from []string, at yamlfile.Place) (layers.Layer, error) {
	l := layers.Layer{ID: id, Version: e.Version, From: e.From, At: at}
	// A default that is spelt out gives the same release.
	if e.Name != id {
		l.Name = e.Name
	}
	if e.Series != release.PatchSeries {
		l.Series = e.Series
	}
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
