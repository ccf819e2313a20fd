package inspect

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/imgctl/imgctl/ignition"
	"github.com/imgctl/imgctl/internal/artifact/feed"
	"github.com/imgctl/imgctl/internal/artifact/release"
	"github.com/imgctl/imgctl/internal/base/arch"
)

// Difference is all that differs between two releases or layer images. What is the same is left out.
type Difference struct {
	Format  int            `json:"format"`
	OS      *Change        `json:"os,omitempty"`
	Layers  []LayerChange  `json:"layers"`
	Configs []ConfigChange `json:"configs"`
	// Nodes and Refusal are set where a build is compared with a destination. Refusal is why that would not take the build.
	Nodes   []NodeForecast `json:"nodes,omitempty"`
	Refusal string         `json:"refusal,omitempty"`
}

// Kind says how something differs.
type Kind string

// The kinds of change.
const (
	Added   Kind = "added"
	Removed Kind = "removed"
	Changed Kind = "changed"
)

// Change is a difference in something that has a version.
type Change struct {
	Name string `json:"name"`
	Kind Kind   `json:"change"`
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
}

// LayerChange is a difference in a layer, and in what is in it.
type LayerChange struct {
	Change
	Arch       arch.Arch    `json:"arch,omitempty"`
	Components []Change     `json:"components"`
	Files      []FileChange `json:"files"`
}

// FileChange is a difference in a file's content, mode, attributes or target.
type FileChange struct {
	Path string `json:"path"`
	Kind Kind   `json:"change"`
	From *File  `json:"from,omitempty"`
	To   *File  `json:"to,omitempty"`
}

// ConfigChange is a difference in a node's config.
type ConfigChange struct {
	Path string `json:"path"`
	Kind Kind   `json:"change"`
	// Diff compares the Butane, in unified form.
	Diff string `json:"diff"`
	// NewMachinesOnly names the changes that a running node with `updateSettings` does not get.
	NewMachinesOnly []string `json:"newMachinesOnly,omitempty"`
}

// compare calls changed, in the order of keys, for each key whose values differ. A value that is absent is nil.
func compare[T any](from, to map[string]T, same func(a, b T) bool, changed func(key string, kind Kind, from, to *T)) {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(from)), maps.Keys(to))
	for _, key := range slices.Compact(slices.Sorted(slices.Values(keys))) {
		a, before := from[key]
		b, after := to[key]
		switch {
		case !before:
			changed(key, Added, nil, &b)
		case !after:
			changed(key, Removed, &a, nil)
		case !same(a, b):
			changed(key, Changed, &a, &b)
		}
	}
}

func equal[T comparable](a, b T) bool { return a == b }

func orZero[T any](p *T) (value T) {
	if p != nil {
		value = *p
	}
	return value
}

// Diff compares layers by ID and architecture. Two single layer images are compared whatever they are called.
func Diff(from, to *Contents) Difference {
	d := Difference{Format: format, Layers: []LayerChange{}, Configs: []ConfigChange{}}
	releases := from.OS != "" && to.OS != ""
	if releases && from.system.String() != to.system.String() {
		d.OS = &Change{Name: "os", Kind: Changed, From: from.system.String(), To: to.system.String()}
	}
	byKey := func(c *Contents) map[string]Layer {
		layers := map[string]Layer{}
		for _, l := range c.Layers {
			if from.OS == "" && to.OS == "" {
				layers[""] = l
			} else {
				layers[l.ID+" "+string(l.Arch)] = l
			}
		}
		return layers
	}
	sameImage := func(a, b Layer) bool { return a.SHA256 == b.SHA256 }
	compare(byKey(from), byKey(to), sameImage, func(_ string, kind Kind, a, b *Layer) {
		d.Layers = append(d.Layers, diffLayers(kind, orZero(a), orZero(b)))
	})
	if releases {
		compare(from.configs, to.configs, equal, func(path string, kind Kind, a, b *string) {
			unified := diff.Diff("a/"+path, []byte(orZero(a)), "b/"+path, []byte(orZero(b)))
			change := ConfigChange{Path: path, Kind: kind, Diff: string(unified)}
			if before, after := from.updatable[path], to.updatable[path]; before.Ignition != nil && after.Ignition != nil {
				change.NewMachinesOnly, _ = ignition.BeyondSettings(before, after) // A config that cannot be baked has no settings.
			}
			d.Configs = append(d.Configs, change)
		})
	}
	return d
}

func diffLayers(kind Kind, from, to Layer) LayerChange {
	change := LayerChange{
		Change:     Change{Name: cmp.Or(to.ID, from.ID), Kind: kind, From: from.Version, To: to.Version},
		Arch:       cmp.Or(to.Arch, from.Arch),
		Components: []Change{},
		Files:      []FileChange{},
	}
	compare(versions(from), versions(to), equal, func(name string, kind Kind, a, b *string) {
		change.Components = append(change.Components, Change{Name: name, Kind: kind, From: orZero(a), To: orZero(b)})
	})
	compare(byPath(from), byPath(to), equal, func(path string, kind Kind, a, b *File) {
		change.Files = append(change.Files, FileChange{Path: path, Kind: kind, From: a, To: b})
	})
	return change
}

// versions returns the versions of a layer's components by name. A digest stands in for a missing version, and a
// component that the layer has several times gets a list.
func versions(l Layer) map[string]string {
	byName := map[string]string{}
	for _, c := range l.Components {
		byName[c.Name] = strings.TrimPrefix(byName[c.Name]+", "+cmp.Or(c.Version, c.SHA256.String()[:12]), ", ")
	}
	return byName
}

func byPath(l Layer) map[string]File {
	files := map[string]File{}
	for _, f := range l.Files {
		files[f.Path] = f
	}
	return files
}

// listMachines has a line for each machine. It leaves out their configs, which all change with their node's.
func listMachines(machines []release.Machine) string {
	var list strings.Builder
	for _, m := range machines {
		fmt.Fprintf(&list, "%s: node %s for %s, mac %v, address %v, channel %s",
			m.Name, m.Node, m.Arch, m.MACs, m.Addresses, cmp.Or(feed.Channel(m.Channel), feed.Stable))
		if m.Install != "" {
			fmt.Fprintf(&list, ", install %s, wipe %t", m.Install, m.Wipe)
		}
		list.WriteString("\n")
	}
	return list.String()
}
