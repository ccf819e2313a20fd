package ignition_test

import (
	"encoding/json"
	"errors"
	"os"
	"strings"

	"github.com/google/go-cmp/cmp"

	"github.com/imgctl/imgctl/internal/artifact/feed"
	"github.com/imgctl/imgctl/internal/artifact/ledger"
	"github.com/imgctl/imgctl/internal/artifact/release"
	"github.com/imgctl/imgctl/internal/artifact/sign"
	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/base/hostpath"
	"github.com/imgctl/imgctl/internal/format/tree"
)

// site keeps the ledger of a node's feed server, with one release for each version of the layer "tool".
type site struct {
	*node
	ledger ledger.Ledger
	file   ledger.File
}

func newSite(n *node) *site {
	s := &site{node: n}
	s.offer(feed.Stable, firstVersion)
	return s
}

func (s *site) offer(to feed.Channel, versions ...string) {
	for _, version := range versions {
		name := imageName("tool", version)
		image := release.File{Path: feed.Dir("tool") + "/" + name, SHA256: digest.Of(imageOf(name))}
		layer := release.Layer{ID: "tool", Version: version, Arch: arch.Host(), Image: image}
		must(s.t, s.ledger.Add(digest.Of([]byte(version)), release.Release{Layers: []release.Layer{layer}}, to))
		s.feed.put("tool", name, imageOf(name))
	}
	s.write()
}

func (s *site) withdraw(version string) {
	s.ledger.Withdraw(digest.Of([]byte(version)))
	s.write()
}

// write serves the ledger and the manifest that goes with it, both signed by gpg.
func (s *site) write() {
	_, private, err := sign.Generate("replaced by gpg's", nil)
	must(s.t, err)
	key, err := sign.ParseKey(private, nil)
	must(s.t, err)
	s.file, err = s.file.Next(s.ledger, key, true)
	must(s.t, err)
	s.file.Signature = s.feed.key.sign(s.t, s.file.Text)
	s.serve(s.file)
	var stable []string
	for _, o := range s.ledger.Offers() {
		if o.Reaches(feed.Stable) {
			stable = append(stable, o.Version)
		}
	}
	s.feed.manifests["tool"] = feed.Manifest{}
	s.feed.publish("tool", stable...)
}

func (s *site) serve(f ledger.File) {
	s.feed.mu.Lock()
	defer s.feed.mu.Unlock()
	s.feed.files[ledger.Name] = f.Encode()
}

func followsItsChannel(n *node) {
	s := newSite(n)
	s.offer("canary", "1.2.9", "1.2.10", "1.3.0")
	s.offer("canary-2", "1.2.11")
	n.update("", 0)
	n.has("tool", "1.2.3", "1.2.3")
	n.update("channel canary", 0, "channel: canary")
	n.has("tool", "1.2.10", "1.2.3 1.2.10")
	n.update("channel stable", 0)
	n.has("tool", "1.2.3", "1.2.3")
	n.update("channel canery", 0, "no channel canery")
	n.update("channel 'a;b'", 1, "not a channel")

	n.update("channel canary", 0)
	n.reboot()
	n.update("channel stable", 0)
	n.has("tool", "1.2.10", "1.2.3 1.2.10")
	n.update("channel canary", 0)
	s.offer(feed.Stable, "1.2.12")
	n.update("", 0)
	n.has("tool", "1.2.12", "1.2.3 1.2.10 1.2.12")

	s.offer("canary", "1.2.13")
	n.feed.put("tool", imageName("tool", "1.2.13"), []byte("other bytes"))
	n.update("", 1, "could not be updated")
	n.has("tool", "1.2.12", "1.2.3 1.2.10 1.2.12")
}

func hearsARecall(n *node) {
	s := newSite(n)
	s.offer(feed.Stable, "1.2.4")
	n.update("", 0)
	s.withdraw("1.2.4")
	n.feed.put("tool", feed.SignatureName, nil)
	n.update("", 1, "dropping")
	n.has("tool", "1.2.3", "1.2.3")

	s.offer(feed.Stable, "1.2.5", "1.2.6")
	n.update("", 0)
	n.reboot()
	before := s.file
	s.withdraw("1.2.6")
	n.update("", 0)
	n.has("tool", "1.2.5", "1.2.5 1.2.6")
	n.asksForReboot(true)
	n.reboot()

	s.serve(before)
	n.feed.publish("tool", "1.2.6")
	n.update("", 1, "has seen")
	n.has("tool", "1.2.5", "1.2.5")

	s.withdraw("1.2.3")
	s.withdraw("1.2.5")
	n.update("", 0, "1.2.5 was withdrawn, and stays")
	n.has("tool", "1.2.5", "1.2.5")
	n.asksForReboot(false)
	s.offer(feed.Stable, "1.2.5-r2")
	n.update("", 0)
	n.has("tool", "1.2.5-r2", "1.2.5 1.2.5-r2")
}

func refusesAForgedLedger(n *node) {
	s := newSite(n)
	s.offer(feed.Stable, "1.2.4")
	n.update("", 0)
	text := append([]byte(strings.Replace(string(s.file.Text), "\n", "0\n", 1)), "withdrawn tool "+arch.Host().Systemd()+" 1.2.4\n"...)
	manifest := n.feed.get("tool", feed.ManifestName)
	for _, forged := range []ledger.File{
		{Text: text, Signature: s.file.Signature},
		{Text: text, Signature: newGPGKey(n.t).sign(n.t, text)},
		{Text: text},
		{Text: manifest, Signature: n.feed.get("tool", feed.SignatureName)},
	} {
		s.serve(forged)
		n.update("", 1, "not signed")
		n.has("tool", "1.2.4", "1.2.3 1.2.4")
	}
}

// holdsWhatFailed starts from the files that going back leaves. A guest shows how they come about.
func holdsWhatFailed(n *node) {
	n.install(hostpath.ExtensionImages+"/.rejected", tree.NewText("first=1.2.4 tool=1.2.4\n"))
	n.install(hostpath.ExtensionImages+"/.failure", tree.NewText("time now\nreason a\\x2db \"c\" was not up\noutcome rejected\n"))
	for _, id := range []string{"first", "tool", "other"} {
		n.feed.publish(id, "1.2.4")
	}
	n.update("", 0, "not taking first=1.2.4 tool=1.2.4 again")
	n.has("tool", "1.2.3", "1.2.3 1.2.4")
	n.has("other", "1.2.4", "1.2.3 1.2.4")
	n.feed.publish("first", "1.2.5")
	n.update("", 0)
	n.has("tool", "1.2.4", "1.2.3 1.2.4")

	n.update("status --json >/tmp/status", 0)
	type layer struct{ Name, Running, Staged, Series string }
	type status struct {
		Channel      string
		Layers       []layer
		RebootNeeded bool
		LastFailure  struct{ Reason, Outcome string }
	}
	var got status
	text, err := os.ReadFile(n.path("/tmp/status"))
	must(n.t, errors.Join(err, json.Unmarshal(text, &got)))
	want := status{Channel: "stable", RebootNeeded: true, Layers: []layer{
		{"first", "1.2.3", "1.2.5", "1.2"}, {"tool", "1.2.3", "1.2.4", "1.2"}, {"other", "1.2.3", "1.2.4", "1.2"},
	}}
	want.LastFailure.Reason = `a\x2db "c" was not up`
	want.LastFailure.Outcome = "rejected"
	if diff := cmp.Diff(want, got); diff != "" {
		n.t.Error(diff)
	}
}

func followsAnySeries(n *node) {
	n.feed.publish("tool", "2026.12.1")
	n.update("follow tool any", 0)
	n.reboot()
	n.feed.publish("tool", "2027.1.1")
	n.update("", 0)
	n.update("back tool", 0)
	n.feed.publish("tool", "2027.2.1")
	n.update("", 0)
	n.has("tool", "2027.2.1", "1.2.3 2026.12.1 2027.2.1")
}
