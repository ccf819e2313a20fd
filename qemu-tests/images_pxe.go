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
	"github.com/imgctl/imgctl/internal/project"
)

// The machine m11 of each scenario has these. Its disk is large enough for any of Flatcar's images.
const (
	metalNetwork = "address: [192.0.2.111/24, 2001:db8::111/64], gateway: 192.0.2.1, dns: 192.0.2.1"
	metalSerial  = "system"
	metalDisk    = "/dev/disk/by-id/virtio-" + metalSerial
	metalSize    = 16 << 10
)

// A metalSite is a published project with one machine that boots by PXE.
type metalSite struct {
	built builtProject
	// content has nothing but what was published.
	content guest.Content
}

// publishMetal builds, bakes and publishes the layers of the node under test, for a machine with some keys.
func publishMetal(ctx context.Context, r *rig, machineKeys string) (metalSite, error) {
	p, err := r.newPublisher(ctx)
	if err != nil {
		return metalSite{}, err
	}
	mode := ""
	if r.node.Kubelet != nil {
		mode = ", kubelet: {mode: kubeadm}"
	}
	b, err := p.release(sameLayers, map[string]string{project.Name: bothKeys +
		"nodes: {metal: {platforms: [pxe], updates: stage" + mode + "}}\n" +
		"machines: {m11: {node: metal, mac: [52-54-00-AA-00-11, 5254.00aa.0111], " + machineKeys + "}}"})
	if err != nil {
		return metalSite{}, err
	}
	if b.Dist, err = r.pipeline.Image(ctx, b.loaded); err != nil {
		return metalSite{}, err
	}
	return metalSite{b, guest.Content{Files: guest.Dirs(p.public)}}, p.publish(b)
}

// powerOn starts the machine with some disks, and with the user-data of a launch.
func (m metalSite) powerOn(r *rig, site *guest.Site, launch Launch, disks ...vm.Disk) (*guest.Guest, error) {
	if err := site.ServeNetboot(m.content.Files); err != nil {
		return nil, err
	}
	launch.Machine = m.built.Dist.Release.Machines[0]
	return r.boot(site, m.built, "metal", launch, guest.Spec{Machine: launch.Machine, Netboot: true, Disks: disks})
}

// openMetal opens a site, which has a cluster if the node under test can join one. The launch joins that cluster.
func openMetal(ctx context.Context, r *rig, m metalSite) (c nativeCluster, _ Launch, err error) {
	if r.node.Kubelet == nil {
		c.site, err = r.openSite(ctx, m.content)
		return c, Launch{}, err
	}
	if c, err = r.openCluster(ctx, m.content); err != nil {
		return c, Launch{}, err
	}
	return c, c.joining(), nil
}

// seeJoined has the machine join its site's cluster, if there is one, and run a pod.
func seeJoined(r *rig, c nativeCluster, g *guest.Guest) error {
	if c.api == nil {
		return nil
	}
	w := newWorkers(c, r.checks, g)
	pod := shellPod{name: "first", line: "echo started; sleep 1d"}
	registers := func() error {
		_, err := awaitNode(c.api, g)
		return err
	}
	return r.checks.see(
		that("it joins under its own name, with its addresses and its label", w.connect(g), registers,
			c.api.prints("get nodes --selector=rack=r1 --output=jsonpath={.items[*].status.addresses[*].address}",
				"192.0.2.111 2001:db8::111 m11")),
		that("it becomes Ready, and runs a pod", w.admit(0), c.api.apply(pod.manifest()), c.api.prints("logs first", "started")),
	)
}

func labelsFor(r *rig) string {
	if r.node.Kubelet == nil {
		return ""
	}
	return ", labels: {rack: r1}"
}

// consoleSays waits until a guest's serial port has printed a text.
func consoleSays(g *guest.Guest, text string) guest.Action {
	return g.Clock.Within(4*guest.Patience, func() error {
		said, err := os.ReadFile(g.SerialLog)
		if err == nil && !strings.Contains(string(said), text) {
			return fmt.Errorf("the console has not said %q", text)
		}
		return err
	})
}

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
