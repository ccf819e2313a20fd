//go:build vm

package images_test

import (
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/imgctl/imgctl/images"
	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/baseos/flatcar"
	"github.com/imgctl/imgctl/internal/baseos/reference"
	"github.com/imgctl/imgctl/internal/cli"
	"github.com/imgctl/imgctl/internal/testenv"
)

func TestMain(m *testing.M) {
	testenv.Main(m, func() int { return cli.Run(context.Background(), os.Args[1:], os.Stdout, os.Stderr) })
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

const version = "4757.2.0"

// onReleaseServer returns a project whose Flatcar is the reference OS with extra packages. Each platform's base has
// an OEM partition of its own, with a file that names the platform. The server has the files for PXE if it has metal.
func onReleaseServer(t *testing.T, platforms []string, extra ...string) *testenv.Project {
	t.Helper()
	env, server, p := testenv.Shared(t), testenv.NewFlatcar(t), testenv.NewSharedProject(t)
	profile, err := reference.Stable.Profile(t.Context(), env, arch.AMD64, extra...)
	must(t, err)
	disk, err := reference.Stable.Disk(t.Context(), env, arch.AMD64, extra...)
	must(t, err)
	server.Release("stable", version, profile)
	// What is cached under this run's throw-away key will never be asked for again.
	evictAtEnd := func(name string) {
		t.Cleanup(func() {
			signature, err := os.ReadFile(server.Path("stable", version, name+".sig"))
			must(t, errors.Join(err, env.Cache.Evict("flatcar-disks", digest.OfStrings(p.Release().Base.Key, string(signature)))))
		})
	}
	if slices.Contains(platforms, "metal") {
		kernel, initrd, err := reference.Stable.Netboot(t.Context(), env, arch.AMD64)
		must(t, err)
		for name, path := range map[string]string{flatcar.PXEKernel: kernel, flatcar.PXEInitrd: initrd} {
			must(t, os.Symlink(path, server.Path("stable", version, name)))
			server.Sign(server.Path("stable", version, name))
			evictAtEnd(name)
		}
	}
	for _, platform := range platforms {
		dir := t.TempDir()
		testenv.Shell(t, dir, `cp --sparse=always '%s' disk.raw; echo %s >platform
			sector=$(sgdisk --info=6 disk.raw | awk '/^First sector/ {print $3}')
			debugfs -w -R 'write platform platform' "disk.raw?offset=$((sector * 512))"`, disk, platform)
		server.PutDisk("stable", version, platform, dir)
		must(t, os.RemoveAll(dir))
		evictAtEnd(testenv.FlatcarDisks[platform][0])
	}
	p.Environ = server.Environ
	return p
}

func TestVMEachPlatformBootsFromItsOwnBaseWithQEMUsOEM(t *testing.T) {
	// pxe installs the base of metal.
	p := onReleaseServer(t, slices.Collect(maps.Keys(testenv.FlatcarDisks)))
	p.Write("imgctl.yaml", "url: https://nodes.example.com\nlayers: {nettools: }\n"+
		"nodes: {node: {layers: nettools, platforms: ["+strings.Join(images.PlatformNames(), ", ")+"]}}\n")
	p.Run("build", 0)
	p.Run("image", 0)
	p.Passes("test images", "the stream VMDK boots", "with no network", "the machine boots from the named disk")
	testenv.Lacks(t, p.Run("image", 0).Stderr, "no evidence")
	if out := p.Run("boot node --platform azure -- grep -h . /oem/platform /missing", 2, "/missing").Stdout; out != "qemu\n" {
		t.Errorf("the guest had the OEM partition of %q", out)
	}
}

// The whole path for Flatcar, with the reference OS under Flatcar's file names. Like Flatcar, this base has iSCSI and
// NFS tools of its own, and the suites must find ours running in their place.
func TestVMReleaseServerWithABaseThatHasItsOwnStorageTools(t *testing.T) {
	p := onReleaseServer(t, []string{"qemu"}, "open-iscsi", "nfs-common", "rpcbind")
	p.Write("imgctl.yaml", "url: https://nodes.example.com\nlayers: {iscsi: , nfs: }\nnodes: {storage: {layers: [iscsi, nfs]}}\n")
	testenv.Lacks(t, p.Run("build", 0, "version 4757.2.0").Stderr, "warning: layer")
	testenv.Contains(t, p.Passes("test --focus boot", "the layers' daemons are the ones that run").Stderr, "on flatcar:4757.2.0")
	p.Passes("test layers", "iSCSI is ready, under a name that the node made and keeps", "rpcbind and rpc.statd start")

	// The control: the base does have those tools, so a layer that does not declare them is refused.
	p.Write("own/layer.yaml", "sources:\n  - deb: [open-iscsi]\n    commands: [iscsiadm]\n")
	p.Write("imgctl.yaml", "url: https://nodes.example.com\nlayers: {own: {path: own}}\n")
	p.Run("build", 2, "/usr/bin/iscsiadm: it would hide a file of Flatcar 4757.2.0")
}
