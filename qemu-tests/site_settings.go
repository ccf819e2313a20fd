package qemutests

import (
	"context"
	"fmt"
	"maps"
	"path"

	"github.com/imgctl/imgctl/internal/base/hostpath"
	"github.com/imgctl/imgctl/internal/lab/guest"
	"github.com/imgctl/imgctl/internal/lab/testnet"
	"github.com/imgctl/imgctl/internal/project"
)

// The two versions of a node whose settings change.
const (
	settingsBefore = bothKeys + `nodes:
  worker:
    updates: kured
    updateSettings: true
    kubelet: {mode: kubeadm, config: {maxPods: 50}}
    butane: [files.bu]`
	filesBefore = `variant: flatcar
version: 1.1.0
storage:
  files:
    - {path: /etc/site/dropped, contents: {inline: before}}
    - {path: /etc/site/edited, contents: {inline: before}}
    - {path: /etc/site/first, contents: {inline: before}}
systemd:
  units:
    - {name: before.service, enabled: true, contents: "` + markingUnit + `"}`

	settingsAfter = bothKeys + `layers: {probe: {path: probe}}
nodes:
  worker:
    updates: kured
    updateSettings: true
    kubelet: {mode: kubeadm, config: {maxPods: 70}}
    trust: [new-ca.pem]
    butane: [files.bu]`
	filesAfter = `variant: flatcar
version: 1.1.0
storage:
  files:
    - {path: /etc/site/edited, contents: {inline: after}}
    - {path: /etc/site/first, contents: {inline: after}}
    - {path: /etc/site/second, contents: {inline: after}}
systemd:
  units:
    - {name: after.service, enabled: true, contents: "` + markingUnit + `"}`

	markingUnit = `[Service]\nExecStart=/usr/bin/touch /run/%N-ran\n[Install]\nWantedBy=multi-user.target`
)

// cutAt returns a script that, run as BASH_ENV, cuts the power once: when a script is about to rename something to a path.
// All that was written until then is on the disk.
func cutAt(target string) string {
	return fmt.Sprintf(`mv() {
	if [ "${*: -1}" = %s ] && [ ! -e /var/cut-at-%s ]; then touch /var/cut-at-%[2]s; sync; echo b >/proc/sysrq-trigger; fi
	command mv "$@"
}
`, target, path.Base(target))
}

// siteSettings has a worker of a cluster take a new generation, and go back. The power fails at the two worst moments.
func siteSettings(ctx context.Context, r *rig) error {
	p, err := r.newPublisher(ctx)
	if err != nil {
		return err
	}
	first, err := p.release(sameLayers, map[string]string{project.Name: settingsBefore, "files.bu": filesBefore})
	if err != nil {
		return err
	}
	ca, err := testnet.NewCA()
	if err != nil {
		return err
	}
	files := probeFiles("1.0.0")
	maps.Copy(files, map[string]string{project.Name: settingsAfter, "files.bu": filesAfter, "new-ca.pem": ca.PEM})
	next, err := p.release(layering{take: allLayers, after: &first}, files)
	if err != nil {
		return err
	}
	if err := p.publish(first); err != nil {
		return err
	}
	c, err := r.openCluster(ctx, guest.Content{Files: p.files(first)})
	if err != nil {
		return err
	}
	const inSwitch, inApply = guest.TestDir + "/cut-switch", guest.TestDir + "/cut-apply"
	g, err := r.boot(c.site, first, "worker", c.joining(), guest.Spec{Files: map[string]string{
		inSwitch: cutAt(hostpath.ExtensionImages + "/.current"),
		inApply:  cutAt("/etc/site/second"),
		guest.UnitDir + "/" + hostpath.SettingsUnit + ".d/cut.conf": "[Service]\nEnvironment=BASH_ENV=" + inApply + "\n",
		guest.TestDir + "/new-ca.pem":                               ca.PEM,
	}})
	if err != nil {
		return err
	}

	id := first.firstNode().Settings
	const (
		// The line is from the certificate's signature.
		trustsNewCA  = `grep -xF -- "$(tail -n3 ` + guest.TestDir + `/new-ca.pem | head -n1)" /etc/ssl/certs/ca-certificates.crt`
		siteFiles    = `test "$(cd /etc/site; grep . * | xargs)" = `
		unitsThatRan = `test "$(cd /run; echo *-ran)" = `
	)
	hasMaxPods := func(count int) guest.Action { return c.api.configz("guest", fmt.Sprintf(`"maxPods":%d`, count)) }
	isAllOld := guest.InOrder(hasMaxPods(50), g.Soon(
		"grep -x SYSEXT_VERSION_ID="+first.layer(id).FullVersion()+" "+hostpath.ExtensionRelease(id),
		"test ! -e /usr/share/probe",
		siteFiles+`"dropped:before edited:mine first:before"`,
		unitsThatRan+"before-ran",
		"if "+trustsNewCA+"; then false; fi"))
	isAllNew := guest.InOrder(hasMaxPods(70), g.Soon(
		runs(id, next.layer(id).FullVersion()),
		runs("probe", "1.0.0"),
		siteFiles+`"edited:mine first:after second:after"`,
		unitsThatRan+"after-ran",
		trustsNewCA))
	return r.checks.see(
		that("a worker joins, and someone edits a file on it",
			g.Login, g.Does(trustsSite, "echo mine >/etc/site/edited", timerRuns, noRebootAsked), kubeadmSucceeds(g, 1), isAllOld),
		that("after a power cut just before the switch, all of the old generation runs",
			func() error { return p.publish(next) },
			func() error { return g.RestartBy("systemd-run --quiet --setenv=BASH_ENV=" + inSwitch + " " + updater) },
			g.Does("test -L "+hostpath.ExtensionLink("probe")),
			isAllOld),
		that("the new generation is staged, and nothing that runs changes",
			g.Does(timerRuns, "test -e "+hostpath.RebootRequired), isAllOld),
		that("after a power cut between two files, all of the new one runs: maxPods, a CA, a layer, files and units",
			g.Reboot, g.Does("test -e /var/cut-at-second"), isAllNew),
		that("the edited file was kept, and `update status` names it alone",
			g.Does(`test "$(`+updater+` status | grep edited)" = "edited on this node, and kept: /etc/site/edited"`)),
		that("going back undoes all of it, and the timer leaves that",
			g.Does(updater+" back", timerRuns), g.Reboot, isAllOld, g.Does(oneLinkEach)),
	)
}
