package project

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/imgctl/imgctl/images"
	"github.com/imgctl/imgctl/internal/artifact/lock"
	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/base/parallel"
	"github.com/imgctl/imgctl/internal/base/progress"
	"github.com/imgctl/imgctl/internal/base/suggest"
	"github.com/imgctl/imgctl/internal/baseos"
	"github.com/imgctl/imgctl/internal/source"
	"github.com/imgctl/imgctl/layers"
)

// osID stands for the OS where a layer's ID could.
const osID = "os"

// LockOptions say how a lock may change. By default, only entries that are missing or no longer asked for do.
type LockOptions struct {
	// Frozen makes it an error if anything would have to change.
	Frozen bool
	// UpdateAll takes the newest inputs of all layers and of the OS. Update does so for some IDs.
	UpdateAll bool
	Update    []string
	// Revise has the IDs of the layers whose revision is raised.
	Revise []string
}

func (o LockOptions) updates(id string) bool { return o.UpdateAll || slices.Contains(o.Update, id) }

// validate checks the options' IDs against those of the project's layers.
func (o LockOptions) validate(layerIDs []string) error {
	updatedLayers := slices.DeleteFunc(slices.Clone(o.Update), func(id string) bool { return id == osID })
	for _, id := range slices.Concat(updatedLayers, o.Revise) {
		if !slices.Contains(layerIDs, id) {
			return fault.Input.Errorf("the project has no layer %q; %s", id, suggest.Hint(id, layerIDs))
		}
	}
	return nil
}

// OSRequest returns the system that the project asks for.
func (p *Project) OSRequest() baseos.Request {
	return baseos.Request{Name: p.OS, Arches: p.Arch, DiskFiles: images.BaseFiles(), Extensions: p.extensions()}
}

// Pins is a lock that fits the project.
type Pins struct {
	lock.File
	dir     string
	options LockOptions
	// changed is set if the project's file has another lock.
	changed bool
}

// Save writes the lock, unless the project's file has it.
func (p Pins) Save(log *progress.Log) error {
	if !p.changed {
		return nil
	}
	log.Stepf("writing %s", lock.Name)
	return p.Write(p.dir)
}

// Pin returns imgctl.lock as it has to be, but for the generated layers, whose entries it only carries over.
// The caller must hold dist.LockProject until it has saved the result.
func (p *Project) Pin(ctx context.Context, env source.Env, options LockOptions) (Pins, error) {
	ids := idsOf(p.Pinned())
	if err := options.validate(slices.Concat(ids, p.GeneratedIDs())); err != nil {
		return Pins{}, err
	}
	old, found, err := lock.Read(p.Dir)
	if err != nil {
		return Pins{}, err
	}
	stale, err := p.staleLayers(ctx, env, old)
	if err != nil {
		return Pins{}, err
	}
	if options.Frozen && !found {
		return Pins{}, fault.Input.Errorf("--locked needs %s, and there is none; run `imgctl lock` and commit the file", lock.Name)
	}
	staleOS := p.OSRequest().Stale(env, old.OS)
	if options.Frozen && (len(stale) > 0 || staleOS != "") {
		return Pins{}, staleError(stale, staleOS)
	}

	locked := lock.File{Format: old.Format, Layers: map[string]lock.Layer{}}
	if locked.OS, err = p.OSRequest().Lock(ctx, env, old.OS, options.updates(osID)); err != nil {
		return Pins{}, err
	}
	pins, err := parallel.Map(ctx, p.Pinned(), func(ctx context.Context, l layers.Layer) (lock.Layer, error) {
		return p.pinLayer(ctx, env, l, old.Layers[l.ID], stale[l.ID], options)
	})
	if err != nil {
		return Pins{}, err
	}
	for i, id := range ids {
		locked.Layers[id] = pins[i]
	}
	for _, id := range p.GeneratedIDs() {
		if entry, found := old.Layers[id]; found {
			locked.Layers[id] = entry
		}
	}
	return Pins{File: locked, dir: p.Dir, options: options, changed: len(stale) > 0 || !reflect.DeepEqual(locked, old)}, nil
}

// staleLayers returns, by the ID of each layer whose entry in the lock has to change, the reason.
func (p *Project) staleLayers(ctx context.Context, env source.Env, locked lock.File) (map[string]string, error) {
	stale := map[string]string{}
	for id := range locked.Layers {
		if !slices.Contains(slices.Concat(idsOf(p.Pinned()), p.GeneratedIDs()), id) {
			stale[id] = "it is locked, but no longer in the project"
		}
	}
	for _, l := range p.Pinned() {
		reason, err := l.Stale(ctx, env, p.Arch, locked.Layers[l.ID])
		if err != nil {
			return nil, err
		}
		if reason != "" {
			stale[l.ID] = reason
		}
	}
	return stale, nil
}

func staleError(staleLayers map[string]string, staleOS string) error {
	var lines strings.Builder
	if staleOS != "" {
		fmt.Fprintf(&lines, "  the OS: %s\n", staleOS)
	}
	for _, id := range slices.Sorted(maps.Keys(staleLayers)) {
		fmt.Fprintf(&lines, "  layer %s: %s\n", id, staleLayers[id])
	}
	return fault.Input.Errorf("%s is stale, and --locked forbids changing it:\n%srun `imgctl lock` and commit the file", lock.Name, &lines)
}

// pinLayer returns the entry that takes the place of old. stale is the reason why old no longer fits, if there is one.
func (p *Project) pinLayer(
	ctx context.Context, env source.Env, l layers.Layer, old lock.Layer, stale string, options LockOptions,
) (lock.Layer, error) {
	update := options.updates(l.ID)
	revise := slices.Contains(options.Revise, l.ID)
	if stale == "" && !update && !revise {
		return old, nil
	}
	if stale != "" {
		env.Log.Stepf("locking layer %s, as %s", l.ID, stale)
	}
	locked, err := l.Lock(ctx, env, p.Arch, old, update)
	if err != nil {
		return lock.Layer{}, err
	}
	if revise && locked.Version == old.Version {
		locked.Revision = max(old.Revision, 1) + 1
	}
	env.Log.Stepf("locked layer %s: %s", l.ID, locked)
	return locked, nil
}
