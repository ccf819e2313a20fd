package qemutests

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/imgctl/imgctl/internal/artifact/netboot"
	"github.com/imgctl/imgctl/internal/lab/guest"
	"github.com/imgctl/imgctl/internal/lab/vm"
)

// pxeInstall installs a machine with an empty disk. It says `wipe: true`, which must not matter to a finished install.
func pxeInstall(ctx context.Context, r *rig) error {
	m, err := publishMetal(ctx, r, "install: "+metalDisk+", wipe: true, network: {bond: active-backup, "+metalNetwork+"}"+labelsFor(r))
	if err != nil {
		return err
	}
	c, launch, err := openMetal(ctx, r, m)
	if err != nil {
		return err
	}
	g, err := m.powerOn(r, c.site, launch,
		vm.Disk{Serial: "other", Mebibytes: metalSize}, vm.Disk{Serial: metalSerial, Mebibytes: metalSize})
	if err != nil {
		return err
	}
	err = r.checks.see(
		that("iPXE finds the machine by its MAC, and the disk image is installed", consoleSays(g, "the install is finished and verified")),
		that("the machine boots from the named disk, and the other is still empty", g.Login, g.Does(
			`test "/dev/$(lsblk -no PKNAME "$(findmnt -no SOURCE /)")" = "$(realpath `+metalDisk+`)"`,
			"cmp -n 16M /dev/zero /dev/disk/by-id/virtio-other")),
		that("it has its own name, and its addresses on a bond of both cards", g.Soon(
			`test "$(uname -n)" = m11`,
			"ip -brief address show bond0 | grep -F 192.0.2.111/24 | grep -qF 2001:db8::111/64",
			`test "$(wc -w </sys/class/net/bond0/bonding/slaves)" = 2`)),
	)
	if err == nil {
		err = seeJoined(r, c, g)
	}
	if err != nil {
		return err
	}
	return r.checks.see(that("at the next PXE boot, it keeps its data",
		g.Does("echo kept >/var/lib/imgctl-test; sync"), g.Reboot, g.Does("grep -qx kept /var/lib/imgctl-test"), pxeBoots(g, 3)))
}

// pxeBoots fails unless iPXE has fetched the release's script at least some times.
func pxeBoots(g *guest.Guest, times int) guest.Action {
	return func() error {
		said, err := os.ReadFile(g.SerialLog)
		if count := strings.Count(string(said), netboot.ScriptPath+"..."); err == nil && count < times {
			return fmt.Errorf("iPXE has fetched %s %d times, and not %d", netboot.ScriptPath, count, times)
		}
		return err
	}
}

// pxeDiskless runs a machine from memory.
func pxeDiskless(ctx context.Context, r *rig) error {
	m, err := publishMetal(ctx, r, "network: {"+metalNetwork+"}"+labelsFor(r))
	if err != nil {
		return err
	}
	c, launch, err := openMetal(ctx, r, m)
	if err != nil {
		return err
	}
	g, err := m.powerOn(r, c.site, launch)
	if err != nil {
		return err
	}
	err = r.checks.see(
		that("the machine runs from memory, with the address that iPXE gave the initrd", consoleSays(g, "Linux version"), g.Login,
			g.Does(`test "$(findmnt -no FSTYPE /)" = tmpfs`, "grep -q ' ip=192.0.2.111:' /proc/cmdline", `test "$(uname -n)" = m11`)),
		that("its layers are merged", g.Soon(forEach(g.Layers(), isMerged))),
		that("it has no updater", g.Does("systemctl start imgctl-update.service",
			`test "$(systemctl show --value -p ConditionResult imgctl-update.service)" = no`,
			`test "$(systemctl is-active imgctl-update.timer)" = inactive`)),
	)
	if err != nil {
		return err
	}
	return seeJoined(r, c, g)
}

// pxeSpares boots two computers that an install must leave alone.
func pxeSpares(ctx context.Context, r *rig) error {
	m, err := publishMetal(ctx, r, "install: "+metalDisk+", network: {"+metalNetwork+"}")
	if err != nil {
		return err
	}
	disk, unwritten, err := diskWithData(ctx, r)
	if err != nil {
		return err
	}
	site, err := r.openSite(ctx, serving(m.built))
	if err != nil {
		return err
	}
	g, err := m.powerOn(r, site, Launch{}, disk)
	if err != nil {
		return err
	}
	err = r.checks.see(that("a disk with a file system and no partitions is refused, and survives",
		consoleSays(g, "has data on it (ext4)"), unwritten))
	if err != nil {
		return err
	}
	stranger, err := r.boot(site, m.built, "metal", Launch{}, guest.Spec{Name: "stranger", Netboot: true, Light: true})
	if err != nil {
		return err
	}
	return r.checks.see(that("a computer whose MAC is not listed goes on to its own disk",
		consoleSays(stranger, "copy/"+netboot.IndexName), stranger.Login, stranger.Does("grep -q root= /proc/cmdline")))
}

// diskWithData returns a disk that is all one file system, and an action that fails once the disk has been written to.
func diskWithData(ctx context.Context, r *rig) (_ vm.Disk, unwritten guest.Action, _ error) {
	dir, err := r.scope.Scratch()
	if err != nil {
		return vm.Disk{}, nil, err
	}
	disk := vm.Disk{Serial: metalSerial, File: filepath.Join(dir, "data.raw")}
	if _, err := r.lab.Tools.Run(ctx, "mke2fs", "-q", "-t", "ext4", disk.File, fmt.Sprint(metalSize, "m")); err != nil {
		return vm.Disk{}, nil, err
	}
	before, err := os.Stat(disk.File)
	return disk, func() error {
		after, err := os.Stat(disk.File)
		if err == nil && !after.ModTime().Equal(before.ModTime()) {
			return fmt.Errorf("the disk was written to at %s", after.ModTime())
		}
		return err
	}, err
}
