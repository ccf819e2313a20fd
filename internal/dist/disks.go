package dist

import (
	"errors"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/imgctl/imgctl/internal/artifact/evidence"
	"github.com/imgctl/imgctl/internal/artifact/release"
	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/base/progress"
)

// Baking is a folder beside dist/ in which a disk image is made, so that only whole files enter the build.
type Baking struct {
	Dir  string
	dist string
}

// BeginBaking returns an empty folder. The caller must call End.
func (b Build) BeginBaking() (Baking, error) {
	dist, err := filepath.EvalSymlinks(b.Dir)
	if err != nil {
		return Baking{}, err
	}
	dir := sibling(dist, bakingSuffix)
	return Baking{Dir: dir, dist: dist}, errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o755))
}

// Take moves a finished file of the folder to a path in the build, whose last part is the file's name.
func (b Baking) Take(to string) (release.File, error) {
	from := filepath.Join(b.Dir, path.Base(to))
	sum, size, err := digest.OfFile(from)
	if err := errors.Join(err, os.MkdirAll(filepath.Join(b.dist, path.Dir(to)), 0o755)); err != nil {
		return release.File{}, err
	}
	return release.File{Path: to, SHA256: sum, Size: size}, os.Rename(from, filepath.Join(b.dist, to))
}

// TakeCopy is Take for a copy of the file from.
func (b Baking) TakeCopy(from, to string) (release.File, error) {
	if err := copyNew(from, filepath.Join(b.Dir, path.Base(to))); err != nil {
		return release.File{}, err
	}
	return b.Take(to)
}

// End removes the folder. What it cannot remove, the next BeginBaking does.
func (b Baking) End() { _ = os.RemoveAll(b.Dir) }

// WithDiskImage records a disk image in release.json, at a place that does not depend on the order of baking.
func (b Build) WithDiskImage(image release.DiskImage) (Build, error) {
	replaced := func(old release.DiskImage) bool { return old.Disk.Path == image.Disk.Path }
	images := append(slices.DeleteFunc(slices.Clone(b.Release.DiskImages), replaced), image)
	slices.SortFunc(images, func(x, y release.DiskImage) int { return strings.Compare(x.Disk.Path, y.Disk.Path) })
	b.Release.DiskImages = images
	index, err := b.Release.Encode()
	if err != nil {
		return b, err
	}
	return b, renameio.WriteFile(filepath.Join(b.Dir, release.Name), index, 0o644, renameio.WithTempDir(b.Dir))
}

// WarnOfUnbooted warns of each of some disk images that no result shows to boot on the build's own OS.
func (b Build) WarnOfUnbooted(log *progress.Log, images []release.DiskImage, results []evidence.Result) {
	for _, image := range images {
		booted := func(result evidence.Result) bool {
			return result.OS == b.Release.System() &&
				slices.Contains(result.Subjects, image.Disk) &&
				result.Passed(image.Node, image.Platform)
		}
		if !slices.ContainsFunc(results, booted) {
			log.Warnf("there is no evidence that %s boots; run `imgctl test images`", path.Base(image.Disk.Path))
		}
	}
}

// keepDiskImages adds the earlier build's disk images that r would bake alike to the artefacts, and returns them.
func (n *Next) keepDiskImages(r release.Release) (kept []release.DiskImage) {
	// A disk image is too large to be read by each build, so its size has to do.
	missing := func(f release.File) bool {
		info, err := os.Stat(filepath.Join(n.dir, f.Path))
		return err != nil || info.Size() != f.Size
	}
	for _, image := range n.earlier.DiskImages {
		if image.Baking != n.baking || !bakedAlike(image, n.earlier, r) || slices.ContainsFunc(image.Files(), missing) {
			continue
		}
		kept = append(kept, image)
	}
	for _, f := range (release.Release{DiskImages: kept}).Files() {
		n.AddLarge(f, nil)
	}
	return kept
}

// bakedAlike reports whether the release next still wants a disk image of the release earlier, with the same contents.
func bakedAlike(image release.DiskImage, earlier, next release.Release) bool {
	i := slices.IndexFunc(earlier.Nodes, image.Of)
	j := slices.IndexFunc(next.Nodes, image.Of)
	if i < 0 || j < 0 || earlier.OS != next.OS || !reflect.DeepEqual(earlier.Base, next.Base) {
		return false
	}
	before, after := earlier.Nodes[i], next.Nodes[j]
	dropped := slices.Contains(before.Platforms, image.Platform) && !slices.Contains(after.Platforms, image.Platform)
	return !dropped && before.Ignition == after.Ignition
}
