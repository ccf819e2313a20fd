package ignition

import (
	_ "embed"
	"fmt"
	"strings"

	"github.com/vincent-petithory/dataurl"

	"github.com/imgctl/imgctl/internal/artifact/feed"
	"github.com/imgctl/imgctl/internal/base/hostpath"
)

//go:embed update.sh
var updateScript string

// The units are not systemd-sysupdate's own, which update the default component only and stop at the first failure.
const (
	updateService = `[Unit]
Description=Stage new versions of the node's layers
Wants=network-online.target
After=network-online.target

[Service]
Type=oneshot
ExecStart=` + runScript + hostpath.UpdateScript + `
SyslogIdentifier=update
TimeoutStartSec=1h
`
	// The delay spreads a fleet's downloads.
	updateTimer = `[Timer]
OnBootSec=15min
OnUnitInactiveSec=2h
RandomizedDelaySec=1h

[Install]
WantedBy=timers.target
`
)

// addUpdates puts the updater into /etc. There, unlike in a layer, the updater outlives a bad version and can undo it.
func (d *document) addUpdates(node Node) {
	var ids []string
	for _, l := range node.Layers {
		transfer := feed.Transfer{URL: node.URL, ID: l.ID, Series: feed.Series(l.Version)}
		d.addText(hostpath.UpdateTransfer(l.ID), 0o644, transfer.ForNode())
		ids = append(ids, l.ID)
	}
	keyring := resource{Source: dataurl.New(node.Keys.Binary(), "application/octet-stream").String()}
	d.Storage.Files = append(d.Storage.Files, file{Path: hostpath.UpdateKeyring, Mode: 0o644, Overwrite: true, Contents: keyring})
	d.addText(hostpath.UpdateScript, 0o755, updateScript)
	settings := fmt.Sprintf("LAYERS='%s'\nARCH=%s\nMODE=%s\n", strings.Join(ids, " "), node.Layers[0].Arch.Systemd(), node.Updates)
	if node.Settings != "" {
		settings += fmt.Sprintf("SETTINGS=%s\nTOGETHER='%s'\nMASKS='%s'\n", node.Settings, strings.Join(node.Together, " "), node.masks())
		d.addText(hostpath.SettingsScript, 0o755, settingsScript)
		service := fmt.Sprintf(settingsService, hostpath.ExtensionRelease(node.Settings))
		d.Systemd.Units = append(d.Systemd.Units, unit{Name: hostpath.SettingsUnit, Enabled: true, Contents: service})
	}
	d.addText(hostpath.UpdateScript+".conf", 0o644, settings)
	d.Systemd.Units = append(d.Systemd.Units,
		unit{Name: hostpath.UpdateUnit + ".service", Contents: updateService},
		unit{Name: hostpath.UpdateUnit + ".timer", Enabled: true, Contents: updateTimer},
	)
}
