package ignition_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/imgctl/imgctl/internal/source/toolbox"
	"github.com/imgctl/imgctl/internal/testenv"
)

// installer runs the functions of the install script on files, with the real wipefs, dd and cmp.
type installer struct {
	t   *testing.T
	dir string
	// preamble loads the script. Only what a file cannot do is replaced.
	preamble string
}

func newInstaller(t *testing.T) installer {
	t.Helper()
	script, err := os.ReadFile("install.sh")
	must(t, err)
	box := testenv.Tools(t, toolbox.Group{Name: "signatures", Packages: []string{"util-linux", "cryptsetup-bin"}})
	in := installer{t: t, dir: t.TempDir(), preamble: fmt.Sprintf(`PATH=$PATH:%s; . ./install.sh
		blockdev() { :; }
		blkdiscard() { fallocate --punch-hole --offset "$5" --length "$7" "$8"; }
	`, box.Path("/usr/sbin"))}
	must(t, os.WriteFile(filepath.Join(in.dir, "install.sh"), script, 0o644))
	in.run(`truncate -s 8M image; sgdisk --new=1:4096:+4M image; yes | dd of=image bs=1M seek=3 count=2 iflag=fullblock conv=notrunc || :`)
	return in
}

// run returns what some lines print, and how they end.
func (in installer) run(lines string) string {
	in.t.Helper()
	return testenv.Shell(in.t, in.dir, "%s\nset +e; (set -e; %s) 2>&1; echo \"exit $?\"", in.preamble, lines)
}

const emptyDisk = "rm -f disk; truncate -s 32M disk; "

func TestAnInstallRefusesEverySignature(t *testing.T) {
	t.Parallel()
	in := newInstaller(t)
	testenv.Contains(t, in.run(emptyDisk+"check_free disk ''"), "exit 0")
	for signature, format := range map[string]string{
		"ext4":           "mke2fs -q -t ext4 disk",
		"swap":           "mkswap disk",
		"gpt":            "sgdisk --new=1 disk",
		"crypto_LUKS":    "echo key | cryptsetup luksFormat -q --type luks1 --pbkdf-force-iterations 1000 --disable-locks disk",
		"ceph_bluestore": "echo bluestore block device | dd of=disk conv=notrunc",
	} {
		testenv.Contains(t, in.run(emptyDisk+format+"; check_free disk ''"), "has data on it", signature, "wipe: true", "exit 1")
		testenv.Contains(t, in.run("check_free disk 1"), "exit 0")
	}
	// What was put on a disk after an install had begun is someone's data too.
	testenv.Contains(t, in.run(emptyDisk+"mkswap disk; mark begun | dd of=disk conv=notrunc; check_free disk ''"), "swap", "exit 1")
	testenv.Lacks(t, in.run("check_free missing ''"), "exit 0")
}

func TestAnInstallNeedsALastingNameAmongSeveralDisks(t *testing.T) {
	t.Parallel()
	in := newInstaller(t)
	testenv.Contains(t, in.run(emptyDisk+"check_choice /dev/sda disk; check_choice /dev/disk/by-path/a disk disk"), "exit 0")
	testenv.Contains(t, in.run("check_choice /dev/sda disk disk"), "may be any of them", "exit 1")
}

func TestAnInstallThatIsCutOffStartsAgain(t *testing.T) {
	t.Parallel()
	in := newInstaller(t)
	const install = `check_choice /dev/sda disk; check_free disk ''; write_image image disk`
	// Bytes that are no signature must not shine through the image's holes.
	const usedDisk = emptyDisk + "tr '\\0' x </dev/zero | dd of=disk bs=1M count=8 iflag=fullblock conv=notrunc || :; "
	for _, after := range []string{"of=disk bs=512 conv", "skip=1 seek=1 conv", "count=2047"} {
		cut := `dd() { command dd "$@"; [[ $* != *"` + after + `"* ]] || exit 9; }; `
		testenv.Contains(t, in.run(usedDisk+cut+install), "exit 9")
		testenv.Contains(t, in.run(install+"; cmp -n 8M image disk"), "exit 0")
	}
	testenv.Contains(t, in.run("check_choice /dev/disk/by-id/other image.none disk"), "has a finished install", "exit 1")
	testenv.Contains(t, in.run("wipefs --all --force disk; "+install), "exit 0")
}

func TestAnInstallIsFinishedOnlyOnceItIsVerified(t *testing.T) {
	t.Parallel()
	in := newInstaller(t)
	const failingDisk = "blockdev() { echo flaw | dd of=disk bs=1M seek=4 conv=notrunc; }; "
	testenv.Contains(t, in.run(emptyDisk+failingDisk+"write_image image disk"), "does not give back", "exit 1")
	testenv.Contains(t, in.run("check_choice /dev/sda disk; check_free disk ''"), "exit 0")
}
