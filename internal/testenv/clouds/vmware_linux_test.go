//go:build vm

package clouds_test

import (
	"os"
	"path/filepath"
	"testing"

	govc "github.com/vmware/govmomi/cli"
	_ "github.com/vmware/govmomi/cli/device"
	_ "github.com/vmware/govmomi/cli/importx"
	_ "github.com/vmware/govmomi/cli/object"
	_ "github.com/vmware/govmomi/cli/vm"
	"github.com/vmware/govmomi/simulator"

	"github.com/imgctl/imgctl/images"
	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/format/tree"
	"github.com/imgctl/imgctl/internal/testenv"
)

// asGovc is the first argument with which the test's program is govc: govmomi has that program's commands as packages.
const asGovc = "as-govc"

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == asGovc {
		os.Exit(govc.Run(os.Args[2:]))
	}
	m.Run()
}

func TestVMScriptForVMware(t *testing.T) {
	dir := t.TempDir()
	base := filepath.Join(dir, "base.raw")
	testenv.SmallDisk(t, base, "vmware", 330)
	must(t, images.Bake(t.Context(), testenv.Shared(t), base, tree.New(), "vmware", dir, "worker.ova"))
	if !isolate(t) {
		return
	}
	self, err := os.Executable()
	must(t, err)
	model := simulator.VPX()
	must(t, model.Create())
	defer model.Remove()
	server := model.Service.NewServer()
	defer server.Close()
	s := newSession(t, "vmware", "govc", []string{self, asGovc})
	s.set("GOVC_URL="+server.URL.String(), "GOVC_NETWORK=DC0_DVPG0", "GOVC_RESOURCE_POOL=/DC0/host/DC0_C0/Resources")
	script := s.script(arch.AMD64)
	must(t, os.Rename(filepath.Join(dir, "worker.ova"), filepath.Join(s.home, "images/worker.ova")))

	s.run(script, "MACHINE=m10")
	s.run(script, "MACHINE=m11", "MAC=00:50:56:00:00:11")
	out, err := s.try(`set -e; govc vm.info -e m11; govc device.info -vm m11 'ethernet-*' 'disk-*'
		govc vm.info -e m11 | awk '$1 == "guestinfo.ignition.config.data:" { print $2 }' | base64 -d | gzip -d
		govc object.collect -json /DC0/vm/imgctl-* config.vAppConfig`)
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	testenv.Contains(t, out, "poweredOn", "gz+base64", userData, "00:50:56:00:00:11", "VirtualDisk",
		`"guestinfo.ignition.config.data.encoding"`)

	if out, err := s.try(script, "MACHINE=m11"); err == nil {
		t.Errorf("the simulator has taken a second machine of one name:\n%s", out)
	}
}
