package project

import (
	"errors"
	"maps"
	"slices"

	"github.com/imgctl/imgctl/images"
	"github.com/imgctl/imgctl/internal/artifact/netboot"
	"github.com/imgctl/imgctl/internal/artifact/release"
	"github.com/imgctl/imgctl/internal/base/suggest"
	"github.com/imgctl/imgctl/internal/base/yamlfile"
	"github.com/imgctl/imgctl/internal/project/inventory"
)

// Machine is an entry of `machines:`, with how it starts.
type Machine struct {
	inventory.Machine
	// Netboot is set if the machine starts by PXE.
	Netboot bool
	// Baked is set if it runs from a disk image of its node.
	Baked bool
}

// Diskless reports whether the machine runs from memory.
func (m Machine) Diskless() bool { return m.Netboot && m.Install == "" }

// addMachines validates the section `machines:`, whose place is at, against the project's nodes.
func (p *Project) addMachines(section inventory.Section, at yamlfile.Place) error {
	entries, err := inventory.Load(section, p.Dir, format, at)
	errs := []error{err}
	nodes := map[string]Node{}
	for _, n := range p.Nodes {
		nodes[n.Name] = n
	}
	for _, entry := range entries {
		n, known := nodes[entry.Node]
		if !known {
			hint := suggest.Hint(entry.Node, slices.Collect(maps.Keys(nodes)))
			errs = append(errs, entry.At.Key("node").Errorf("there is no node %q under `nodes:`; %s", entry.Node, hint))
			continue
		}
		m := Machine{Machine: entry, Netboot: slices.Contains(n.Platforms, images.PXE) && len(entry.MACs) > 0}
		// A network that starts late cannot fetch the node's config, so there the disk image has to bring it.
		m.Baked = m.Install != "" || m.Network.Late() != "" && !m.Netboot && len(n.Platforms) > 0
		errs = append(errs, p.settleArch(&m), m.validateOn(n))
		p.Machines = append(p.Machines, m)
	}
	return errors.Join(errs...)
}

// settleArch gives a machine the project's architecture, if there is only one.
func (p *Project) settleArch(m *Machine) error {
	switch {
	case m.Arch == "" && len(p.Arch) > 1:
		return m.At.Errorf("the project has several architectures; give the machine's, as in `arch: %s`", p.Arch[0])
	case m.Arch == "":
		m.Arch = p.Arch[0]
	case !slices.Contains(p.Arch, m.Arch):
		return m.At.Key("arch").Errorf("the project is not built for %s; add that to its `arch:`", m.Arch)
	}
	return nil
}

// validateOn refuses what the machine's node could not honour.
func (m Machine) validateOn(n Node) error {
	switch {
	case m.Install != "" && !slices.Contains(n.Platforms, images.PXE):
		return m.At.Key("install").Errorf("a machine is installed by PXE; add pxe to the `platforms:` of node %s", n.Name)
	case len(m.MACs) == 0 && (m.Install != "" || slices.Equal(n.Platforms, []images.Platform{images.PXE})):
		return m.At.Errorf("PXE finds a machine by its network card; name that, as in `mac: 52:54:00:00:00:11`")
	case m.Channel != "" && n.Updates == "" && !m.Netboot:
		return m.At.Key("channel").Errorf("node %s takes no updates, so this has no effect; give it `updates: stage`, or remove this",
			n.Name)
	case n.Kubelet.NodeName != "":
		return m.At.Errorf("a machine has a name of its own; remove `nodeName:` from the `kubelet:` of node %s", n.Name)
	case n.Kubelet.NodeIP != "" && len(m.Network.Addresses) > 0:
		return m.At.Key("network").Key("address").Errorf("kubelet gets this address; "+
			"remove `nodeIP:` from the `kubelet:` of node %s", n.Name)
	}
	return nil
}

// NetbootScript returns the iPXE script of the machines that start by PXE, or nil if there is none.
// built has the entries of all machines in release.json, which are in the same order.
func (p *Project) NetbootScript(built []release.Machine) []byte {
	var all []netboot.Machine
	for i, m := range p.Machines {
		if m.Netboot {
			all = append(all, netboot.Machine{Machine: built[i], IP: m.InitrdIP()})
		}
	}
	if len(all) == 0 {
		return nil
	}
	return netboot.Script(all)
}
