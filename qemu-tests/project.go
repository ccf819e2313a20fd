package qemutests

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/imgctl/imgctl/internal/artifact/lock"
	"github.com/imgctl/imgctl/internal/artifact/release"
	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/dist"
	"github.com/imgctl/imgctl/internal/project"
	"github.com/imgctl/imgctl/layers"
)

// A layering says which layers a scenario's project takes over from the node under test, and how they are changed.
type layering struct {
	take func(node release.Node) (layerIDs []string)
	// edit and relock, if set, change the Kubernetes layer and its entry in the lock.
	edit   func(*layers.Layer)
	relock func(*lock.Layer)
	// after, if set, is the build whose lock this one goes on from. Otherwise that is the user's.
	after *builtProject
}

func allLayers(node release.Node) []string { return node.Named() }

var (
	// sameLayers are the very bytes in dist/.
	sameLayers = layering{take: allLayers}
	// noLayers leaves only the layers of the scenario's project.
	noLayers = layering{take: func(release.Node) []string { return nil }}
	// revisedKubernetes raises the revision of the Kubernetes layer.
	revisedKubernetes = layering{take: allLayers, relock: func(l *lock.Layer) { l.Revision++ }}
	// bareKubernetes is the Kubernetes layer alone, and without its host tools.
	bareKubernetes = layering{
		take: func(node release.Node) []string { return []string{node.Kubelet.Layer} },
		edit: func(l *layers.Layer) { l.With = nil },
	}
)

// otherKubernetes gives the Kubernetes layer another version.
func otherKubernetes(version string) layering {
	return layering{take: allLayers, edit: func(l *layers.Layer) { l.Version = layers.Version(version) }}
}

// build makes a scenario's own nodes, from a project of these files and on the layers of the node under test.
func (r *rig) build(ctx context.Context, with layering, files map[string]string) (builtProject, error) {
	dir, err := r.scope.Scratch()
	if err != nil {
		return builtProject{}, err
	}
	if err := writeFiles(dir, files); err != nil {
		return builtProject{}, err
	}
	like := r.node
	like.Layers = with.take(r.node)
	p, err := scenarioProject(dir, r.built, like, with)
	if err != nil {
		return builtProject{}, err
	}
	made, err := r.pipeline.Build(ctx, p)
	if err != nil {
		return builtProject{}, fmt.Errorf("building the test's nodes: %w", err)
	}
	if with.edit == nil && with.relock == nil {
		err = requireSameLayers(r.built.Dist, like, made.Release)
	}
	return builtProject{Dist: made, ProjectDir: dir, loaded: p}, err
}

func writeFiles(dir string, files map[string]string) error {
	for name, text := range files {
		file := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			return err
		}
	}
	return nil
}

// requireSameLayers fails unless a scenario's release has a node's layer images, to which the results will be tied.
func requireSameLayers(tested dist.Build, node release.Node, made release.Release) error {
	for _, l := range tested.Release.LayersOf(node) {
		if !slices.ContainsFunc(made.Layers, func(other release.Layer) bool { return other.Image == l.Image }) {
			return fault.Input.Errorf("layer %s in %s is not what the project gives now; run `imgctl build`", l.ID, tested.Dir)
		}
	}
	return nil
}

// scenarioProject reads the project in dir, and adds the layers of a node of the user's, from the origins that they were built from.
func scenarioProject(dir string, users builtProject, like release.Node, with layering) (*project.Project, error) {
	whole, err := users.Project()
	if err != nil {
		return nil, err
	}
	p, err := whole.ForScenario(dir, like.Layers)
	if err != nil {
		return nil, err
	}
	p.Arch = []arch.Arch{like.Arch}
	p.URL = users.Dist.Release.URL
	for _, built := range users.Dist.Release.LayersOf(like) {
		i := slices.IndexFunc(p.Layers, func(l layers.Layer) bool { return l.ID == built.ID })
		if i < 0 {
			continue
		}
		if built.Origin != "" {
			p.Layers[i].From = []string{built.Origin}
		}
		if with.edit != nil && built.ID == like.Kubelet.Layer {
			with.edit(&p.Layers[i])
		}
	}
	return p, copyLock(cmp.Or(with.after, &users).ProjectDir, p, like, with)
}

// copyLock gives a scenario's project the part of the user's lock that it needs, if the user has a lock.
func copyLock(usersDir string, p *project.Project, like release.Node, with layering) error {
	locked, found, err := lock.Read(usersDir)
	if err != nil || !found {
		return err
	}
	for id, entry := range locked.Layers {
		pinned := slices.ContainsFunc(p.Pinned(), func(l layers.Layer) bool { return l.ID == id })
		if !pinned && with.after == nil {
			delete(locked.Layers, id)
			continue
		}
		maps.DeleteFunc(entry.Inputs, func(a arch.Arch, _ []lock.Pin) bool { return a != like.Arch })
		if with.relock != nil && id == like.Kubelet.Layer {
			with.relock(&entry)
		}
		locked.Layers[id] = entry
	}
	return locked.Write(p.Dir)
}
