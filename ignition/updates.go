package ignition

import (
	"embed"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/vincent-petithory/dataurl"

	"github.com/imgctl/imgctl/internal/artifact/feed"
	"github.com/imgctl/imgctl/internal/base/hostpath"
)

//go:embed update/*.sh
var updateParts embed.FS

// UpdateScript returns a node's updater, which is the files of update/ in their order. Only a node that goes back gets that part.
func UpdateScript(rollBack bool) string {
	parts, _ := fs.Glob(updateParts, "update/*.sh") // The pattern is valid.
	var texts []string
	for _, name := range parts {
		text, _ := updateParts.ReadFile(name) // It was just listed.
		if rollBack || !strings.HasSuffix(name, "-rollback.sh") {
			texts = append(texts, string(text))
		}
	}
	return strings.Join(texts, "\n")
}

// trialSeconds is the time in which a new generation must be healthy. It ends before the timer's first run.
const trialSeconds = 600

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
	// The judge waits for little, since a bad generation may keep the boot from getting any further.
	judgeService = `[Unit]
Description=Judge a new generation of layers, and go back if it fails
DefaultDependencies=no
IgnoreOnIsolate=yes
After=local-fs.target systemd-sysext.service
Conflicts=shutdown.target
Before=shutdown.target

[Service]
ExecStart=` + runScript + hostpath.UpdateScript + ` judge
SyslogIdentifier=update

[Install]
WantedBy=sysinit.target
`
)

// addUpdates puts the updater into /etc. There, unlike in a layer, the updater outlives a bad version and can undo it.
func (d *document) addUpdates(node Node) {
	var ids []string
	for _, l := range node.Layers {
		transfer := feed.Transfer{URL: node.URL, ID: l.Extension(), Series: l.Series.Of(l.Version)}
		d.addText(hostpath.UpdateTransfer(l.Extension()), 0o644, transfer.ForNode())
		ids = append(ids, l.Extension())
	}
	keyring := resource{Source: dataurl.New(node.Keys.Binary(), "application/octet-stream").String()}
	d.Storage.Files = append(d.Storage.Files, file{Path: hostpath.UpdateKeyring, Mode: 0o644, Overwrite: true, Contents: keyring})
	d.addText(hostpath.UpdateScript, 0o755, UpdateScript(node.RollBack))
	settings := fmt.Sprintf("LAYERS='%s'\nARCH=%s\nMODE=%s\n", strings.Join(ids, " "), node.Layers[0].Arch.Systemd(), node.Updates)
	if node.Settings != "" {
		settings += fmt.Sprintf("SETTINGS=%s\nTOGETHER='%s'\nMASKS='%s'\n", node.Settings, node.together(), node.masks())
		d.addText(hostpath.SettingsScript, 0o755, settingsScript)
		service := fmt.Sprintf(settingsService, hostpath.ExtensionRelease(node.Settings))
		d.Systemd.Units = append(d.Systemd.Units, unit{Name: hostpath.SettingsUnit, Enabled: true, Contents: service})
	}
	if node.RollBack {
		settings += fmt.Sprintf("DEADLINE=%d\n", trialSeconds)
		d.Systemd.Units = append(d.Systemd.Units, unit{Name: hostpath.JudgeUnit, Enabled: true, Contents: judgeService})
	}
	d.addText(hostpath.UpdateScript+".conf", 0o644, settings)
	d.Systemd.Units = append(d.Systemd.Units,
		unit{Name: hostpath.UpdateUnit + ".service", Contents: updateService},
		unit{Name: hostpath.UpdateUnit + ".timer", Enabled: true, Contents: updateTimer},
	)
}

// together returns the names that the layers in Together have on the node.
func (n Node) together() string {
	names := slices.Clone(n.Together)
	for _, l := range n.Layers {
		if i := slices.Index(n.Together, l.ID); i >= 0 {
			names[i] = l.Extension()
		}
	}
	return strings.Join(names, " ")
}

// WithChannel returns c for a node that follows a channel.
func (c Config) WithChannel(channel feed.Channel) (Config, error) {
	return c.WithFile(hostpath.UpdateChannel, 0o644, string(channel)+"\n")
}
