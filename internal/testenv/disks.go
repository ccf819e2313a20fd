package testenv

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/imgctl/imgctl/internal/base/command"
	"github.com/imgctl/imgctl/internal/source/toolbox"
)

// Judges has the reference tools for disks and signatures.
var Judges = toolbox.Group{
	Name:     "the tests' judges",
	Packages: []string{"bzip2", "e2fsprogs", "gdisk", "gpg", "gpg-agent", "gpgv", "gzip", "qemu-utils", "tar"},
}

// Shell runs lines of script in a directory, with Judges first on its PATH. It returns their standard output.
func Shell(tb testing.TB, dir, format string, args ...any) string {
	tb.Helper()
	box := Tools(tb, Judges)
	cmd := command.New(tb.Context(), "bash", "-euo", "pipefail", "-c", fmt.Sprintf(format, args...))
	cmd.Dir = dir
	cmd.Env = []string{
		"LC_ALL=C", "TZ=UTC", "HOME=" + dir,
		"MKE2FS_CONFIG=" + box.Path("/etc/mke2fs.conf"),
		"PATH=" + box.Path("/usr/bin") + ":" + box.Path("/usr/sbin") + ":" + os.Getenv("PATH"),
	}
	out, err := command.Output(cmd)
	if err != nil {
		tb.Fatalf("%s\n%v", cmd.Args[len(cmd.Args)-1], err)
	}
	return out
}

// Where the partitions of a SmallDisk start, in bytes.
const (
	SmallOEM  = 6 << 20
	SmallRoot = 8 << 20
)

// SmallDisk writes a disk of Flatcar's shape that does not boot. It has code in its MBR, a boot slot with attribute
// bits and data, and an OEM partition that starts with a text.
func SmallDisk(tb testing.TB, path, oem string, rootMiB int) {
	tb.Helper()
	Shell(tb, filepath.Dir(path), `truncate --size=%[2]dM %[1]s
		sgdisk --disk-guid=00000000-0000-0000-0000-000000000001 --new=1:2M:+2M --change-name=1:EFI-SYSTEM --typecode=1:ef00 \
			--new=3:4M:+2M --change-name=3:USR-A --attributes=3:set:48 --attributes=3:set:56 --new=6:6M:+2M --change-name=6:OEM \
			--new=9:8M:+%[3]dM --change-name=9:ROOT --typecode=9:3884dd41-8582-4404-b9a8-e9b84f2df50e %[1]s
		mkdir -p root/{boot,usr,oem}
		mke2fs -q -F -t ext4 -b 4096 -I 256 -L ROOT -d root -E offset=%[4]d,nodiscard %[1]s %[3]dM`,
		filepath.Base(path), rootMiB+10, rootMiB, SmallRoot)
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	must(tb, err)
	contents := map[int64][]byte{0: []byte("boot code"), 4 << 20: bytes.Repeat([]byte("usr "), 200_000), SmallOEM: []byte(oem)}
	for at, data := range contents {
		_, writeErr := f.WriteAt(data, at)
		err = errors.Join(err, writeErr)
	}
	must(tb, errors.Join(err, f.Close()))
}

// FlatcarDisks has, by platform, the name of Flatcar's disk and a script that makes $to of disk.raw as Flatcar does.
var FlatcarDisks = map[string][2]string{
	"qemu":      {FlatcarImage, `qemu-img convert -f raw -O qcow2 -o compat=0.10 disk.raw "$to"`},
	"openstack": {"flatcar_production_openstack_image.img", `qemu-img convert -f raw -O qcow2 -o compat=0.10 disk.raw "$to"`},
	"metal":     {"flatcar_production_image.bin.bz2", `bzip2 -1 <disk.raw >"$to"`},
	"aws":       {"flatcar_production_ami_image.bin.bz2", `bzip2 -1 <disk.raw >"$to"`},
	"proxmox":   {"flatcar_production_proxmoxve_image.img", `qemu-img convert -f raw -O qcow2 -o compat=0.10 disk.raw "$to"`},
	"vmware":    {"flatcar_production_vmware_raw_image.bin.bz2", `bzip2 -1 <disk.raw >"$to"`},
	"gce":       {"flatcar_production_gce.tar.gz", `tar --create --sparse disk.raw | gzip -1 >"$to"`},
	"azure": {"flatcar_production_azure_image.vhd.bz2", `qemu-img convert -f raw -O vpc -o subformat=fixed,force_size disk.raw "$to.vhd"
		bzip2 -1 <"$to.vhd" >"$to"; rm "$to.vhd"`},
}

// PutDisk offers the file disk.raw in dir as a platform's base.
func (f *Flatcar) PutDisk(channel, version, platform, dir string) {
	to := f.Path(channel, version, FlatcarDisks[platform][0])
	Shell(f.tb, dir, "to='%s'; %s", strings.ReplaceAll(to, "'", `'\''`), FlatcarDisks[platform][1])
	f.Sign(to)
}
