package qemutests

import (
	"context"
	"strings"
	"sync"

	"github.com/imgctl/imgctl/internal/lab/guest"
)

const (
	offlineWord   = "imgctl-test: the node works"
	offlineScript = guest.TestDir + "/offline.sh"
	offlineUnit   = `[Unit]
StartLimitIntervalSec=0
[Service]
Restart=on-failure
RestartSec=5
ExecStart=/bin/bash ` + offlineScript + "\n"
)

// imagesOffline starts a disk image without a network card. A unit from the user-data reports on the console.
func imagesOffline(ctx context.Context, r *rig) error {
	site, spec, err := r.openBaked(ctx, r.firstDisk(), Launch{})
	if err != nil {
		return err
	}
	name := "with no network, the layers are merged"
	lines := []string{"set -e", "test ! -e /sys/class/net/eth0", forEach(r.layers(), isMerged)}
	if r.node.Kubelet != nil {
		name += " and kubelet is healthy"
		lines = append(lines, healthy)
	}
	lines = append(lines, "echo "+offlineWord+" >/dev/console")
	spec.Files = map[string]string{
		offlineScript: strings.Join(lines, "\n") + "\n",
		guest.UnitDir + "/imgctl-test-offline.service":             offlineUnit,
		guest.UnitDir + "/multi-user.target.d/90-imgctl-test.conf": "[Unit]\nWants=imgctl-test-offline.service\n",
	}

	reported := make(chan struct{})
	report := sync.OnceFunc(func() { close(reported) })
	spec.OnLine = func(line string) error {
		if strings.Contains(line, offlineWord) {
			report()
		}
		return nil
	}
	if _, err := site.PowerOn(spec); err != nil {
		return err
	}
	return r.checks.see(that(name, func() error {
		select {
		case <-reported:
			return nil
		case <-site.Clock.Context().Done():
			return site.Clock.Err()
		}
	}))
}
