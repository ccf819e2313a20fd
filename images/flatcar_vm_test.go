//go:build vm

package images_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/imgctl/imgctl/images/internal/reference"
	"github.com/imgctl/imgctl/internal/arch"
	"github.com/imgctl/imgctl/internal/cli"
	"github.com/imgctl/imgctl/internal/digest"
	"github.com/imgctl/imgctl/internal/testenv"
)

func TestMain(m *testing.M) {
	testenv.Main(m, func() int { return cli.Run(context.Background(), os.Args[1:], os.Stdout, os.Stderr) })
}

// The whole path for Flatcar, with the reference OS under Flatcar's file names. Like Flatcar, this base has iSCSI and
// NFS tools of its own, and the smoke suite must find ours running in their place.
func TestVMReleaseServerWithABaseThatHasItsOwnStorageTools(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	env, own := testenv.Shared(t), []string{"open-iscsi", "nfs-common", "rpcbind"}
	profile, err := reference.Profile(t.Context(), env, arch.AMD64, own...)
	must(err)
	disk, err := reference.Disk(t.Context(), env, arch.AMD64, own...)
	must(err)
	server := testenv.NewFlatcar(t)
	server.Release("stable", "4593.2.5", profile)
	server.PutDisk("stable", "4593.2.5", "qemu", filepath.Dir(disk))

	p := testenv.NewSharedProject(t)
	p.Environ = server.Environ
	p.Write("imgctl.yaml", "url: https://nodes.example.com\nlayers: {iscsi: , nfs: }\nnodes: {storage: {layers: [iscsi, nfs]}}\n")
	testenv.Lacks(t, p.Run("build", 0, "version 4593.2.5").Stderr, "warning: layer")
	// The image is cached under this run's throw-away key, so nothing will ask for it again.
	t.Cleanup(func() {
		pin := p.Release().Base
		signature, err := os.ReadFile(server.Path("stable", "4593.2.5", testenv.FlatcarImage+".sig"))
		must(errors.Join(err, env.Cache.Evict("flatcar-disks", digest.OfStrings(pin.Key, string(signature)))))
	})
	p.Run("test --focus boot", 0, "on flatcar:4593.2.5", "ok   iSCSI is ready, with the same name", "ok   rpcbind and rpc.statd start",
		"ok   the layers' daemons are the ones that run")

	// The control: the base does have those tools, so a layer that does not declare them is refused.
	p.Write("own/layer.yaml", "sources:\n  - deb: [open-iscsi]\n    commands: [iscsiadm]\n")
	p.Write("imgctl.yaml", "url: https://nodes.example.com\nlayers: {own: {path: own}}\n")
	p.Run("build", 2, "/usr/bin/iscsiadm: it would hide a file of Flatcar 4593.2.5")
}
