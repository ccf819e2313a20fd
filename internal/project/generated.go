package project

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/imgctl/imgctl/internal/artifact/feed"
	"github.com/imgctl/imgctl/internal/artifact/lock"
	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/format/sysext"
	"github.com/imgctl/imgctl/internal/format/tree"
	"github.com/imgctl/imgctl/internal/project/preload"
	"github.com/imgctl/imgctl/internal/source"
	"github.com/imgctl/imgctl/layers"
)

// SettingsID returns the ID of the layer with the node's settings, whether or not the node has one.
func (n Node) SettingsID() string { return "settings-" + n.Name }

// PreloadID is SettingsID for the layer with the node's container images.
func (n Node) PreloadID() string { return "preload-" + n.Name }

// Generated returns the IDs of the layers that a build makes for the node, by the keys that ask for them.
func (n Node) Generated() map[string]string {
	ids := map[string]string{}
	if n.UpdateSettings {
		ids["updateSettings"] = n.SettingsID()
	}
	if len(n.Preload) > 0 {
		ids["preload"] = n.PreloadID()
	}
	return ids
}

// GeneratedIDs returns those of all nodes, sorted.
func (p *Project) GeneratedIDs() (ids []string) {
	for _, n := range p.Nodes {
		ids = slices.AppendSeq(ids, maps.Values(n.Generated()))
	}
	return sortedSet(ids)
}

// LayerIDs returns the IDs of all layers that a build makes.
func (p *Project) LayerIDs() []string { return slices.Concat(idsOf(p.Layers), p.GeneratedIDs()) }

func (n Node) validateGenerated(layerIDs []string) error {
	var errs []error
	generated := n.Generated()
	for _, key := range slices.Sorted(maps.Keys(generated)) {
		switch id := generated[key]; {
		case !layers.ValidID(id):
			errs = append(errs, n.At.Key(key).Errorf("this makes a layer, which cannot be called %q; "+
				"give the node a name of up to 55 lower-case letters and digits, with . _ or - between them", id))
		case slices.Contains(layerIDs, id):
			errs = append(errs, n.At.Key(key).Errorf("this makes the layer %s, and one under `layers:` has that name; rename it", id))
		}
	}
	return errors.Join(errs...)
}

// PreloadOf returns a node's `preload:`, as yet without its kubeadm.
func (p *Project) PreloadOf(n Node) preload.List {
	return preload.List{Items: n.Preload, Dir: p.Dir, Sources: n.Site.Sources, At: n.At.Key("preload")}
}

// Preload pins a node's container images, and returns their layer for each architecture.
func (p *Project) Preload(ctx context.Context, env source.Env, n PlannedNode, pins *Pins) ([]sysext.Layer, error) {
	id := n.PreloadID()
	list := p.PreloadOf(n.Node)
	list.Kubeadm.Layer = p.Layers[slices.Index(idsOf(p.Layers), n.Kubernetes.Layer)]
	list.Kubeadm.Locked = pins.Layers[n.Kubernetes.Layer]
	inputs := map[arch.Arch][]lock.Pin{}
	files := map[arch.Arch]*tree.Tree{}
	for _, a := range p.Arch {
		old := pins.Layers[id].Inputs[a]
		if item := list.Lacks(old); item != "" && pins.options.Frozen {
			return nil, staleError(map[string]string{id: "there is no pin for " + item}, "")
		}
		var err error
		if inputs[a], err = list.Pin(ctx, env, a, old, pins.options.updates(id)); err != nil {
			return nil, err
		}
		if files[a], err = list.Files(ctx, env, id, a, inputs[a]); err != nil {
			return nil, err
		}
	}
	return pins.generate(env, id, n, inputs, files, preload.Unit)
}

const settingsRequest = "the node's settings"

// PinsSettings reports whether an entry of a lock is that of a node's settings.
func PinsSettings(l lock.Layer) bool {
	for _, pins := range l.Inputs {
		return len(pins) == 1 && pins[0].Request == settingsRequest
	}
	return false
}

// Settings pins the files of a node's settings by their digest, and returns their layer for each architecture.
func (p *Pins) Settings(env source.Env, n PlannedNode, files map[arch.Arch]*tree.Tree) ([]sysext.Layer, error) {
	inputs := map[arch.Arch][]lock.Pin{}
	for a, t := range files {
		sum, err := t.Digest()
		if err != nil {
			return nil, err
		}
		inputs[a] = []lock.Pin{{Request: settingsRequest, File: &lock.Blob{SHA256: sum}}}
	}
	return p.generate(env, n.SettingsID(), n, inputs, files)
}

// generate brings the entry of a generated layer up to date, and returns the layer for each architecture.
//
// The series is the node's minor of Kubernetes, so that no node gets what is meant for another minor. The revision never starts
// anew, since a project may return to a minor.
func (p *Pins) generate(
	env source.Env, id string, n PlannedNode, inputs map[arch.Arch][]lock.Pin, files map[arch.Arch]*tree.Tree, start ...string,
) (all []sysext.Layer, _ error) {
	var series string
	if n.Kubernetes != nil {
		series = feed.Series(n.Kubernetes.Version)
	}
	old := p.Layers[id]
	locked := lock.Layer{Version: cmp.Or(series, "1.0") + ".0", Revision: old.Revision, Inputs: inputs}
	differs := locked.Version != old.Version || slices.Contains(p.options.Revise, id)
	for a, pins := range inputs {
		before, had := old.Inputs[a]
		differs = differs || had && !reflect.DeepEqual(before, pins)
	}
	if differs {
		locked.Revision++
	}
	if !reflect.DeepEqual(locked, old) {
		if p.options.Frozen {
			return nil, staleError(map[string]string{id: fmt.Sprintf("it is not what node %s has now", n.Name)}, "")
		}
		env.Log.Stepf("locked layer %s: %s", id, locked)
		p.Layers[id] = locked
		p.changed = true
	}
	for a, t := range files {
		l, err := layers.Generated(id, a, locked, t, start...)
		if err != nil {
			return nil, err
		}
		all = append(all, l)
	}
	return all, nil
}
