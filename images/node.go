package images

import (
	"context"
	"errors"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/imgctl/imgctl/ignition"
	"github.com/imgctl/imgctl/internal/artifact/release"
	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/baseos"
	"github.com/imgctl/imgctl/internal/dist"
	"github.com/imgctl/imgctl/internal/format/tree"
	"github.com/imgctl/imgctl/internal/source"
)

// PlatformsOf returns the platforms that the project wants a node's disk images for, or QEMU if it names none.
func PlatformsOf(n release.Node) (wanted []Platform) {
	for _, name := range n.Platforms {
		wanted = append(wanted, Platform(name))
	}
	if len(wanted) == 0 {
		return []Platform{QEMU}
	}
	return wanted
}

// BakeNode writes a built node's disk image for a platform into the build's folder, unless an intact one of the same
// inputs is there. The caller records the result in release.json.
func BakeNode(ctx context.Context, env source.Env, b dist.Build, n release.Node, p Platform) (release.DiskImage, error) {
	system, systemErr := baseos.Of(b.Release)
	// The platform may come from a release.json that a newer imgctl wrote.
	if err := errors.Join(systemErr, p.UnmarshalText([]byte(p)), p.CheckArch(n.Arch)); err != nil {
		return release.DiskImage{}, err
	}
	target := baseos.Target{Arch: n.Arch, OS: system}
	files, err := rootFiles(ctx, env, b, n, target)
	if err != nil {
		return release.DiskImage{}, err
	}
	contents, err := files.Digest()
	if err != nil {
		return release.DiskImage{}, err
	}
	base, err := BaseDisk(ctx, env, target, p)
	if err != nil {
		return release.DiskImage{}, err
	}
	// The base's directory in the cache is named after all that the base is made from.
	inputs := digest.OfStrings(BakeRevision, filepath.Base(filepath.Dir(base)), n.Ignition.SHA256.String(), contents.String(), string(p))
	if image, found := upToDate(b, n, inputs); found {
		env.Log.Stepf("%s is up to date", path.Base(image.Disk.Path))
		return image, nil
	}

	stem := n.Stem() + "-" + string(p)
	name := stem + p.Suffix()
	defer env.Log.Longf("baking %s", name)()
	baking, err := b.BeginBaking()
	defer baking.End()
	if err != nil {
		return release.DiskImage{}, err
	}
	if err := Bake(ctx, env, base, files, p, baking.Dir, name); err != nil {
		return release.DiskImage{}, err
	}
	image := release.DiskImage{Node: n.Name, Arch: n.Arch, Platform: string(p), Inputs: inputs, Baking: BakeRevision}
	if image.Disk, err = baking.Take(release.DiskImageDir + name); err != nil {
		return release.DiskImage{}, err
	}
	if p == PXE {
		image.Netboot, err = addNetboot(ctx, env, baking, target, n, image.Disk)
		return image, err
	}
	image.Commands, err = writeCommands(baking, image, stem+".sh")
	return image, err
}

// rootFiles returns what goes onto the node's ROOT.
func rootFiles(ctx context.Context, env source.Env, b dist.Build, n release.Node, target baseos.Target) (*tree.Tree, error) {
	baking, err := ignition.BakingOf(b, n)
	for _, l := range b.Release.LayersOf(n) {
		err = errors.Join(err, b.Check(l.Image))
	}
	if err != nil {
		return nil, err
	}
	if left := baking.Left(); len(left) > 0 {
		env.Log.Warnf("of node %s's config, only Ignition can set up %s; "+
			"launch its disk images with the user-data of `imgctl ignition %[1]s --baked`", n.Name, strings.Join(left, ", "))
	}
	profile, err := target.Profile(ctx, env)
	if err != nil {
		return nil, err
	}
	return baking.Files(profile.Base)
}

// upToDate finds the node's intact disk image of some inputs.
func upToDate(b dist.Build, n release.Node, inputs digest.SHA256) (_ release.DiskImage, found bool) {
	damaged := func(f release.File) bool { return b.Check(f) != nil }
	for _, image := range b.Release.DiskImages {
		if image.Of(n) && image.Inputs == inputs && !slices.ContainsFunc(image.Files(), damaged) {
			return image, true
		}
	}
	return release.DiskImage{}, false
}

// writeCommands adds the script for the disk image's cloud. A platform that is no cloud gets no file.
func writeCommands(baking dist.Baking, image release.DiskImage, name string) (release.File, error) {
	script, err := Platform(image.Platform).Commands(image.Node, image.Arch, path.Base(image.Disk.Path), image.Disk.SHA256)
	if err != nil || script == nil {
		return release.File{}, err
	}
	if err := os.WriteFile(filepath.Join(baking.Dir, name), script, 0o755); err != nil {
		return release.File{}, err
	}
	return baking.Take(release.DiskImageDir + name)
}
