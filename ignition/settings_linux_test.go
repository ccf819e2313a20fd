package ignition_test

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/imgctl/imgctl/ignition"
	"github.com/imgctl/imgctl/internal/artifact/feed"
	"github.com/imgctl/imgctl/internal/artifact/lock"
	"github.com/imgctl/imgctl/internal/artifact/release"
	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/base/hostpath"
	"github.com/imgctl/imgctl/internal/format/tree"
	"github.com/imgctl/imgctl/internal/testenv"
	"github.com/imgctl/imgctl/layers"
)

const settingsID = "settings-n"

// A generation is a version of a node with settings.
type generation struct {
	// version is that of the settings, and layers has the others' by ID.
	version string
	layers  map[string]string
	// snippet is Butane, without its head.
	snippet string
	masks   []string
}

// withoutRoot stands in for what a user namespace cannot do, and for a service manager. systemctl enables units by itself.
const withoutRoot = `mount() { unsquashfs -quiet -no-progress -force -dest "$6" "$5"; }
	umount() { find "$2" -mindepth 1 -delete; }
	systemctl() { if [[ $* =~ able ]]; then SYSTEMD_OFFLINE=1 command systemctl "$@"; else echo "systemctl $*"; fi; }
`

// offer publishes a generation, and returns its config.
func (n *node) offer(g generation) ignition.Config {
	n.t.Helper()
	description := ignition.Node{Name: "n", URL: n.feed.url, Updates: release.Kured, Keys: n.feed.key.keyring(n.t)}
	description.Settings, description.Together = settingsID, []string{"kube", "preload-n", settingsID}
	versions := maps.Clone(g.layers)
	versions[settingsID] = g.version
	for _, id := range slices.Sorted(maps.Keys(versions)) {
		image := release.File{Path: feed.Dir(id) + "/" + imageName(id, versions[id])}
		description.Layers = append(description.Layers,
			release.Layer{ID: id, Version: versions[id], Arch: arch.Host(), Image: image, Masks: g.masks})
	}
	dir := n.t.TempDir()
	must(n.t, os.WriteFile(filepath.Join(dir, "s.bu"), []byte("variant: flatcar\nversion: 1.1.0\n"+g.snippet), 0o600))
	snippet, err := ignition.Load(dir, "s.bu")
	must(n.t, err)
	config, err := ignition.Render(description)
	must(n.t, err)
	config, err = config.Merge(snippet)
	must(n.t, err)
	files, err := ignition.SettingsOf(description, config, tree.New())
	must(n.t, err)
	layer, err := layers.Generated(settingsID, arch.Host(), lock.Layer{Version: g.version}, files)
	must(n.t, err)
	out, err := os.Create(filepath.Join(dir, "image"))
	must(n.t, err)
	_, _, err = layers.Pack(n.t.Context(), out, layer.Tree, 0)
	must(n.t, errors.Join(err, out.Close()))
	image, err := os.ReadFile(out.Name())
	must(n.t, err)
	n.feed.add(settingsID, g.version, image)
	n.feed.publish(settingsID)
	for id, version := range g.layers {
		n.feed.publish(id, version)
	}
	return config
}

func newNodeWithSettings(t *testing.T, g generation) *node {
	t.Helper()
	n := &node{t: t, root: t.TempDir(), box: testenv.Tools(t, nodePrograms), feed: newFeedServer(t)}
	n.installOS()
	for name, file := range filesOf(t, n.offer(g)).All() {
		n.install(name, file)
	}
	name := imageName(settingsID, g.version)
	n.install(hostpath.ExtensionImage(settingsID, name), tree.NewText(string(n.feed.get(settingsID, name))))
	n.install("/etc/bash-env", tree.NewText(withoutRoot))
	n.run("SYSTEMD_OFFLINE=1 command systemctl preset-all", 0)
	n.boot("", 0)
	return n
}

// boot merges the settings and applies them. before is a line of shell that the script runs first.
func (n *node) boot(before string, status int, said ...string) {
	n.t.Helper()
	n.reboot()
	n.run("rm -rf "+hostpath.Private(settingsID)+"; unsquashfs -quiet -no-progress -force -dest / "+hostpath.ExtensionLink(settingsID), 0)
	n.install("/run/bash-env", tree.NewText(withoutRoot+before))
	n.run("BASH_ENV=/run/bash-env bash "+hostpath.SettingsScript+" apply", status, said...)
}

// hasFiles compares the paths, modes and contents below /etc/app, and the enabled units.
func (n *node) hasFiles(want string) {
	n.t.Helper()
	n.run(`cd /etc/app; echo "<$({ find . -type f -printf '%P %m ' -exec cat {} \; -printf '\n' -o -type l -printf '%P -> %l\n'
		find /etc/systemd/system/multi-user.target.wants -type l -printf '%f\n' 2>/dev/null; } | sort | paste -sd,)>"`, 0, "<"+want+">")
}

const (
	unitText   = `contents: "[Service]\nExecStart=/bin/true\n[Install]\nWantedBy=multi-user.target"`
	oldSnippet = `storage:
  files:
    - {path: /etc/app/changed, contents: {inline: old}}
    - {path: /etc/app/becomes/a file, contents: {inline: old}}
    - {path: /etc/app/turns, contents: {inline: old}}
    - {path: /etc/app/z $(dropped), contents: {inline: old}}
  links: [{path: /etc/app/link, target: old}]
systemd: {units: [{name: old.service, enabled: true, ` + unitText + `}]}`
	oldFiles   = "becomes/a file 644 old,changed 644 old,link -> old,old.service,turns 644 old,z $(dropped) 644 old"
	newSnippet = `storage:
  files:
    - {path: /etc/app/changed, mode: 0600, contents: {inline: new}}
    - {path: /etc/app/becomes, contents: {inline: new}}
    - {path: /etc/app/turns/added, contents: {inline: new}}
  links: [{path: /etc/app/link, target: new}]
systemd: {units: [{name: new.service, enabled: true, ` + unitText + `}]}`
	newFiles = "becomes 644 new,changed 600 new,link -> new,new.service,turns/added 644 new"
)

var (
	oldGeneration = generation{version: "1.2.0", layers: map[string]string{"kube": "1.2.3", "gone": "1.0.0"}, snippet: oldSnippet}
	newGeneration = generation{version: "1.2.0-r2", layers: map[string]string{"kube": "1.2.4", "added": "7.1"}, snippet: newSnippet}
)

// stages fails the test unless the next boot would merge exactly a generation.
func (n *node) stages(g generation) {
	n.t.Helper()
	for _, id := range []string{"kube", "gone", "added"} {
		if got := n.staged(id); got != g.layers[id] {
			n.t.Fatalf("%s has %q staged, want %q", id, got, g.layers[id])
		}
	}
	if got := n.staged(settingsID); got != g.version {
		n.t.Fatalf("the settings %q are staged, want %q", got, g.version)
	}
}

func TestSettingsAndLayersSwitchTogether(t *testing.T) {
	t.Parallel()
	n := newNodeWithSettings(t, oldGeneration)
	n.update("back", 1, "no earlier generation")
	n.offer(newGeneration)
	n.feed.put("added", feed.ManifestName, []byte("<html>"))
	n.update("", 1, "all layers and the settings stay as they are: added")
	n.stages(oldGeneration)

	n.feed.publish("added")
	n.update("", 0, "gone: running 1.0.0, after a reboot nothing", "added: running nothing, after a reboot 7.1")
	n.stages(newGeneration)
	n.asksForReboot(true)
	n.hasFiles(oldFiles)
	n.boot("", 0, "systemctl --no-block stop -- old.service", "daemon-reload")
	n.hasFiles(newFiles)
	n.update("", 0)
	n.asksForReboot(false)

	n.update("back", 0)
	n.update("", 0)
	n.stages(oldGeneration)
	n.boot("", 0)
	n.hasFiles(oldFiles)
	n.update("", 0)
	n.stages(oldGeneration)
	n.has("added", "", "")

	nextMinor := generation{version: "1.3.0-r3", layers: map[string]string{"kube": "1.3.0", "added": "7.1"}, snippet: newSnippet}
	n.feed.publish("kube", "1.3.0")
	n.update("follow kube 1.3", 1, "no release of settings-n could be fetched")
	n.offer(nextMinor)
	n.update("", 0)
	n.stages(oldGeneration)
	n.update("follow kube 1.3", 0)
	n.stages(nextMinor)

	n.offer(generation{version: "1.3.0-r4", layers: nextMinor.layers, masks: []string{"docker-flatcar"}})
	n.update("", 1, "that takes a new machine")
	n.stages(nextMinor)
}

func TestSettingsKeepWhatSomeoneChanged(t *testing.T) {
	t.Parallel()
	n := newNodeWithSettings(t, oldGeneration)
	n.run(`cd /etc/app; printf mine >changed; printf mine >'z $(dropped)'; rm link
		printf default >default; install -D -m 644 default /usr/share/flatcar/etc/app/default`, 0)
	next := newGeneration
	const overDefault = "    - {path: /etc/app/default, overwrite: true, contents: {inline: new}}\n"
	next.snippet = strings.Replace(newSnippet, "  links:", overDefault+"  links:", 1)
	n.offer(next)
	n.update("", 0)
	n.boot("", 0)
	n.hasFiles("becomes 644 new,changed 644 mine,default 644 new,new.service,turns/added 644 new,z $(dropped) 644 mine")
	const kept = "edited on this node, and kept: /etc/app/"
	n.update("status", 0, "1.2.0-r2\n", "7.1\n"+kept+"changed\n"+kept+"link\n"+kept+"z $(dropped)\n")
	n.update("back kube", 0)
	n.boot("", 0)
	n.hasFiles("becomes/a file 644 old,changed 644 mine,default 644 default,old.service,turns 644 old,z $(dropped) 644 mine")
}

// stopAtRename ends a script before its rename of that number.
func stopAtRename(number int) string {
	return fmt.Sprintf(`mv() { echo >>/run/renames; [ "$(wc -l </run/renames)" != %d ] || exit 9; command mv "$@"; }`, number)
}

func TestAGenerationIsWholeWhereverAScriptStops(t *testing.T) {
	t.Parallel()
	n := newNodeWithSettings(t, oldGeneration)
	n.offer(newGeneration)
	for stop := 1; n.staged(settingsID) == oldGeneration.version; stop++ {
		if stop > 20 {
			t.Fatal("nothing is ever staged")
		}
		n.stages(oldGeneration)
		n.reboot()
		n.install("/run/bash-env", tree.NewText(withoutRoot+stopAtRename(stop/2+1)))
		n.run("BASH_ENV=/run/bash-env bash "+hostpath.UpdateScript+" || test $? = 9", 0)
	}
	n.stages(newGeneration)

	n.boot(stopAtRename(4), 9)
	n.update("back", 0)
	n.boot("", 0)
	n.hasFiles(oldFiles)
	next := newGeneration
	next.version = "1.2.0-r3"
	n.offer(next)
	n.update("", 0)
	for range 3 {
		n.boot(stopAtRename(2), 9)
	}
	n.boot("", 0)
	n.hasFiles(newFiles)
}
