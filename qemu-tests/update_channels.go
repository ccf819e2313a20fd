package qemutests

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net/http"
	"os"
	"sync/atomic"

	"github.com/imgctl/imgctl/internal/artifact/feed"
	"github.com/imgctl/imgctl/internal/artifact/sign"
	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/base/hostpath"
	"github.com/imgctl/imgctl/internal/lab/guest"
	"github.com/imgctl/imgctl/internal/project"
)

const canary feed.Channel = "canary"

// firstUpdater is the updater of commit 15f0028, which the nodes that it provisioned keep for good.
//
//go:embed first-release/update
var firstUpdater string

// firstReleaseSnippet has what that commit gave a node for its updates. It takes the address and the architecture.
const firstReleaseSnippet = `variant: flatcar
version: 1.1.0
storage:
  files:
    - {path: /etc/imgctl/update, mode: 0755, contents: {local: update}}
    - {path: /etc/imgctl/update.conf, contents: {inline: "LAYERS='probe'\nARCH=%[2]s\nMODE=stage\n"}}
    - {path: /etc/systemd/import-pubring.gpg, contents: {local: keyring}}
    - path: /etc/sysupdate.probe.d/probe.conf
      contents:
        inline: |
          [Transfer]
          Verify=true

          [Source]
          Type=url-file
          Path=%[1]s/layers/probe/
          MatchPattern=probe-v1.0.@v-%%a.raw

          [Target]
          Type=regular-file
          Path=/opt/extensions/probe
          InstancesMax=1000
          CurrentSymlink=/etc/extensions/probe.raw
`

// A rollout publishes versions of the layer "probe" to channels, and can serve an earlier state of its site again.
type rollout struct {
	*publisher
	Rollout
	releases map[string]digest.SHA256
	// replayed, if set, is the directory that is served in place of the site.
	replayed atomic.Pointer[string]
}

func (r *rollout) offer(version string, to feed.Channel) guest.Action {
	return func() error {
		b, err := r.probe(version, bothKeys)
		if err == nil {
			r.releases[version], err = r.pipeline.Publish(r.ctx, b.loaded, r.public, r.key, to)
		}
		return err
	}
}

func (r *rollout) promote(version string) guest.Action {
	return func() error {
		_, err := r.Promote(r.ctx, r.releases[version].String(), feed.Stable, nil)
		return err
	}
}

func (r *rollout) withdraw(version string) guest.Action {
	return func() error {
		_, err := r.Withdraw(r.ctx, r.releases[version].String())
		return err
	}
}

func (r *rollout) copyTo(dir string) guest.Action {
	return func() error { return os.CopyFS(dir, os.DirFS(r.public)) }
}

func (r *rollout) replay(dir *string) guest.Action {
	return func() error {
		r.replayed.Store(dir)
		return nil
	}
}

func (r *rollout) serve(booted builtProject) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		files := r.files(booted)
		if dir := r.replayed.Load(); dir != nil {
			files = guest.Dirs(*dir)
		}
		files.ServeHTTP(w, request)
	})
}

// newRollout publishes version 1.0.0, with the nodes "node" and "old". The second has the updater of the first release.
func (r *rig) newRollout(ctx context.Context) (*rollout, builtProject, error) {
	p, err := r.newPublisher(ctx)
	if err != nil {
		return nil, builtProject{}, err
	}
	keys, err := sign.ParseKeyring([]byte(p.keyFiles["key.asc"]))
	if err != nil {
		return nil, builtProject{}, err
	}
	files := probeFiles("1.0.0")
	files[project.Name] = bothKeys + "layers: {probe: {path: probe}}\nnodes: {node: {updates: kured}, old: {butane: [old.bu]}}"
	files["old.bu"] = fmt.Sprintf(firstReleaseSnippet, r.built.Dist.Release.URL, r.node.Arch.Systemd())
	files["update"] = firstUpdater
	files["keyring"] = string(keys.Binary())
	b, err := p.release(noLayers, files)
	if err != nil {
		return nil, b, err
	}
	commands, err := r.pipeline.Rollout(b.loaded, p.public, p.key)
	if err != nil {
		return nil, b, err
	}
	return &rollout{publisher: p, Rollout: commands, releases: map[string]digest.SHA256{}}, b, p.publish(b)
}

// updateChannels has a canary, a stable node and a node of the first release follow one site.
func updateChannels(ctx context.Context, r *rig) error {
	releases, first, err := r.newRollout(ctx)
	if err != nil {
		return err
	}
	site, err := r.openSite(ctx, guest.Content{Files: releases.serve(first)})
	if err != nil {
		return err
	}
	earlier, err := r.scope.Scratch()
	if err != nil {
		return err
	}
	early, earlyErr := r.boot(site, first, "node", Launch{Channel: canary}, guest.Spec{Name: "canary", Light: true})
	stable, stableErr := r.boot(site, first, "node", Launch{}, guest.Spec{Name: "stable", Light: true})
	old, oldErr := r.boot(site, first, "old", Launch{}, guest.Spec{Name: "old", Light: true})
	if err := errors.Join(earlyErr, stableErr, oldErr); err != nil {
		return err
	}

	takes := func(g *guest.Guest, version string) guest.Action { return g.Does(updater, staged("probe", version)) }
	const timerFails = "if systemctl start " + hostpath.UpdateUnit + ".service; then false; fi"
	return r.checks.see(
		that("three nodes boot", guest.OnEach([]*guest.Guest{early, stable, old}, func(g *guest.Guest) guest.Action {
			return guest.InOrder(g.Login, g.Does(trustsSite))
		})),
		that("the canary takes a release of its channel, and the others do not",
			releases.offer("1.0.1", canary),
			early.Does(timerRuns, staged("probe", "1.0.1")), takes(stable, "1.0.0"), takes(old, "1.0.0")),
		that("after its promotion the others take it, the node of the first release too",
			releases.promote("1.0.1"), takes(stable, "1.0.1"), takes(old, "1.0.1")),
		that("the canary runs the next release, which the stable node has staged",
			releases.offer("1.0.2", canary), takes(early, "1.0.2"), early.Reboot, early.Does(runs("probe", "1.0.2"), noRebootAsked),
			releases.copyTo(earlier+"/before"),
			releases.promote("1.0.2"), takes(stable, "1.0.2"),
			releases.copyTo(earlier+"/promoted")),
		that("a recall makes the stable node drop what it has staged",
			releases.withdraw("1.0.2"), takes(stable, "1.0.1"), stable.Does(kept("1.0.0", "1.0.1"))),
		that("it makes the canary stage the newest remaining version, ask for a reboot, and run that",
			early.Does(timerRuns, staged("probe", "1.0.1"), "test -e "+hostpath.RebootRequired,
				updater+` status --json | grep -F '"running": "1.0.2", "staged": "1.0.1"'`),
			early.Reboot, early.Does(runs("probe", "1.0.1"))),
		that("the site's files from before the recall, served again, do not bring that version back",
			releases.replay(new(earlier+"/promoted")),
			early.Does(timerFails, staged("probe", "1.0.1")), stable.Does(timerFails, staged("probe", "1.0.1"))),
		that("all three take the mended version",
			releases.replay(nil), releases.offer("1.0.3", feed.Stable), takes(early, "1.0.3"), takes(stable, "1.0.3"), takes(old, "1.0.3")),
		that("files from before that version, served again, downgrade nobody",
			releases.replay(new(earlier+"/before")),
			early.Does(timerFails, staged("probe", "1.0.3")), stable.Does(timerFails, staged("probe", "1.0.3")), takes(old, "1.0.3")),
		that("an operator moves the stable node to the canary channel",
			releases.replay(nil), releases.offer("1.0.4", canary), stable.Does(updater+" channel canary", staged("probe", "1.0.4"))),
	)
}
