package images

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/base/suggest"
	"github.com/imgctl/imgctl/internal/baseos/flatcar"
)

// Platform is a kind of machine that has a disk image of its own.
type Platform string

// QEMU is the only platform whose disk may be booted in a test: any other would call its cloud.
const QEMU Platform = "qemu"

// PXE is the platform of machines that boot from the network, and may install the disk image from there.
const PXE Platform = "pxe"

// Proxmox is the platform that has its user-data on a drive.
const Proxmox Platform = "proxmox"

type platformRow struct {
	// base is the end of the name of Flatcar's own disk, which has the platform's OEM partition.
	base               string
	baseFormat, format *format
	// userData is the most bytes that the platform takes, or 0.
	userData int
	// lacks is an architecture for which Flatcar publishes no such disk, or "".
	lacks arch.Arch
	// hypervisor is set for a platform that users run themselves.
	hypervisor bool
}

// platforms has a row for each platform. A cloud or a hypervisor also has a script in commands/.
var platforms = map[Platform]platformRow{
	QEMU:    {base: "qemu_uefi_image.img", baseFormat: qcow2, format: qcow2},
	"metal": {base: "image.bin.bz2", baseFormat: raw, format: raw},
	"aws":   {base: "ami_image.bin.bz2", baseFormat: raw, format: streamVMDK, userData: 16 << 10},
	"gce":   {base: "gce.tar.gz", baseFormat: gceArchive, format: gceArchive, userData: 256 << 10, lacks: arch.ARM64},
	"azure": {base: "azure_image.vhd.bz2", baseFormat: fixedVHD, format: fixedVHD, userData: 65535},
	// An installer takes the archive, since it is small and keeps the disk's holes.
	PXE:      {base: "image.bin.bz2", baseFormat: raw, format: gceArchive},
	Proxmox:  {base: "proxmoxve_image.img", baseFormat: qcow2, format: qcow2, hypervisor: true},
	"vmware": {base: "vmware_raw_image.bin.bz2", baseFormat: raw, format: ova, lacks: arch.ARM64, hypervisor: true},
	// OpenStack's limit is on the text in base64.
	"openstack": {base: "openstack_image.img", baseFormat: qcow2, format: qcow2, userData: 65535 / 4 * 3},
}

// Platforms returns all platforms, sorted.
func Platforms() []Platform { return slices.Sorted(maps.Keys(platforms)) }

// PlatformNames is Platforms as text.
func PlatformNames() (names []string) {
	for _, p := range Platforms() {
		names = append(names, string(p))
	}
	return names
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *Platform) UnmarshalText(text []byte) error {
	name := strings.ToLower(string(text))
	if _, known := platforms[Platform(name)]; !known {
		return fmt.Errorf("unknown platform %q; %s", text, suggest.Hint(name, PlatformNames()))
	}
	*p = Platform(name)
	return nil
}

func (p Platform) baseFile() string { return flatcar.DiskPrefix + platforms[p].base }

// CheckArch returns an error unless the platform has disk images for one of some architectures.
func (p Platform) CheckArch(arches ...arch.Arch) error {
	lacks := platforms[p].lacks
	if slices.ContainsFunc(arches, func(a arch.Arch) bool { return a != lacks }) {
		return nil
	}
	return fault.Input.Errorf("Flatcar has no %s disk for %s; choose another platform or architecture", p, lacks)
}

// Format describes the platform's disks for people.
func (p Platform) Format() string { return platforms[p].format.name }

// Suffix ends the names of the platform's disk images.
func (p Platform) Suffix() string { return platforms[p].format.suffix }

// UserDataLimit is the most bytes of user-data that the platform takes. It is 0 where there is no limit.
func (p Platform) UserDataLimit() int { return platforms[p].userData }
