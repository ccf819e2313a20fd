package ignition_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/imgctl/imgctl/ignition"
	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/base/hostpath"
	"github.com/imgctl/imgctl/internal/format/tree"
	"github.com/imgctl/imgctl/internal/format/unitfile"
)

const (
	updateService = "/etc/systemd/system/" + hostpath.UpdateUnit + ".service"
	kubeletDropIn = "/etc/systemd/system/kubelet.service.d/20-imgctl.conf"
)

// provisionAsReleased gives a node the updater, its settings and its units as commit 15f0028 wrote them. Only the feed's
// address, the keyring and the architecture stay the test's.
func provisionAsReleased(n *node) {
	stored, err := os.ReadFile("../internal/cli/released/testdata/stored/dist/ignition/worker-x86-64.ign")
	must(n.t, err)
	files := filesOf(n.t, ignition.Config{Ignition: stored})
	adapt := strings.NewReplacer("https://nodes.example.com/fleet", n.feed.url, "x86-64", arch.Host().Systemd())
	for _, name := range []string{hostpath.UpdateScript, hostpath.UpdateScript + ".conf", hostpath.UpdateTransfer("tool"), updateService} {
		text, err := tree.ReadAll(files.Get(name).Content)
		must(n.t, err)
		n.install(name, tree.NewFile(files.Get(name).Perm, tree.Bytes(adapt.Replace(string(text)))))
	}
	if transfer := n.read(hostpath.UpdateTransfer("tool")); !strings.Contains(transfer, "Path="+n.feed.url) {
		n.t.Fatalf("the node would not ask the test's feed:\n%s", transfer)
	}
	// The stored node has no kubelet. This is that commit's drop-in for a node with kubelet.
	n.install(kubeletDropIn, tree.NewText("[Service]\nExecStart=\nExecStart=/etc/imgctl/start-kubelet $KUBELET_EXTRA_ARGS\n"))
	n.install("/etc/imgctl/start-kubelet", tree.NewFile(0o755, tree.Bytes("#!/bin/sh\necho kubelet starts\n")))
}

// commandOf returns the command line that a unit's file starts.
func commandOf(n *node, name string) string {
	settings, err := unitfile.Parse([]byte(n.read(name)))
	must(n.t, err)
	return strings.Join(settings.Words("ExecStart"), " ")
}

// manualSteps returns the two blocks of commands that the manual has for a node of commit 15f0028.
func manualSteps(t *testing.T) (mend, free string) {
	t.Helper()
	page, err := os.ReadFile("../docs/updates.md")
	must(t, err)
	_, section, _ := strings.Cut(string(page), "## Nodes that commit 15f0028 provisioned\n")
	section, _, _ = strings.Cut(section, "\n#")
	blocks := regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(section, -1)
	if len(blocks) != 2 {
		t.Fatalf("the manual's section has %d blocks of commands, want 2", len(blocks))
	}
	return blocks[0][1], blocks[1][1]
}

// asOperator runs the manual's commands on the node itself, as root, where no service manager runs.
const asOperator = `ssh() { shift; bash -c "$*"; }
	sudo() { if [ "$1" = systemctl ]; then echo "$*"; else "$@"; fi; }
	export -f sudo
	NODES=node
	cd /checkout
`

func isMendedByTheManual(n *node) {
	mend, free := manualSteps(n.t)
	must(n.t, os.CopyFS(n.path("/checkout/ignition/update"), os.DirFS("update")))
	provisionAsReleased(n)

	const notExecutable = 126
	n.run(commandOf(n, updateService), notExecutable)
	n.run(commandOf(n, kubeletDropIn), notExecutable)

	n.feed.publish("tool", "1.2.4")
	leaveUnfinishedDownloads(n)
	n.run(asOperator+free, 0)
	n.update("", 0)
	n.has("tool", "1.2.4", "1.2.3 1.2.4")

	n.feed.publish("tool", "1.2.5")
	leaveUnfinishedDownloads(n)
	for range 2 {
		n.run(asOperator+mend, 0, "systemctl daemon-reload")
	}
	n.run(commandOf(n, kubeletDropIn), 0, "kubelet starts")
	n.run(commandOf(n, updateService), 0)
	n.has("tool", "1.2.5", "1.2.3 1.2.5")
}
