package guest

import (
	"fmt"
	"net"
	"runtime"
	"slices"
	"strings"

	"github.com/coreos/ignition/v2/config/v3_4/types"

	"github.com/imgctl/imgctl/internal/check"
	"github.com/imgctl/imgctl/internal/lab/testnet"
	"github.com/imgctl/imgctl/internal/lab/vm"
)

// netbootMemory, in MiB, holds all of /usr, and a disk image besides.
const netbootMemory = 4 << 10

// builtConfig returns the config of the guest's node. It is empty for a node that a scenario has made up of layers alone.
func (s Spec) builtConfig() (types.Config, error) {
	if s.Node.Ignition.Path == "" {
		return types.Config{}, nil
	}
	return s.Build.Config(s.Node)
}

// hardware returns the machine that a node's `guest:` asks for, with what its config surely needs. own is the card by which
// the test reaches the guest. A node with several cards gets them before that one, so that it can bond or address all of its own.
func (s *Site) hardware(spec Spec, own testnet.Port) (vm.Guest, error) {
	config, err := spec.builtConfig()
	if err != nil {
		return vm.Guest{}, err
	}
	asked := spec.Node.Guest
	machine := vm.Guest{
		Overlay:  spec.Overlay,
		Memory:   int64(asked.Memory),
		Disks:    append(Disks(config.Storage, asked.Disks), spec.Disks...),
		Netboot:  spec.Netboot,
		NoSystem: spec.bare(),
		TPM:      asked.TPM || slices.ContainsFunc(config.Storage.Luks, func(l types.Luks) bool { return check.Value(l.Clevis.Tpm2) }),
	}
	// The test's console has to come after any of the node's own, so such a node takes the reboot that applies both.
	ownConsole := strings.Contains(fmt.Sprint(config.KernelArguments)+string(spec.UserData), "console=")
	if machine.Overlay == "" && !ownConsole {
		machine.Overlay = s.lab.withConsole
	}
	if spec.Light && runtime.NumCPU() < 4 || s.lab.Crowded && !spec.Heavy {
		machine.Processors = 1
	}
	if spec.OnLine != nil {
		return machine, nil
	}
	if spec.bare() {
		machine.Memory = max(machine.Memory, netbootMemory)
	}
	for len(machine.Ports) < len(spec.Machine.MACs) || asked.NICs > 1 && len(machine.Ports) < asked.NICs {
		port, err := s.Network.Attach()
		if err != nil {
			return vm.Guest{}, err
		}
		machine.Ports = append(machine.Ports, port)
	}
	for i, mac := range spec.Machine.MACs {
		if machine.Ports[i].MAC, err = net.ParseMAC(mac); err != nil {
			return vm.Guest{}, err
		}
	}
	if !spec.bare() {
		machine.Ports = append(machine.Ports, own)
	}
	return machine, nil
}
