package qemutests

import (
	"context"
	"fmt"
	"os"
	"strings"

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
		"machines: {m11: {node: metal, mac: [52-54-00-AA-00-11, 5254.00aa.0012], " + machineKeys + "}}"})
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
