package qemutests

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"net/http"
	"strings"

	"github.com/imgctl/imgctl/internal/artifact/feed"
	"github.com/imgctl/imgctl/internal/artifact/sign"
	"github.com/imgctl/imgctl/internal/base/hostpath"
	"github.com/imgctl/imgctl/internal/lab/guest"
	"github.com/imgctl/imgctl/internal/project"
)

// A publisher plays a project that has two keys, and publishes to a directory that the guests' site serves.
type publisher struct {
	ctx      context.Context
	pipeline Pipeline
	// build is that of the scenario's rig.
	build func(context.Context, layering, map[string]string) (builtProject, error)
	// public is the directory.
	public string
	// key signs.
	key, spare sign.Key
	// keyFiles has the public keys, by the names in bothKeys.
	keyFiles map[string]string
}

// bothKeys is a line of a project file.
const bothKeys = "signing: {keys: [key.asc, spare.asc]}\n"

func newKey() (public string, key sign.Key, err error) {
	text, private, err := sign.Generate("throw-away", nil)
	if err != nil {
		return "", key, err
	}
	key, err = sign.ParseKey(private, nil)
	return string(text), key, err
}

func (r *rig) newPublisher(ctx context.Context) (_ *publisher, err error) {
	p := &publisher{ctx: ctx, pipeline: r.pipeline, build: r.build, keyFiles: map[string]string{}}
	if p.keyFiles["key.asc"], p.key, err = newKey(); err != nil {
		return nil, err
	}
	if p.keyFiles["spare.asc"], p.spare, err = newKey(); err != nil {
		return nil, err
	}
	p.public, err = r.scope.Scratch()
	return p, err
}

// files serves what is published, and the configs of a build, which a guest asks for under their paths in dist/.
func (p *publisher) files(booted builtProject) http.Handler {
	return guest.Dirs(p.public, booted.Dist.Dir)
}

// release builds a project that can name the keys.
func (p *publisher) release(with layering, files map[string]string) (builtProject, error) {
	all := maps.Clone(files)
	maps.Copy(all, p.keyFiles)
	return p.build(p.ctx, with, all)
}

// probe builds a node whose only layer is the small layer "probe", in any version. signing is a line of the project file.
func (p *publisher) probe(version, signing string) (builtProject, error) {
	files := probeFiles(version)
	files[project.Name] = signing + "layers: {probe: {path: probe}}\nnodes: {node: {updates: stage}}"
	return p.release(noLayers, files)
}

// probeFiles returns the folder of the layer "probe".
func probeFiles(version string) map[string]string {
	noise := make([]byte, 2<<20)
	_, _ = rand.Read(noise) // Read cannot fail.
	return map[string]string{
		"probe/layer.yaml":                    fmt.Sprintf("version: %q\nsources: [dir: files]", version),
		"probe/files/usr/share/probe/version": version,
		"probe/files/usr/share/probe/noise":   string(noise),
	}
}

func (p *publisher) publish(b builtProject) error {
	_, err := p.pipeline.Publish(p.ctx, b.loaded, p.public, p.key, feed.Stable)
	return err
}

// offers builds and publishes versions of the layer "probe".
func (p *publisher) offers(signing string, versions ...string) guest.Action {
	return func() error {
		for _, version := range versions {
			b, err := p.probe(version, signing)
			if err != nil {
				return err
			}
			if err := p.publish(b); err != nil {
				return err
			}
		}
		return nil
	}
}

// bootProbe publishes version 1.31.2 of the layer "probe", and starts a node that has that version.
// between, unless nil, stands between the published files and the guest.
func bootProbe(r *rig, p *publisher, between func(http.Handler) http.Handler) (*guest.Guest, error) {
	b, err := p.probe("1.31.2", bothKeys)
	if err != nil {
		return nil, err
	}
	files := p.files(b)
	if between != nil {
		files = between(files)
	}
	site, err := r.openSite(p.ctx, guest.Content{Files: files})
	if err != nil {
		return nil, err
	}
	if err := p.publish(b); err != nil {
		return nil, err
	}
	return r.boot(site, b, "node", Launch{}, guest.Spec{})
}

// Lines of script.
const (
	// trustsSite adds guest.SiteCA to the bundle that sysupdate reads. The bundle is a link into /usr until then.
	trustsSite = "update-ca-certificates"
	// updater goes through bash, because Flatcar mounts /etc with noexec.
	updater = "bash " + hostpath.UpdateScript
	// timerRuns does what the update timer does, and shows the journal if the update fails.
	timerRuns = "systemctl start " + hostpath.UpdateUnit + ".service ||" +
		" { journalctl --unit=" + hostpath.UpdateUnit + " --lines=20 --output=cat; false; }"
	// oneLinkEach passes if every extension's link leads to a file, and nothing else is beside the links.
	oneLinkEach   = `for link in ` + hostpath.ExtensionLinks + `/*; do [[ $link == *.raw ]]; test -L "$link"; test -e "$link"; done`
	noRebootAsked = "test ! -e " + hostpath.RebootRequired
)

// runs is a line of script that passes if a version of a layer is merged.
func runs(id, version string) string {
	return fmt.Sprintf("grep -x SYSEXT_VERSION_ID=%s %s; %s", version, hostpath.ExtensionRelease(id), oneLinkEach)
}

// staged is a line of script that passes if a version of a layer will be merged at the next boot.
func staged(id, version string) string {
	return fmt.Sprintf(`[[ $(readlink -e %s) =~ ^%s-v%s-(x86-64|arm64).raw$ ]]`,
		hostpath.ExtensionLink(id), hostpath.ExtensionImage(id, id), version)
}

// kept is a line of script that passes if exactly these versions of the layer "probe" are on the disk, and no
// unfinished download.
func kept(versions ...string) string {
	return fmt.Sprintf(`kept=$(ls -A %s | sed -E 's/^probe-v(.*)-(x86-64|arm64).raw$/\1/' | sort -V | xargs)
		echo "$kept"; test "$kept" = %q`, hostpath.ExtensionImage("probe", ""), strings.Join(versions, " "))
}
