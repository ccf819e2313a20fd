package baseos

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/mod/semver"

	"github.com/imgctl/imgctl/internal/artifact/lock"
	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/baseos/flatcar"
	"github.com/imgctl/imgctl/internal/source"
)

// Request is the system that a project asks for.
type Request struct {
	Name   Name
	Arches []arch.Arch
	// DiskFiles are the names of the disks to pin.
	DiskFiles []string
	// Extensions are the optional ones that nodes turn on.
	Extensions []string
}

// System returns the requested system, with the lock's pin if that fits the request.
func (r Request) System(pin *lock.OS) System {
	lacks := func(a arch.Arch) bool { return pin.Files[a] == nil }
	if pin == nil || pin.Request != r.Name.String() || slices.ContainsFunc(r.Arches, lacks) {
		return New(r.Name, nil)
	}
	return New(r.Name, pin)
}

// Stale says why the system has to be pinned, or returns "".
// Offline, a system that was never locked makes do with its built-in profile.
func (r Request) Stale(env source.Env, pin *lock.OS) string {
	system := r.System(pin)
	for _, name := range r.Extensions {
		if system.Pin() != nil && pin.Files[r.Arches[0]][flatcar.OptionalFile(name)].IsZero() {
			return "its extension " + name + " is not locked"
		}
	}
	switch {
	case !system.Traits().Versioned, system.Pin() != nil, pin == nil && env.Offline:
		return ""
	case pin == nil:
		return "it is not locked"
	case pin.Request != r.Name.String():
		return fmt.Sprintf("it is locked to %s, not to %s", pin.Request, r.Name)
	}
	return "it is locked for other architectures"
}

// Lock returns the pin that takes the place of old. The version moves only with update, and never back.
// A system without versions leaves old alone, so that a project can switch between systems.
func (r Request) Lock(ctx context.Context, env source.Env, old *lock.OS, update bool) (*lock.OS, error) {
	if !r.System(old).Traits().Versioned || !update && r.Stale(env, old) == "" {
		return old, nil
	}
	env.Log.Stepf("locking %s", r.Name)
	pin, err := r.resolve(ctx, env, old, update)
	if err == nil {
		err = flatcar.PinOptional(ctx, env, *pin, r.Extensions)
	}
	if err != nil {
		return nil, fmt.Errorf("locking %s: %w", r.Name, err)
	}
	pin.Request = r.Name.String()
	env.Log.Stepf("locked %s: version %s", r.Name, pin.Version)
	return pin, nil
}

func (r Request) resolve(ctx context.Context, env source.Env, old *lock.OS, update bool) (*lock.OS, error) {
	pinOf := func(name Name) (*lock.OS, error) {
		system, err := New(name, nil).Resolve(ctx, env, r.Arches, r.DiskFiles)
		if err != nil {
			return nil, err
		}
		return system.Pin(), nil
	}
	if old == nil || old.Request != r.Name.String() {
		return pinOf(r.Name)
	}
	if update {
		newest, err := pinOf(r.Name)
		if err != nil || semver.Compare("v"+newest.Version, "v"+old.Version) >= 0 {
			return newest, err
		}
		env.Log.Warnf("the server offers Flatcar %s, which is older than the locked %s, so that stays", newest.Version, old.Version)
	}
	return pinOf(Name(New(r.Name, old).String()))
}
