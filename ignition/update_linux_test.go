package ignition_test

import (
	"testing"

	"github.com/imgctl/imgctl/internal/artifact/feed"
	"github.com/imgctl/imgctl/internal/artifact/release"
	"github.com/imgctl/imgctl/internal/base/hostpath"
	"github.com/imgctl/imgctl/internal/format/tree"
	"github.com/imgctl/imgctl/internal/source/toolbox"
	"github.com/imgctl/imgctl/internal/testenv"
)

func TestUpdateScript(t *testing.T) {
	t.Parallel()
	testUpdateScript(t, testenv.Tools(t, nodePrograms))
}

// testUpdateScript runs the script against the systemd-sysupdate of a toolbox.
func testUpdateScript(t *testing.T, box toolbox.Box) {
	t.Helper()
	for name, scenario := range map[string]func(*node){
		"stages and prunes":       stagesAndPrunes,
		"orders as systemd does":  ordersAsSystemdDoes,
		"goes back":               goesBack,
		"follows a series":        followsASeries,
		"refuses bad signatures":  refusesBadSignatures,
		"trusts no vendor's key":  trustsNoVendorsKey,
		"survives a cut":          survivesACut,
		"survives a changed byte": survivesAChangedByte,
		"survives a kill":         survivesAKill,
		"survives a killed move":  survivesAKilledFollow,
		"clears what 260 leaves":  clearsLeftovers,
		"follows its channel":     followsItsChannel,
		"follows any series":      followsAnySeries,
		"hears a recall":          hearsARecall,
		"refuses a forged ledger": refusesAForgedLedger,
		"refuses bad arguments":   refusesBadArguments,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			scenario(newNode(t, box, release.Kured, "tool"))
		})
	}
	t.Run("one feed fails", func(t *testing.T) {
		t.Parallel()
		goesOnAfterAFailure(newNode(t, box, release.StageLayers, "first", "tool"))
	})
	t.Run("holds what failed", func(t *testing.T) {
		t.Parallel()
		holdsWhatFailed(newNode(t, box, release.StageLayers, "first", "tool", "other"))
	})
	t.Run("the manual mends an old node", func(t *testing.T) {
		t.Parallel()
		isMendedByTheManual(newNode(t, box, release.StageLayers, "tool"))
	})
}

func stagesAndPrunes(n *node) {
	n.update("", 0, "tool: running 1.2.3, after a reboot 1.2.3")
	n.asksForReboot(false)

	n.feed.publish("tool", "1.2.4", "1.2.9", "1.3.0", "1.20.0")
	n.update("", 0)
	n.has("tool", "1.2.9", "1.2.3 1.2.9")
	n.update("status", 0, "tool: running 1.2.3, after a reboot 1.2.9")
	n.asksForReboot(true)

	// A version that was staged and never ran makes way.
	n.feed.publish("tool", "1.2.10")
	n.update("", 0)
	n.has("tool", "1.2.10", "1.2.3 1.2.10")

	n.reboot()
	n.feed.publish("tool", "1.2.10-1")
	n.update("", 0)
	n.has("tool", "1.2.10-1", "1.2.3 1.2.10 1.2.10-1")

	n.reboot()
	n.update("", 0)
	n.has("tool", "1.2.10-1", "1.2.10 1.2.10-1")
	n.asksForReboot(false)
}

// sort -V would take the revision for the newer one.
func ordersAsSystemdDoes(n *node) {
	for _, version := range []string{"1.2.3-r2", "1.2.3a"} {
		n.feed.publish("tool", version)
		n.update("", 0, "after a reboot "+version+"\n")
		n.reboot()
	}
	n.update("back tool", 0, "after a reboot 1.2.3-r2\n")
}

func goesBack(n *node) {
	n.update("back tool", 1, "no earlier version")

	n.feed.publish("tool", "1.2.4")
	n.update("", 0)
	n.update("back tool", 0)
	n.update("", 0)
	n.has("tool", "1.2.3", "1.2.3 1.2.4")

	n.feed.publish("tool", "1.2.5")
	n.update("", 0)
	n.reboot()
	n.update("back tool", 0, "running 1.2.5, after a reboot 1.2.3")
	n.asksForReboot(true)
	n.reboot()
	n.update("", 0)
	n.has("tool", "1.2.3", "1.2.3 1.2.5")
}

func followsASeries(n *node) {
	// The version to go back to is one that sysupdate installed, and that matches no pattern after the move.
	n.feed.publish("tool", "1.2.4", "1.3.0", "1.3.1")
	n.update("follow tool 1.4", 1, "nothing has changed")
	n.update("", 0)
	n.reboot()
	n.update("follow tool v1.3", 0)
	n.has("tool", "1.3.1", "1.2.3 1.2.4 1.3.1")

	n.reboot()
	n.feed.publish("tool", "1.2.5", "1.3.2")
	n.update("", 0)
	n.has("tool", "1.3.2", "1.2.4 1.3.1 1.3.2")

	// Going back to the series before also stays in that series.
	n.update("back tool", 0)
	n.update("back tool", 0, "after a reboot 1.2.4")
	n.reboot()
	n.feed.publish("tool", "1.3.3")
	n.update("", 0)
	n.has("tool", "1.2.5", "1.2.4 1.2.5")
}

// refusesThenTakes has the script fail on 1.2.4 and leave nothing of it, and take that version once mend has run.
func refusesThenTakes(n *node, said string, mend func()) {
	n.update("", 1, said, "could not be updated, and stay as they are: tool")
	n.has("tool", "1.2.3", "1.2.3")
	n.asksForReboot(false)
	mend()
	n.update("", 0)
	n.has("tool", "1.2.4", "1.2.3 1.2.4")
}

func refusesBadSignatures(n *node) {
	stale := n.feed.key.sign(n.t, n.feed.manifests["tool"].Encode())
	n.feed.publish("tool", "1.2.4")
	n.feed.put("tool", feed.SignatureName, stale)
	n.update("", 1, "BAD signature")
	n.feed.put("tool", feed.SignatureName, newGPGKey(n.t).sign(n.t, n.feed.manifests["tool"].Encode()))
	refusesThenTakes(n, "No public key", func() { n.feed.publish("tool") })
}

// From 262 on, systemd adds the keys in /usr to those in /etc, unless it is given a keyring.
func trustsNoVendorsKey(n *node) {
	vendor := newGPGKey(n.t)
	for _, name := range []string{"import-pubring.gpg", "import-pubring.pgp"} {
		n.install("/usr/lib/systemd/"+name, tree.NewText(string(vendor.keyring(n.t).Binary())))
	}
	n.feed.publish("tool", "1.2.4")
	n.feed.put("tool", feed.SignatureName, vendor.sign(n.t, n.feed.manifests["tool"].Encode()))
	refusesThenTakes(n, "No public key", func() { n.feed.publish("tool") })
}

func survivesACut(n *node) {
	n.feed.publish("tool", "1.2.4")
	n.feed.sendImagesWith(sendHalf)
	refusesThenTakes(n, "Transfer failed", func() { n.feed.sendImagesWith(nil) })
}

func survivesAChangedByte(n *node) {
	n.feed.publish("tool", "1.2.4")
	name := imageName("tool", "1.2.4")
	n.feed.put("tool", name, append([]byte("T"), imageOf(name)[1:]...))
	refusesThenTakes(n, "Checksum of", func() { n.feed.publish("tool", "1.2.4") })
}

func survivesAKill(n *node) {
	n.feed.publish("tool", "1.2.4")
	n.killDuringDownload("tool", "")
	n.reboot()
	n.update("", 0, "running 1.2.3, after a reboot 1.2.4")
	n.has("tool", "1.2.4", "1.2.3 1.2.4")
}

// An operator who stops a move to another series must not find that the timer has made it.
func survivesAKilledFollow(n *node) {
	n.feed.publish("tool", "1.2.4", "1.3.0")
	n.killDuringDownload("tool", "follow tool 1.3")
	n.update("", 0)
	n.has("tool", "1.2.4", "1.2.3 1.2.4")
	n.update("follow tool 1.3", 0)
	n.has("tool", "1.3.0", "1.2.3 1.3.0")
}

// leaveUnfinishedDownloads writes what sysupdate leaves from 260 on, when it ends during a download and just after one.
// The names are those of transfer_compute_temporary_paths in systemd's sysupdate-transfer.c.
func leaveUnfinishedDownloads(n *node) {
	for prefix, version := range map[string]string{".sysupdate.partial.": "1.2.4", ".sysupdate.pending.": "1.2.5"} {
		n.install(hostpath.ExtensionImage("tool", prefix+imageName("tool", version)), tree.NewText("unfinished"))
	}
}

func clearsLeftovers(n *node) {
	n.feed.publish("tool", "1.2.4")
	leaveUnfinishedDownloads(n)
	n.update("", 0)
	n.has("tool", "1.2.4", "1.2.3 1.2.4")
}

func refusesBadArguments(n *node) {
	for _, arguments := range []string{"help", "back", "status tool", "follow tool", "exec tool"} {
		n.update(arguments, 2, "usage:")
	}
	n.update("back other", 1, "there is no layer other; this node has: tool")
	n.update("follow tool 1.2.3", 1, "not a series")
	n.has("tool", "1.2.3", "1.2.3")
}

func goesOnAfterAFailure(n *node) {
	n.feed.put("first", feed.ManifestName, []byte("<html>"))
	n.feed.publish("tool", "1.2.4")
	n.update("", 1, "stay as they are: first\n")
	n.has("first", "1.2.3", "1.2.3")
	n.has("tool", "1.2.4", "1.2.3 1.2.4")
	n.asksForReboot(false)
}
