package release

import (
	"net/netip"
	"slices"

	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/base/suggest"
)

// NetbootDir starts the paths of the files that machines boot from by PXE.
const NetbootDir = "pxe/"

// Machine is one computer, which is a node with values of its own.
type Machine struct {
	Name string    `json:"name"`
	Node string    `json:"node"`
	Arch arch.Arch `json:"arch"`
	// MACs are in lower case, with colons.
	MACs      []string       `json:"macs,omitempty"`
	Addresses []netip.Prefix `json:"addresses,omitempty"`
	// Channel is empty for the stable one.
	Channel string `json:"channel,omitempty"`
	// Netboot is set if the release's iPXE script knows the machine.
	Netboot bool `json:"pxe,omitempty"`
	// Install is the disk that such a machine installs on, or empty. Wipe lets that destroy data.
	Install string `json:"install,omitempty"`
	Wipe    bool   `json:"wipe,omitempty"`
	// Baked is set if Ignition has only what the node's disk image lacks. Otherwise it merges the node's published config.
	Baked    bool `json:"baked,omitempty"`
	Ignition File `json:"ignition"`
}

// Netboot is what a machine fetches to run a node from memory, or to install the node's disk image.
type Netboot struct {
	// Kernel and Initrd are the OS's own, and are shared by the nodes of an architecture.
	Kernel File `json:"kernel"`
	Initrd File `json:"initrd"`
	// Installer is the Ignition config that writes the disk image.
	Installer File `json:"installer"`
}

// Machine returns the machine with a name.
func (r Release) Machine(name string) (Machine, error) {
	if len(r.Machines) == 0 {
		return Machine{}, fault.Input.Errorf("the build has no machines; list them under `machines:` in imgctl.yaml and run `imgctl build`")
	}
	var names []string
	for _, m := range r.Machines {
		if m.Name == name {
			return m, nil
		}
		names = append(names, m.Name)
	}
	return Machine{}, fault.Input.Errorf("the build has no machine %q; %s", name, suggest.Hint(name, names))
}

// CheckNetboot returns an error if a machine boots by PXE from files that the release lacks.
func (r Release) CheckNetboot() error {
	for _, m := range r.Machines {
		serves := func(i DiskImage) bool { return i.Node == m.Node && i.Arch == m.Arch && i.Netboot != Netboot{} }
		if m.Netboot && !slices.ContainsFunc(r.DiskImages, serves) {
			return fault.Input.Errorf("machine %s boots by PXE, and this release would have nothing for it to boot; "+
				"run `imgctl image %s`, and publish without --no-images", m.Name, m.Node)
		}
	}
	return nil
}
