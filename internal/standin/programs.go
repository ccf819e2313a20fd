package standin

import (
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/imgctl/imgctl/internal/arch"
	"github.com/imgctl/imgctl/internal/digest"
	"github.com/imgctl/imgctl/internal/lock"
	"github.com/imgctl/imgctl/internal/source"
	"github.com/imgctl/imgctl/internal/tree"
	"github.com/imgctl/imgctl/layers"
)

// programs are described as layers are, so that they come by the same ways.
//
//go:embed programs
var programs embed.FS

const (
	pinsKind     = "cluster-pins"
	programsKind = "cluster-programs"
)

// Kubernetes names the build of a layer under test.
type Kubernetes struct{ Version, Origin string }

// Upstream reports whether the tests use upstream's own images, and so no stand-ins.
func (k Kubernetes) Upstream() bool { return k.Origin == "release" }

// ControlPlane returns a tree with etcd, the three servers and kubectl in /usr/bin.
func (k Kubernetes) ControlPlane(ctx context.Context, env source.Env, a arch.Arch) (*tree.Tree, error) {
	l := layers.Layer{ID: "control-plane", Version: layers.Version(k.Version)}
	// A user's own layer has no origin of ours.
	if l.From = []string{k.Origin}; k.Origin == "" {
		l.From = []string{"conda-forge", "source"}
	}
	t, err := assemble(ctx, env, l, a)
	if err != nil {
		return nil, err
	}
	etcd, err := assemble(ctx, env, layers.Layer{ID: "etcd"}, a)
	if err != nil {
		return nil, err
	}
	return t, t.Overlay(etcd)
}

// assemble returns the files of one of programs. No lock pins them, so their pins stay in the cache.
func assemble(ctx context.Context, env source.Env, l layers.Layer, a arch.Arch) (_ *tree.Tree, err error) {
	if l.Definition, err = layers.Embedded(programs, "programs/"+l.ID); err != nil {
		return nil, err
	}
	definition, err := programs.ReadFile("programs/" + l.ID + "/layer.yaml")
	if err := errors.Join(err, l.Validate()); err != nil {
		return nil, err
	}
	key := digest.OfStrings(append([]string{string(definition), string(l.Version), string(a)}, l.From...)...)
	dir, err := env.Cache.Dir(ctx, pinsKind, key, func(dir string) error {
		locked, err := l.Lock(ctx, env, []arch.Arch{a}, lock.Layer{}, false)
		data, jsonErr := json.Marshal(locked)
		return errors.Join(err, jsonErr, os.WriteFile(filepath.Join(dir, "pins.json"), data, 0o644))
	})
	if err != nil {
		return nil, err
	}
	var locked lock.Layer
	data, err := os.ReadFile(filepath.Join(dir, "pins.json"))
	if err = errors.Join(err, json.Unmarshal(data, &locked)); err != nil {
		return nil, errors.Join(fmt.Errorf("the cache was damaged (%w); run the command again", err), env.Cache.Evict(pinsKind, key))
	}
	assembled, err := l.Assemble(ctx, env, a, locked)
	return assembled.Tree, err
}

// Install returns a directory that has the programs of a tree's /usr/bin, to be run on the host.
func Install(ctx context.Context, env source.Env, t *tree.Tree) (string, error) {
	key, err := t.Digest()
	if err != nil {
		return "", err
	}
	return env.Cache.Dir(ctx, programsKind, key, func(dir string) error {
		for name := range t.Get("/usr/bin").Children() {
			_, program := t.Resolve("/usr/bin/" + name)
			f, err := os.OpenFile(filepath.Join(dir, name), os.O_WRONLY|os.O_CREATE, 0o755)
			if err != nil {
				return err
			}
			if err := errors.Join(tree.Copy(f, program.Content), f.Close()); err != nil {
				return err
			}
		}
		return nil
	})
}
