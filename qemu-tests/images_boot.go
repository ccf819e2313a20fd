package qemutests

import (
	"context"

	"github.com/imgctl/imgctl/images"
	"github.com/imgctl/imgctl/internal/lab/guest"
)

// platformScenarios has a scenario for each platform, under the platform's name.
func platformScenarios() (scenarios []scenario) {
	for _, p := range images.Platforms() {
		run := func(ctx context.Context, r *rig) error { return imagesBoot(ctx, r, p) }
		scenarios = append(scenarios, scenario{name: string(p), platform: p, run: run})
	}
	return scenarios
}

// imagesBoot runs the smoke checks on the node's disk image for a platform.
func imagesBoot(ctx context.Context, r *rig, platform images.Platform) error {
	disk, _ := diskFor(r.built.Dist.Release, r.node, platform) // The scenario runs only for nodes that have the disk.
	site, spec, err := r.openBaked(ctx, disk, Launch{})
	if err != nil {
		return err
	}
	boots := step{
		"the " + platform.Format() + " boots through UEFI, in an overlay that has QEMU's OEM partition so that no cloud is called",
		func(g *guest.Guest) error {
			const onlyQEMU = `test -z "$(grep -o 'oem\.id=[^ ]*' /proc/cmdline | grep -v =qemu)"`
			return guest.InOrder(g.Login, g.Does("test -d /sys/firmware/efi", onlyQEMU))()
		},
	}
	if platform == images.Proxmox {
		spec.ConfigDrive = true
		boots = step{"the qcow2 boots through UEFI, and Ignition takes the user-data from the drive cidata", func(g *guest.Guest) error {
			// Nothing else has the key with which the test logs in.
			return guest.InOrder(g.Login, g.Does("test -d /sys/firmware/efi", "grep -q oem.id=proxmoxve /proc/cmdline"))()
		}}
	}
	provisioned := step{"each layer came with the disk, and the user-data was applied", hasLayersAndUserData}
	if err := r.seeSmoke(site, spec, boots, provisioned); err != nil {
		return err
	}
	return r.checks.see(that("the image itself has not changed", func() error { return r.built.Dist.Check(disk.Disk) }))
}
