// Package reference builds the reference systems: each has Flatcar's shape, and is put together from Debian packages, with
// a real kernel, GRUB, systemd, Ignition and containerd. They are test fixtures for hosts that cannot download Flatcar.
// They copy what Flatcar's sources say, above all where that is awkward for us. docs/reference.md lists what differs.
package reference

import (
	"context"
	"embed"
	"path/filepath"
	"slices"
	"strconv"

	"golang.org/x/sync/errgroup"

	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/check/osprofile"
	"github.com/imgctl/imgctl/internal/format/tree"
	"github.com/imgctl/imgctl/internal/source"
	"github.com/imgctl/imgctl/internal/source/deb"
	"github.com/imgctl/imgctl/internal/source/dir"
	"github.com/imgctl/imgctl/internal/source/toolbox"
)

// System is one of the reference systems.
type System struct {
	// Name is what a user writes in `os:`.
	Name string
	// title names the system in a sentence.
	title string
	// suite is where the packages come from, but for the kernel and the boot loader, which are always deb.Suite's.
	suite string
	// major is the major version of Flatcar that the system boots as.
	major int
}

var (
	// Stable boots as Flatcar Stable does, as far as the systemd of Debian's stable suite can.
	Stable = System{Name: "reference", title: "the reference OS", suite: deb.Suite, major: osprofile.StableMajor}
	// Systems are all the reference systems.
	Systems = []System{
		Stable,
		{Name: "reference:next", title: "the reference OS (next)", suite: deb.Testing, major: osprofile.StableMajor},
		{Name: "reference:lts", title: "the reference OS (LTS)", suite: deb.Suite, major: osprofile.LTSMajor},
	}
)

// mergesLate reports whether the system merges extensions after systemd has planned the boot, and has a plain overlay
// on /etc. Otherwise it merges them in the initramfs, and its /etc is a confext.
func (s System) mergesLate() bool {
	const firstToMergeEarly = 4628
	return s.major < firstToMergeEarly
}

// revision changes with this package's code, so that cached disks are made again. The embedded files count by their digest.
const revision = "6"

// files has a folder for each tree that we write ourselves: root for all systems, early-merge or late-merge on top of it,
// containerd for that extension, the initramfs, and the partitions esp and oem.
//
//go:embed all:files
var files embed.FS

func embedded(folder string) (*tree.Tree, error) { return dir.Embedded(files, "files/"+folder) }

func (s System) cacheKey(a arch.Arch, extra []string) (digest.SHA256, error) {
	own, err := dir.Embedded(files, "files")
	if err != nil {
		return digest.SHA256{}, err
	}
	if err := addAccounts(own, s.major); err != nil {
		return digest.SHA256{}, err
	}
	sum, err := own.Digest()
	recipe := []string{revision, s.Name, strconv.Itoa(s.major), s.suite, deb.Suite, string(a), sum.String(), ignitionModule}
	return digest.OfStrings(slices.Concat(recipe, packages, containerdPackages, extra)...), err
}

// Disk returns the path of a raw disk image that starts through UEFI and has never been booted. Callers must not write to it.
// With extra packages, the disk stands in for an OS that has more tools of its own.
func (s System) Disk(ctx context.Context, env source.Env, a arch.Arch, extra ...string) (string, error) {
	const name = "disk.raw"
	key, err := s.cacheKey(a, extra)
	if err != nil {
		return "", err
	}
	entry, err := env.Cache.Dir(ctx, "reference", key, func(dir string) error {
		env.Log.Stepf("building %s for %s", s.title, a)
		p, err := s.gather(ctx, env, a, extra)
		if err != nil {
			return err
		}
		env.Log.Stepf("writing the disk of %s", s.title)
		return p.writeDisk(ctx, filepath.Join(dir, name))
	})
	return filepath.Join(entry, name), err
}

// parts are what a disk is made of.
type parts struct {
	arch     arch.Arch
	contents contents
	// boot has the kernel, the boot loader and busybox.
	boot  *tree.Tree
	tools toolbox.Box
}

// gather fetches the packages while it builds Ignition.
func (s System) gather(ctx context.Context, env source.Env, a arch.Arch, extra []string) (*parts, error) {
	p := &parts{arch: a}
	var ignition *tree.Node
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		ignition, err = buildIgnition(ctx, env, a)
		return err
	})
	group.Go(func() (err error) {
		if p.contents, err = s.assemble(ctx, env, a, extra); err != nil {
			return err
		}
		if p.boot, err = bootFiles(ctx, env, a); err != nil {
			return err
		}
		p.tools, err = toolbox.Open(ctx, env, toolbox.Filesystems)
		return err
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return p, p.contents.base.Put("/usr/lib/ignition/bin/ignition", ignition)
}
