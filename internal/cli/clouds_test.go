package cli_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/coreos/ignition/v2/config/v3_4"
	"github.com/coreos/ignition/v2/config/v3_4/types"
	"github.com/google/go-cmp/cmp"

	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/testenv"
)

// parseASCII returns what Ignition makes of user-data, which must be all ASCII.
func parseASCII(t *testing.T, userData string) types.Config {
	t.Helper()
	if i := strings.IndexFunc(userData, func(r rune) bool { return r >= utf8.RuneSelf }); i >= 0 {
		t.Errorf("the user-data has more than ASCII: %.20s", userData[i:])
	}
	config, _, err := v3_4.Parse([]byte(userData))
	must(t, err)
	return config
}

func TestUserDataIsASCII(t *testing.T) {
	t.Parallel()
	// Latin-1 has the first of these characters, UTF-16 needs two units for the last, and a backslash comes before one.
	const text = `é — \é 🚀`
	p, _ := newProject(t)
	p.Write("imgctl.yaml", projectFile+"    butane: [more.bu]\n")
	writeUser := func(file, name, gecos string) {
		p.Write(file, fmt.Sprintf("variant: flatcar\nversion: 1.1.0\npasswd: {users: [{name: %s, gecos: '%s'}]}", name, gecos))
	}
	writeUser("more.bu", "built", text)
	writeUser("launch.bu", "launched", text)
	p.Run("build", 0)

	stored := p.Read("dist/ignition/worker-x86-64.ign")
	testenv.Contains(t, stored, "🚀")
	want, _, err := v3_4.Parse([]byte(stored))
	must(t, err)
	if diff := cmp.Diff(want, parseASCII(t, p.Run("ignition worker", 0).Stdout)); diff != "" {
		t.Errorf("the user-data is not the stored config (-want +got):\n%s", diff)
	}
	for _, flags := range []string{"--platform azure", "--platform azure --baked", "--merge launch.bu", "--merge launch.bu --baked"} {
		users := parseASCII(t, p.Run("ignition worker "+flags, 0).Stdout).Passwd.Users
		if got := *users[len(users)-1].Gecos; got != text {
			t.Errorf("%s: got %q, want %q", flags, got, text)
		}
	}
	testenv.Contains(t, p.Run("ignition worker --butane", 0).Stdout, "é")

	// A limit is on the bytes that are printed. These fit into AWS's only before they are escaped.
	writeUser("more.bu", "built", strings.Repeat("é", 4000))
	p.Run("build", 0)
	p.Run("ignition worker --platform aws --baked", 2, "aws takes 16384")
	pointer := parseASCII(t, p.Run("ignition worker --platform aws --merge launch.bu", 0, "publish the build").Stdout)
	hash := "sha256-" + digest.Of([]byte(p.Read("dist/ignition/worker-x86-64.ign"))).String()
	if got := *pointer.Ignition.Config.Merge[0].Verification.Hash; got != hash {
		t.Errorf("the pointer has the hash %s, want that of the stored config, %s", got, hash)
	}
	if got := *pointer.Passwd.Users[0].Gecos; got != text {
		t.Errorf("in the pointer: got %q, want %q", got, text)
	}
}

func TestGCEHasNoDiskForARM(t *testing.T) {
	t.Parallel()
	const refusal = "Flatcar has no gce disk for arm64"
	p, server := imageProject(t)
	p.Write("imgctl.yaml", projectFile+"    platforms: [qemu, gce]\narch: arm64\n")
	testenv.Lacks(t, p.Run("build", 2, "imgctl.yaml:9", refusal).Stderr, "lock --update")

	// Beside amd64, the project stays valid, and only the one disk is left out.
	withBases(t, server, 330, "gce")
	amd64 := filepath.Join(server.Path("stable", stable, "file"), "../..")
	must(t, os.Symlink(amd64, filepath.Join(amd64, "../arm64-usr")))
	p.Write("imgctl.yaml", projectFile+"    platforms: [gce]\narch: [amd64, arm64]\n")
	p.Run("build", 0)
	testenv.Lacks(t, p.Run("image --arch arm64", 2, refusal).Stderr, "lock --update")
	p.Run("image", 0, "no gce disk image for arm64")
	if baked := p.Release().DiskImages; len(baked) != 1 || baked[0].Arch != "amd64" {
		t.Errorf("got the disk images %+v, want one for amd64", baked)
	}
}

func TestClusterAPIRecipeNamesItsFeatureGates(t *testing.T) {
	t.Parallel()
	recipe := read(t, repository+"/docs/guides/cluster-api.md")
	testenv.Contains(t, recipe, "`EXP_KUBEADM_BOOTSTRAP_FORMAT_IGNITION=true`", "`EXP_BOOTSTRAP_FORMAT_IGNITION=true`")
}
