package pipeline

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/imgctl/imgctl/internal/base/userfile"

	"github.com/google/renameio/v2"

	"github.com/imgctl/imgctl/images"
	"github.com/imgctl/imgctl/internal/artifact/lock"
	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/base/cache"
	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/baseos"
	"github.com/imgctl/imgctl/internal/check"
	"github.com/imgctl/imgctl/internal/dist"
	"github.com/imgctl/imgctl/internal/lab/standin"
	"github.com/imgctl/imgctl/internal/lab/vm"
	"github.com/imgctl/imgctl/internal/project"
	"github.com/imgctl/imgctl/internal/source"
	"github.com/imgctl/imgctl/internal/source/toolbox"
)

// Uses says what a host is to do with an archive of the cache, besides building.
type Uses struct{ Image, Test bool }

// cacheLabel says what an archive of the cache is for.
type cacheLabel struct {
	Format int           `json:"format"`
	Lock   digest.SHA256 `json:"lock"`
	// Host is the architecture of the archive's programs. It is empty if there are none.
	Host arch.Arch `json:"host,omitempty"`
}

const cacheFormat = 1

// inputsOf returns the digest of what a lock pins. Settings are made from the project, so changing them needs no new archive.
func inputsOf(locked lock.File) digest.SHA256 {
	locked.Layers = maps.Clone(locked.Layers)
	maps.DeleteFunc(locked.Layers, func(_ string, l lock.Layer) bool { return project.PinsSettings(l) })
	data, _ := json.Marshal(locked) // A lock holds only text.
	return digest.Of(data)
}

// ExportCache writes what a project's lock needs of the cache into a file, which appears whole or not at all.
// It returns the number of entries.
func ExportCache(ctx context.Context, env source.Env, p *project.Project, file string, uses Uses) (int, error) {
	unlock, err := dist.ShareProject(ctx, env.Log, p.Dir)
	if err != nil {
		return 0, err
	}
	defer unlock()
	if _, found, err := lock.Read(p.Dir); err == nil && !found {
		return 0, fault.Input.Errorf("there is no %s to say what is needed; run `imgctl lock`", lock.Name)
	}
	pending, err := renameio.NewPendingFile(file, renameio.WithTempDir(filepath.Dir(file)), renameio.WithPermissions(0o644))
	if err != nil {
		return 0, fault.Input.Errorf("%w; name a file in a directory that you can write", err)
	}
	defer func() { _ = pending.Cleanup() }() // After the rename there is nothing to clean up.
	pins, err := p.Pin(ctx, env, project.LockOptions{Frozen: true})
	if err != nil {
		return 0, err
	}
	env.PublishedAt = p.URL
	// The first pass fills the cache. The second finds all that is needed, and no longer reads what that was made from.
	for range 2 {
		env.Cache = env.Cache.Recording()
		if err := useCache(ctx, env, p, pins, uses); err != nil {
			return 0, err
		}
	}
	label := cacheLabel{Format: cacheFormat, Lock: inputsOf(pins.File)}
	if uses.Image || uses.Test {
		label.Host = arch.Host()
	}
	text, _ := json.Marshal(label) // A label holds only text.
	defer env.Log.Longf("writing %s", file)()
	count, err := env.Cache.Export(ctx, pending, text, []string{toolbox.Kind})
	if err != nil {
		return 0, err
	}
	return count, pending.CloseAtomicallyReplace()
}

// useCache asks for all that the commands would.
func useCache(ctx context.Context, env source.Env, p *project.Project, pins project.Pins, uses Uses) error {
	planned, err := newPlan(ctx, env, p, check.Judge{Log: env.Log}, &pins)
	if err != nil {
		return err
	}
	var platforms []images.Platform
	if uses.Image || uses.Test {
		platforms = append(platforms, images.QEMU)
	}
	for _, n := range p.Nodes {
		if uses.Image {
			platforms = append(platforms, n.Platforms...)
		}
	}
	for _, a := range p.Arch {
		_, err := planned.podTools(ctx, a)
		target := baseos.Target{Arch: a, OS: p.OSRequest().System(pins.OS)}
		if err := errors.Join(err, useGuestParts(ctx, env, target, platforms, uses.Test)); err != nil {
			return err
		}
	}
	return nil
}

// useGuestParts asks for the OS's disks and for the programs that bake them, and with test for those that boot them.
func useGuestParts(ctx context.Context, env source.Env, target baseos.Target, platforms []images.Platform, test bool) error {
	var groups []toolbox.Group
	for _, platform := range slices.Compact(slices.Sorted(slices.Values(platforms))) {
		if platform.CheckArch(target.Arch) != nil {
			continue
		}
		if _, err := images.BaseDisk(ctx, env, target, platform); err != nil {
			return err
		}
		groups = []toolbox.Group{toolbox.Filesystems, toolbox.Disks}
	}
	if test {
		if _, err := standin.Busybox(ctx, env, target.Arch); err != nil {
			return err
		}
		groups = append(groups, vm.Tools(target.Arch)...)
	}
	for _, group := range groups {
		if _, err := toolbox.Open(ctx, env, group); err != nil {
			return err
		}
	}
	return nil
}

// ImportCache adds an archive of ExportCache to the cache, and returns the number of new entries.
// If projectDir has a lock, the archive must be for that lock.
func ImportCache(ctx context.Context, env source.Env, projectDir, file string) (int, error) {
	locked, found, err := lock.Read(projectDir)
	if err != nil {
		return 0, err
	}
	if err := userfile.Check(file); err != nil {
		return 0, fault.Input.Errorf("%w; name the file that `imgctl cache export` wrote", err)
	}
	f, err := os.Open(file)
	if err != nil {
		return 0, fault.Input.Errorf("%w; name the file that `imgctl cache export` wrote", err)
	}
	defer f.Close()
	defer env.Log.Longf("reading %s", file)()
	added, err := env.Cache.Import(ctx, f, func(text []byte) error {
		var label cacheLabel
		switch err := json.Unmarshal(text, &label); {
		case err != nil || label.Format < 1:
			return cache.ErrNoArchive
		case label.Format > cacheFormat:
			return fault.Input.Errorf("%s is from a newer imgctl; use the same version on both hosts", file)
		case label.Host != "" && label.Host != arch.Host():
			return fault.Input.Errorf("%s has programs for %s; export it on an %s host, or with `--for build`",
				file, label.Host, arch.Host())
		case found && label.Lock != inputsOf(locked):
			return fault.Input.Errorf("%s is for another %s; export one for this lock, or copy the lock that it is for", file, lock.Name)
		}
		return nil
	})
	if errors.Is(err, cache.ErrNoArchive) {
		return 0, fault.Input.Errorf("%s: %w; nothing was imported, so copy or export it again", file, err)
	}
	return added, err
}
