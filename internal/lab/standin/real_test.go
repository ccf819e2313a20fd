//go:build vm

package standin

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/base/command"
	"github.com/imgctl/imgctl/internal/kube/kubelet/facts"
	"github.com/imgctl/imgctl/internal/testenv"
)

// unneeded are the names in upstream's list of test images that neither a conformance spec nor one of our volume specs pulls.
var unneeded = strings.Fields(`
	alpine apparmor-loader cuda-vector-add distroless-iptables ipc-utils node-perf/npb-ep node-perf/npb-is node-perf/pytorch-wide-deep
	node-perf/tf-wide-deep perl prometheus-dummy-exporter prometheus-to-sd redis regression-issue-74839 resource-consumer
	sample-device-plugin sd-dummy-exporter volume/rbd windows-nanoserver`)

var (
	listedImage = regexp.MustCompile(`= Config\{list\.(\w+), "([^"]+)"`)
	// folders has the folder at Host of each registry that the list names, unless the folder is the root.
	folders = map[string]string{"PromoterE2eRegistry": "e2e-test-images/", "SigStorageRegistry": "sig-storage/"}
)

// kubernetesSource returns the directory of a minor's Go module.
func kubernetesSource(t *testing.T, minor facts.Minor) string {
	t.Helper()
	cmd := command.New(t.Context(), "go", "mod", "download", "-json", "k8s.io/kubernetes@v"+minor.String())
	cmd.Dir = t.TempDir()
	out, err := command.Output(cmd)
	must(t, err)
	var module struct{ Dir string }
	must(t, json.Unmarshal([]byte(out), &module))
	return module.Dir
}

// A container image that upstream adds or renames must get a stand-in, or be found unneeded.
func TestVMEveryImageOfUpstreamsSpecsHasAStandIn(t *testing.T) {
	served := Kubernetes{}.e2eRecipes(&kit{})
	for minor := facts.Minor(facts.Oldest); minor <= facts.Newest; minor++ {
		list, err := os.ReadFile(filepath.Join(kubernetesSource(t, minor), "test/utils/image/manifest.go"))
		must(t, err)
		matches := listedImage.FindAllStringSubmatch(string(list), -1)
		if len(matches) < 20 {
			t.Errorf("found only %d container images in the list of %s", len(matches), minor)
		}
		for _, match := range matches {
			registry, name := match[1], match[2]
			// No cluster outside Google's can pull from the private registry.
			excused := registry == "PrivateRegistry" || name == pause || slices.Contains(unneeded, name)
			if !excused && served[folders[registry]+name] == nil {
				t.Errorf("the specs of %s name %s, which has no stand-in", minor, name)
			}
		}
	}
}

// shellCommand matches the start of a command in a line of shell, if an option, a path or a variable follows the name.
var shellCommand = regexp.MustCompile(`["\x60;|&(] ?([a-z][a-z0-9]+) (?:[-/%$]|[a-z]+=)`)

// commandsIn returns the commands that the Go files of some directories spell out.
func commandsIn(t *testing.T, root string, dirs ...string) (names []string) {
	t.Helper()
	for _, dir := range dirs {
		files, err := filepath.Glob(filepath.Join(root, dir, "*.go"))
		must(t, err)
		for _, file := range files {
			text, err := os.ReadFile(file)
			must(t, err)
			for _, match := range shellCommand.FindAllStringSubmatch(string(text), -1) {
				names = append(names, match[1])
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Upstream's busybox has all its commands on the PATH, and the stand-in only those of applets.
func TestVMBusyboxHasTheCommandsOfUpstreamsVolumeSpecs(t *testing.T) {
	parts := &kit{ctx: t.Context(), env: testenv.Shared(t), arch: arch.Host()}
	dir, err := parts.install(parts.debian("busybox-static"))
	must(t, err)
	list, err := command.Output(command.New(t.Context(), filepath.Join(dir, "busybox"), "--list"))
	must(t, err)
	builtIn := strings.Fields(list)
	for _, name := range applets {
		if !slices.Contains(builtIn, name) {
			t.Errorf("Debian's busybox has no command %s", name)
		}
	}
	for minor := facts.Minor(facts.Oldest); minor <= facts.Newest; minor++ {
		root := filepath.Join(kubernetesSource(t, minor), "test/e2e")
		used := commandsIn(t, root, "storage/testsuites", "storage/utils", "storage/drivers", "framework/volume", "framework/pod")
		if !slices.Contains(used, "dd") {
			t.Errorf("the specs of %s use dd, but only these were found: %s", minor, used)
		}
		for _, name := range used {
			if slices.Contains(builtIn, name) && !slices.Contains(applets, name) {
				t.Errorf("the specs of %s run %s, which is not among the applets", minor, name)
			}
		}
	}
}
