// Package netboot writes the iPXE scripts: a release's, which boots each of its machines, and a destination's, which
// sends each machine to the release of its channel.
package netboot

import (
	"fmt"
	"strings"

	"github.com/imgctl/imgctl/internal/artifact/release"
	"github.com/imgctl/imgctl/internal/base/arch"
)

// ScriptPath is that of a release's script.
const ScriptPath = release.NetbootDir + "boot.ipxe"

// InstalledMark is the file by which iPXE knows the EFI partition of a finished install.
const InstalledMark = "imgctl-installed"

// KernelPath is that of the OS's kernel in a release.
func KernelPath(a arch.Arch) string { return release.NetbootDir + "kernel-" + a.Systemd() }

// InitrdPath is that of the OS's initrd, which has all of /usr.
func InitrdPath(a arch.Arch) string { return release.NetbootDir + "initrd-" + a.Systemd() + ".cpio.gz" }

// InstallerPath is that of the config which installs a node.
func InstallerPath(n release.Node) string { return release.NetbootDir + "install-" + n.Stem() + ".ign" }

// UserDataName is that of a machine's file in a folder of user-data.
func UserDataName(m release.Machine) string { return m.Name + ".ign" }

// PinnedUserDataName is that of a copy which later builds leave alone. With it, a machine keeps to its channel's release.
func PinnedUserDataName(m release.Machine) string {
	return "by-digest/" + m.Ignition.SHA256.String() + ".ign"
}

// Machine is what a script says of one machine. None of its texts has a space, or a character that iPXE would expand.
type Machine struct {
	release.Machine
	// IP is the value of the kernel's ip=, or empty for DHCP.
	IP string
}

// pick goes to the label of the card that iPXE has booted from. With a failure, the firmware tries its next device.
const pick = "goto mac-${netX/mac:hexhyp} || exit 1\n"

func writeLabels(script *strings.Builder, macs []string) {
	for _, mac := range macs {
		fmt.Fprintf(script, ":mac-%s\n", strings.ReplaceAll(mac, ":", "-"))
	}
}

const scriptStart = `#!ipxe
# Boots the machines of one release. The script boot.ipxe at the top of the destination sets imgctl-release and comes here.
# A site's own script may first set imgctl-user-data, the address of a folder of "imgctl ignition --all-machines",
# and imgctl-arguments, which are added to the kernel's.
` + pick

// The first disk of a BIOS machine may have any system on it, which must not keep a wipe from happening.
const (
	bootInstalledEFI  = `iseq ${platform} efi && sanboot --no-describe --drive 0 --extra \` + InstalledMark + " ||\n"
	bootInstalledBIOS = "iseq ${platform} pcbios && sanboot --no-describe --drive 0x80 ||\n"
)

// chooseConfig takes the path of a machine's published config, and its two names in a folder of user-data.
const chooseConfig = `set imgctl-config ${imgctl-release}/%s
isset ${imgctl-user-data} && set imgctl-config ${imgctl-user-data}/%s ||
set imgctl-pinned ${imgctl-user-data}/%s
isset ${imgctl-user-data} && imgfetch --name probe ${imgctl-pinned} && imgfree probe && set imgctl-config ${imgctl-pinned} ||
`

// Script returns the script of a release with some machines.
func Script(machines []Machine) []byte {
	var script strings.Builder
	script.WriteString(scriptStart)
	for _, m := range machines {
		fmt.Fprintf(&script, "\n# %s\n", m.Name)
		writeLabels(&script, m.MACs)
		if m.Install != "" {
			script.WriteString(bootInstalledEFI)
		}
		if m.Install != "" && !m.Wipe {
			script.WriteString(bootInstalledBIOS)
		}
		fmt.Fprintf(&script, chooseConfig, m.Ignition.Path, UserDataName(m.Machine), PinnedUserDataName(m.Machine))
		fmt.Fprintf(&script, "kernel ${imgctl-release}/%s initrd=initrd %s ${imgctl-arguments}\n",
			KernelPath(m.Arch), m.arguments())
		fmt.Fprintf(&script, "initrd --name initrd ${imgctl-release}/%s\nboot\n", InitrdPath(m.Arch))
	}
	return []byte(script.String())
}

// arguments returns those of the machine's kernel.
func (m Machine) arguments() string {
	const config = "${imgctl-config}"
	arguments := []string{"flatcar.first_boot=1"}
	if m.IP != "" {
		arguments = append(arguments, "ip="+m.IP)
	}
	if m.Install == "" {
		return strings.Join(append(arguments, "ignition.config.url="+config), " ")
	}
	installer := InstallerPath(release.Node{Name: m.Node, Arch: m.Arch})
	arguments = append(arguments, "ignition.config.url=${imgctl-release}/"+installer,
		"imgctl.release=${imgctl-release}", "imgctl.config="+config, "imgctl.install="+m.Install)
	if m.Wipe {
		arguments = append(arguments, "imgctl.wipe=1")
	}
	return strings.Join(arguments, " ")
}
