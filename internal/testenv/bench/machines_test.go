package bench_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/imgctl/imgctl/internal/testenv"
)

const machineRounds = 5

// machineList gives each machine an address in 10.SUBNET.0.0/16.
func machineList(count, subnet int) string {
	var list strings.Builder
	for i := range count {
		fmt.Fprintf(&list, "m%d: {node: worker, mac: [5254.0000.%04[1]x, 5254.0001.%04[1]x], install: /dev/sda, "+
			"labels: {rack: r%[1]d}, network: {address: 10.%[2]d.%d.%d/16, gateway: 10.%[2]d.255.1, bond: 802.3ad, vlan: 20}}\n",
			i, subnet, i/250, i%250+1)
	}
	return list.String()
}

// withMachines returns a build that writes the configs of some machines, and nothing else. The build returns its peak of memory.
// Each round has a project of its own, since ext4 without a journal makes files slowly for a while after many were deleted.
func withMachines(b *testing.B, count int) func() float64 {
	b.Helper()
	var projects []*testenv.Project
	for range machineRounds {
		p := testenv.NewProject(b)
		p.Write("k/layer.yaml", `{version: "1.34.3", sources: [dir: files]}`)
		p.Write("k/files/usr/bin/kubelet", "#!/bin/sh\n")
		p.Write("k/files/usr/lib/systemd/system/kubelet.service", "[Service]\nExecStart=/usr/bin/kubelet\n")
		p.Write("imgctl.yaml", "url: https://nodes.example.com\nlayers: {k: {path: k}}\n"+
			"nodes: {worker: {layers: k, kubelet: {mode: kubeadm}, platforms: pxe}}\nmachines: machines.yaml\n")
		p.Write("machines.yaml", machineList(1, 1))
		imgctl(p, "build --offline")
		p.Write("machines.yaml", machineList(count, 2))
		projects = append(projects, p)
	}
	return func() float64 {
		p := projects[0]
		projects = projects[1:]
		return imgctl(p, "build --offline")
	}
}

func BenchmarkMachines(b *testing.B) {
	many, one := withMachines(b, 1000), withMachines(b, 1)
	var memory float64
	times := medians(machineRounds, func() { memory = max(memory, many()) }, func() { one() })
	atMost(b, "1,000 machines / one machine, time", times[0]/times[1], 10, seconds(times[0], times[1]))
	atMost(b, "peak MiB, 1,000 machines", memory, 300, "")
}
