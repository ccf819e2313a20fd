// Package vm runs guests in QEMU. A guest writes to a throw-away overlay, never to its disk, and cannot outlive this
// process.
package vm

import (
	"context"
	"os"

	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/source"
	"github.com/imgctl/imgctl/internal/source/toolbox"
)

// board is what differs between architectures.
type board struct {
	packages    []string
	machine     string
	emulatedCPU string
	// serialPort is the kernel's name for the port that Guest.Console reads.
	serialPort string
	// tpm is QEMU's name for the device.
	tpm string
	// firmware has Debian's paths first, and then those of other systems.
	firmware []firmware
}

// firmware has the paths of UEFI's two flash images.
type firmware struct{ code, variables string }

var boards = map[arch.Arch]board{
	arch.AMD64: {
		packages:   []string{"qemu-system-x86", "ovmf"},
		machine:    "q35",
		serialPort: "ttyS0",
		tpm:        "tpm-tis",
		// These are slow to emulate: five-level paging, copying byte by byte, and switches of memory protection.
		emulatedCPU: "max,la57=off,erms=off,fsrm=off,fzrm=off,fsrs=off,fsrc=off,smap=off,pku=off,pks=off",
		firmware: []firmware{
			{"/usr/share/OVMF/OVMF_CODE_4M.fd", "/usr/share/OVMF/OVMF_VARS_4M.fd"},
			{"/usr/share/edk2/ovmf/OVMF_CODE.fd", "/usr/share/edk2/ovmf/OVMF_VARS.fd"},
			{"/usr/share/edk2/x64/OVMF_CODE.4m.fd", "/usr/share/edk2/x64/OVMF_VARS.4m.fd"},
		},
	},
	arch.ARM64: {
		packages:    []string{"qemu-system-arm", "qemu-efi-aarch64"},
		machine:     "virt,gic-version=3",
		emulatedCPU: "cortex-a57",
		serialPort:  "ttyAMA0",
		tpm:         "tpm-tis-device",
		firmware:    []firmware{{"/usr/share/AAVMF/AAVMF_CODE.fd", "/usr/share/AAVMF/AAVMF_VARS.fd"}},
	},
}

// SerialConsole is the kernel argument that makes a guest's serial port its /dev/console, if no other console comes later.
// It leaves out the usual 8 of "115200n8": Ignition would drop an argument that the node's own config has already.
func SerialConsole(a arch.Arch) string { return "console=" + boards[a].serialPort + ",115200n" }

// Host starts guests of one architecture from one disk.
type Host struct {
	// Accelerator is "kvm" or "tcg".
	Accelerator string

	env      source.Env
	arch     arch.Arch
	box      toolbox.Box
	firmware firmware
	disk     string
}

func qemu(a arch.Arch) toolbox.Group {
	return toolbox.Group{Name: "QEMU", Packages: boards[a].packages}
}

// Tools returns all that a host may need of the toolbox.
func Tools(a arch.Arch) []toolbox.Group {
	return []toolbox.Group{qemu(a), toolbox.Disks, tpmTools, ipxe}
}

// NewHost gets QEMU and its firmware, and finds out whether KVM can run the raw disk.
func NewHost(ctx context.Context, env source.Env, a arch.Arch, disk string) (*Host, error) {
	box, err := toolbox.Open(ctx, env, qemu(a))
	if err != nil {
		return nil, err
	}
	h := &Host{env: env, arch: a, box: box, disk: disk}
	if _, err := box.Program(h.program()); err != nil {
		return nil, err
	}
	for _, paths := range boards[a].firmware {
		if _, err := os.Stat(box.Path(paths.code)); err == nil {
			h.firmware = firmware{box.Path(paths.code), box.Path(paths.variables)}
			return h, h.chooseAccelerator(ctx)
		}
	}
	return nil, box.Missing("UEFI firmware")
}

func (h *Host) program() string { return "qemu-system-" + h.arch.Uname() }
