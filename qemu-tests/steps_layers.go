package qemutests

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/imgctl/imgctl/internal/artifact/release"
	"github.com/imgctl/imgctl/internal/base/cache"
	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/base/hostpath"
	"github.com/imgctl/imgctl/internal/lab/guest"
	"github.com/imgctl/imgctl/internal/source/toolbox"
)

// layerImageOnNode returns the path at which a node keeps a layer image.
func layerImageOnNode(l release.Layer) string {
	return hostpath.ExtensionImage(l.Extension(), path.Base(l.Image.Path))
}

// forEach returns a script with a line for each layer.
func forEach(layers []release.Layer, line func(release.Layer) string) string {
	var lines []string
	for _, l := range layers {
		lines = append(lines, line(l))
	}
	return strings.Join(lines, "\n")
}

// isMerged is a line of script that passes if any version of a layer is merged.
func isMerged(l release.Layer) string { return "test -e " + hostpath.ExtensionRelease(l.Extension()) }

var ignitionRan = step{"Ignition fetched each layer, and its hash is right", hasLayersAndUserData}

func hasLayersAndUserData(g *guest.Guest) error {
	hasDigest := func(l release.Layer) string {
		return fmt.Sprintf("sha256sum --check <<<'%s  %s'", l.Image.SHA256, layerImageOnNode(l))
	}
	return g.Run(forEach(g.Layers(), hasDigest), `grep -q '"userConfigProvided": *true' /etc/.ignition-result.json`)
}

var ignitionRanOnce = script("Ignition did not run again", `
	grep -q provisioningBootID /etc/.ignition-result.json
	test "$(grep -c "$(cat /proc/sys/kernel/random/boot_id)" /etc/.ignition-result.json)" = 0`)

var layersMerged = step{"each layer is merged", func(g *guest.Guest) error {
	linkedAndMerged := func(l release.Layer) string {
		return fmt.Sprintf(`test "$(readlink -f %s)" = %s; grep -qx SYSEXT_ID=%s %s`,
			hostpath.ExtensionLink(l.Extension()), layerImageOnNode(l), l.Extension(), hostpath.ExtensionRelease(l.Extension()))
	}
	return g.Run(forEach(g.Layers(), linkedAndMerged), `test "$(stat -f -c %T /usr)" = overlayfs`)
}}

var usrReadOnly = script("/usr is read-only", `[[ $(LC_ALL=C touch /usr/bin/probe 2>&1 || true) == *"Read-only file system"* ]]`)

// mountedLayers is where layersReadable leaves each layer image mounted, for later steps.
const mountedLayers = "/run/imgctl-test/layers"

// layersReadable compares the guest's view of each layer image with that of unsquashfs, which tools has.
func layersReadable(scratch *cache.Cache, tools toolbox.Box) step {
	return step{"the kernel reads every file of each layer as unsquashfs does", func(g *guest.Guest) error {
		for _, l := range g.Layers() {
			want, err := unsquashedSums(g.Clock.Context(), scratch, tools, g.Spec.Build.Path(l.Image))
			if err != nil {
				return err
			}
			if err := mountAndCompare(g, l, want); err != nil {
				return err
			}
		}
		return nil
	}}
}

// mountAndCompare fails unless the files of a layer image have the wanted digests. It empties want.
func mountAndCompare(g *guest.Guest, l release.Layer, want map[string]digest.SHA256) error {
	got, err := g.Output(fmt.Sprintf(`mkdir -p %[1]s; mount -t squashfs -o loop,ro %[2]s %[1]s; cd %[1]s
		find . -type f -print0 | xargs -0 sha256sum -z`, mountedLayers+"/"+l.ID, shellescape.Quote(layerImageOnNode(l))))
	if err != nil {
		return err
	}
	for line := range strings.SplitSeq(strings.TrimSuffix(got, "\x00"), "\x00") {
		sum, name, _ := strings.Cut(line, "  ./")
		if want[name].String() != sum {
			return fmt.Errorf("layer %s: the kernel reads %s as %s, and unsquashfs as %s", l.ID, name, sum, want[name])
		}
		delete(want, name)
	}
	for name := range want {
		return fmt.Errorf("layer %s: the kernel does not find %s", l.ID, name)
	}
	return nil
}

// unsquashedSums returns the digest of each regular file in a layer image, by its relative path.
func unsquashedSums(ctx context.Context, scratch *cache.Cache, tools toolbox.Box, layerImage string) (map[string]digest.SHA256, error) {
	dir, remove, err := scratch.Scratch()
	if err != nil {
		return nil, err
	}
	defer remove()
	root := filepath.Join(dir, "root")
	if _, err := tools.Run(ctx, "unsquashfs", "-quiet", "-no-xattrs", "-dest", root, layerImage); err != nil {
		return nil, err
	}
	sums := map[string]digest.SHA256{}
	return sums, filepath.WalkDir(root, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		if err := os.Chmod(name, 0o400); err != nil {
			return err
		}
		sums[strings.TrimPrefix(name, root+"/")], _, err = digest.OfFile(name)
		return err
	})
}
