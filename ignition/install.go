package ignition

import (
	_ "embed"
	"fmt"

	"github.com/imgctl/imgctl/internal/artifact/netboot"
	"github.com/imgctl/imgctl/internal/artifact/release"
	"github.com/imgctl/imgctl/internal/base/hostpath"
)

//go:embed install.sh
var installScript string

const installPath = hostpath.Settings + "/install"

// installService takes the disk image's path, its digest and the name of the mark for iPXE.
// A machine that refuses to install stays up, with the reason on its console.
const installService = `[Unit]
Description=Install the node on the machine's disk
Wants=network-online.target
After=network-online.target

[Service]
Type=oneshot
Environment=IMAGE=%s SHA256=%s MARK=%s
ExecStart=` + runScript + installPath + `
SyslogIdentifier=install
StandardOutput=journal+console

[Install]
WantedBy=multi-user.target
`

// Installer returns the config of a system in memory that writes a disk image to a machine's disk.
// The disk and the machine's own config are named on the kernel's command line.
func Installer(disk release.File) (Config, error) {
	doc := newDocument()
	doc.addText(installPath, 0o755, installScript)
	service := fmt.Sprintf(installService, disk.Path, disk.SHA256, netboot.InstalledMark)
	doc.Systemd.Units = append(doc.Systemd.Units, unit{Name: "imgctl-install.service", Enabled: true, Contents: service})
	return doc.render("")
}
