package qemutests

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/imgctl/imgctl/internal/format/sysext"
	"github.com/imgctl/imgctl/internal/format/tree"
)

func someParts() ownParts {
	p := newOwnParts()
	for _, name := range []string{
		"/etc/systemd/system/own.service", "/usr/lib/systemd/system/each@.service", "/etc/systemd/system/changed.service.d/a.conf",
		"/usr/lib/systemd/system/multi-user.target.d/a.conf", "/etc/systemd/network/a.network", "/etc/containerd/config.toml",
	} {
		p.add(name, "")
	}
	p.add("/etc/modules-load.d/a.conf", "own-module\n")
	return p
}

func TestOnlyOwnUnitsCountAsBroken(t *testing.T) {
	got := someParts().brokenUnits(`own.service loaded failed failed Ours
each@1.service loaded activating auto-restart Ours
each@2.service loaded active running Ours
changed.service bad-setting inactive dead The OS's, with our drop-in
other.service loaded failed failed The OS's
multi-user.target loaded failed failed The OS's
`)
	if want := []string{"own.service", "each@1.service", "changed.service"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// TestVMTheGuestJudgesWhatTheChecksLetPass has real lines of each kind.
func TestOnlyComplaintsOfOwnPartsCount(t *testing.T) {
	for line, counts := range map[string]bool{
		"systemd[1]: /etc/systemd/system/own.service:3: Unknown key 'A' in section [Service], ignoring.":          true,
		"systemd[1]: /etc/systemd/system/own.service:2: Failed to resolve unit specifiers in '1%F': Invalid slot": true,
		"systemd[1]: /usr/lib/systemd/system/os.service:3: Unknown key 'A' in section [Service], ignoring.":       false,
		"systemd[1]: Configuration file /etc/systemd/system/own.service is marked executable. Proceeding.":        false,
		"systemd[1]: local-fs.target: Found dependency on own.service/start":                                      true,
		"systemd[1]: os.service: Found ordering cycle on other.service/start":                                     false,
		"systemd-modules-load[9]: Failed to find module 'own_module'":                                             true,
		"systemd-modules-load[9]: Failed to find module 'other'":                                                  false,
		"systemd-networkd[9]: Failed to load /etc/systemd/network/a.network, ignoring: Permission denied":         true,
		`containerd[9]: level=warning msg="Ignoring unknown key in TOML for plugin" key=a`:                        true,
		`containerd[9]: level=warning msg="failed to load plugin io.containerd.snapshotter.v1.zfs" ignoring`:      false,
	} {
		if got := someParts().complaints(line); (got != nil) != counts {
			t.Errorf("%s: got %q", line, got)
		}
	}
}

// Two layers that take the same library each bring its files of /etc. TestVMStockLayersSideBySide has a real pair.
func TestOnlyGeneratedLinesOfTmpfilesMayGiveWay(t *testing.T) {
	const generated, written = "/usr/lib/tmpfiles.d/imgctl-nfs.conf", "/usr/lib/tmpfiles.d/imgctl-nfs-client.conf"
	files := tree.New()
	p := newOwnParts()
	err := errors.Join(
		files.Put(generated, tree.NewText("")),
		files.Put(written, tree.NewText("")),
		p.addLayers([]sysext.Layer{{ID: "nfs", Tree: files}}),
	)
	if err != nil {
		t.Fatal(err)
	}
	for line, counts := range map[string]bool{
		generated + `:2: Duplicate line for path "/etc/netconfig", ignoring.`: false,
		written + `:2: Duplicate line for path "/var/lib/nfs", ignoring.`:     true,
		generated + `:2: Path 'a' not absolute, ignoring.`:                    true,
	} {
		if got := p.complaints("systemd-tmpfiles[9]: " + line); (got != nil) != counts {
			t.Errorf("%s: got %q", line, got)
		}
	}
}

// The real loader exits with 1 for a version that the C library lacks, as a command does that knows no --version.
func TestACommandThatDiesInTheLoaderDidNotRun(t *testing.T) {
	program, err := os.ReadFile("/bin/false")
	if err != nil || !bytes.Contains(program, []byte("GLIBC_2.")) {
		t.Skip("this host's programs do not use glibc")
	}
	for version, dies := range map[string]bool{"GLIBC_2.": false, "GLIBC_9.": true} {
		name := filepath.Join(t.TempDir(), "false")
		if err := os.WriteFile(name, bytes.ReplaceAll(program, []byte("GLIBC_2."), []byte(version)), 0o755); err != nil {
			t.Fatal(err)
		}
		cmd := exec.CommandContext(t.Context(), name)
		said, _ := cmd.CombinedOutput() // Both exit with 1.
		if status := cmd.ProcessState.ExitCode(); status != 1 || didNotRun(status, string(said)) != dies {
			t.Errorf("%s: status %d, %s", version, status, said)
		}
	}
}
