package imgctl_test

import (
	"bytes"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/imgctl/imgctl/ignition"
	"github.com/imgctl/imgctl/images"
	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/base/command"
	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/source/toolbox"
	"github.com/imgctl/imgctl/internal/testenv"
)

// harmless has the warnings that were read and found to be no fault, by the end of the script's name. A script in a
// layer cannot have a directive instead: with other bytes, the same lock would give another layer image.
var harmless = map[string]string{
	"/initramfs/lease":           "SC2154", // The DHCP client sets the variables.
	"/kubernetes/run-kubeadm":    "SC2209", // A variable's value is the name of a command.
	":/etc/imgctl/start-kubelet": "SC2043", // A node may have one static pod.
	"/scripts/glusterd.sh":       "SC2120", // The argument of ready is optional.
	"/scripts/nfs-ganesha.sh":    "SC2120",
}

// updateScript is the first of the updater's parts, which are checked as one script. That is held to shellcheck's notes on
// style too, since no release can mend it on a node.
const updateScript = "ignition/update/10-state.sh"

// shellcheck fails the test if shellcheck has a warning about a script.
func shellcheck(t *testing.T, name string, script []byte, flags ...string) {
	t.Helper()
	if name != updateScript {
		flags = append(flags, "--severity=warning")
	}
	for suffix, code := range harmless {
		if strings.HasSuffix(name, suffix) {
			flags = append(flags, "--exclude="+code)
		}
	}
	box := testenv.Tools(t, toolbox.Group{Name: "shellcheck", Packages: []string{"shellcheck"}})
	cmd, err := box.Command(t.Context(), "shellcheck", slices.Concat([]string{"--norc", "--format=gcc"}, flags, []string{"-"})...)
	if err != nil {
		t.Fatal(err)
	}
	cmd.Stdin = bytes.NewReader(script)
	if _, err := command.Output(cmd); err != nil {
		t.Errorf("%s: %v", name, err)
	}
}

func readFile(t *testing.T, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

var shebang = regexp.MustCompile(`^#!.*\b(ba|da)?sh\b`)

// shellScripts returns the repository's files that start with the #! line of a shell. Test data and templates are left out.
func shellScripts(t *testing.T) (names []string) {
	t.Helper()
	err := filepath.WalkDir(".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains([]string{".git", "bin", "dist", "images/commands"}, name), entry.Name() == "testdata":
			return fs.SkipDir
		case entry.Type().IsRegular() && shebang.Match(readFile(t, name)):
			names = append(names, name)
		}
		return nil
	})
	if err != nil || !slices.Contains(names, updateScript) {
		t.Fatalf("found the scripts %q (%v), want the update script among them", names, err)
	}
	return names
}

func TestShellcheck(t *testing.T) {
	for _, name := range shellScripts(t) {
		script := readFile(t, name)
		if name == updateScript {
			script = []byte(ignition.UpdateScript(true))
		}
		shellcheck(t, name, script)
	}
}

// The golden configs have a launcher for each mode of kubelet.
func TestShellcheckOnLaunchers(t *testing.T) {
	configs, err := filepath.Glob("internal/cli/released/testdata/golden/output/dist/ignition/*.bu")
	if err != nil || len(configs) == 0 {
		t.Fatalf("no golden configs (%v)", err)
	}
	scripts := 0
	for _, name := range configs {
		var config struct {
			Storage struct {
				Files []struct {
					Path     string
					Contents struct{ Inline string }
				}
			}
		}
		if err := yaml.Unmarshal(readFile(t, name), &config); err != nil {
			t.Fatal(err)
		}
		for _, f := range config.Storage.Files {
			if path.Base(f.Path) == "start-kubelet" {
				scripts++
				shellcheck(t, name+":"+f.Path, []byte(f.Contents.Inline))
			}
		}
	}
	if scripts == 0 {
		t.Error("no golden config has a launcher")
	}
}

func TestShellcheckOnCloudCommands(t *testing.T) {
	scripts := 0
	for _, platform := range images.Platforms() {
		script, err := platform.Commands("worker", arch.AMD64, "worker"+platform.Suffix(), digest.SHA256{})
		if err != nil {
			t.Fatal(err)
		}
		if len(script) > 0 {
			scripts++
			shellcheck(t, string(platform), script)
		}
	}
	if scripts == 0 {
		t.Error("no platform has commands")
	}
}

func TestShellcheckOnStorageServers(t *testing.T) {
	const common = "internal/lab/storageserver/scripts/common.sh"
	names, err := filepath.Glob(filepath.Join(filepath.Dir(common), "*.sh"))
	if err != nil || len(names) < 2 {
		t.Fatalf("found the scripts %q (%v)", names, err)
	}
	for _, name := range names {
		if name != common {
			shellcheck(t, name, append(readFile(t, common), readFile(t, name)...), "--shell=bash")
		}
	}
}
