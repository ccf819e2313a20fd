package cli_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/lab/testnet"
	"github.com/imgctl/imgctl/internal/testenv"
)

// fromMirrors has a build use inputs that tests can reach.
const fromMirrors = "build --os reference --from conda-forge,source"

var yamlBlock = regexp.MustCompile("(?s)```yaml\n(.*?)```")

// An example is a layer.yaml, a Butane snippet, an imgctl.yaml, or some keys of one.
func TestEveryYAMLExampleInTheManualBuilds(t *testing.T) {
	t.Parallel()
	testenv.NeedMicromamba(t)
	s := newSite(t)
	s.files.Store("/tool-1.2.3-linux-amd64", toolScript)
	s.files.Store("/tool-1.2.3.sha256", digest.Of([]byte(toolScript)).String())
	p := testenv.NewSharedProject(t)
	p.Run("keygen", 0)
	for name, text := range map[string]string{
		"mytool/layer.yaml": layerFile, "mytool/files/usr/bin/mytool": toolScript,
		"example/files/usr/lib/systemd/system/tool.service": "[Service]\nExecStart=/usr/bin/tool\n",
		"proxy.yaml": "{apiVersion: v1, kind: Pod, metadata: {name: proxy}, " +
			"spec: {hostNetwork: true, containers: [{name: proxy, image: proxy}]}}",
	} {
		p.Write(name, text)
	}
	for _, name := range []string{"extra", "users", "disks"} {
		p.Write(name+".bu", "variant: flatcar\nversion: 1.1.0\nstorage: {files: [{path: /etc/"+name+", contents: {inline: text}}]}")
	}
	ca, err := testnet.NewCA()
	must(t, err)
	p.Write("corp-ca.pem", ca.PEM)
	p.Write("extra.toml", "version = 2\n")
	built := 0
	for _, page := range glob(t, "README.md", "docs/*.md", "docs/guides/*.md") {
		for _, block := range yamlBlock.FindAllStringSubmatch(read(t, page), -1) {
			text := block[1]
			has := func(key string) bool { return strings.Contains("\n"+block[1], "\n"+key+":") }
			switch {
			case has("sources"):
				must(t, fitsSchema(t, "layer", text))
				p.Write("example/layer.yaml", strings.ReplaceAll(text, "https://example.com", s.URL))
				text = "url: https://example.com\nlayers: {example: {path: example}}"
			case has("variant"):
				p.Write("example.bu", text)
				text = "url: https://example.com\nlayers: {kubernetes: {version: 1.34}}\n" +
					"nodes: {worker: {layers: kubernetes, butane: example.bu}}"
			case !has("layers"):
				text += "url: https://example.com\nlayers: {kubernetes: {version: 1.34}}"
			case !has("url"):
				text += "url: https://example.com"
			}
			t.Logf("%s:\n%s", page, text)
			p.Write("imgctl.yaml", text)
			must(t, fitsSchema(t, "project", text))
			p.Run(fromMirrors, 0)
			built++
		}
	}
	if built < 5 {
		t.Errorf("only %d examples were found", built)
	}
}

func TestExampleProjects(t *testing.T) {
	t.Parallel()
	testenv.NeedMicromamba(t)
	example := func(name string) *testenv.Project {
		p := testenv.NewSharedProject(t)
		must(t, os.CopyFS(p.Dir, os.DirFS(filepath.Join(repository, "examples", name))))
		p.Run("keygen", 0)
		p.Environ = []string{
			"IMGCTL_SIGNING_KEY=" + p.Read("keys/release.private.asc"),
			"IMGCTL_OS=reference",
			"IMGCTL_FROM=conda-forge,source",
		}
		return p
	}

	flatcar := example("flatcar")
	flatcar.Run(fromMirrors, 0)
	flatcar.Run("publish public --new", 0)
	testenv.Contains(t, flatcar.Read("public/index.html"), "/etc/extensions/rbd.raw", "/etc/extensions/kubernetes.raw")

	cloud := example("cloud")
	ca, err := testnet.NewCA()
	must(t, err)
	cloud.Write("ca.crt", ca.PEM)
	cloud.Write("token", "abcdef.0123456789abcdef\n")
	cloud.Run(fromMirrors, 0)
	const join = "--join api.example.com:6443 --token-file token --ca ca.crt"
	userData := cloud.Run("ignition worker --platform aws --baked --butane "+join, 0).Stdout
	testenv.Contains(t, userData, "abcdef.0123456789abcdef")
	testenv.Lacks(t, userData, ".raw", "kubelet-standalone")

	fleet := example("fleet")
	fleet.Write("corp-ca.pem", ca.PEM)
	testenv.Lacks(t, fleet.Run(fromMirrors, 0).Stderr, "warning")
	testenv.Contains(t, fleet.Read("dist/ignition/batch-x86-64.bu"), "maxPods: 250", "pool=batch", "server ntp.corp iburst")
	testenv.Lacks(t, fleet.Read("dist/ignition/balancer-x86-64.bu"), "start-kubelet", "kubernetes.raw")

	metal := example("metal")
	testenv.Lacks(t, metal.Run(fromMirrors, 0).Stderr, "warning")
	testenv.Contains(t, metal.Read("dist/pxe/boot.ipxe"), ":mac-52-54-00-00-01-11", "imgctl.install=/dev/disk/by-id/")

	// A user's module has the same requirements as ours, and this checkout for imgctl.
	ci := example("ci")
	checkout, err := filepath.Abs(repository)
	must(t, err)
	const module = "github.com/imgctl/imgctl"
	requirements := strings.Replace(read(t, repository+"/go.mod"), module, "example.com/nodes", 1)
	ci.Write("go.mod", requirements+fmt.Sprintf("require %s v0.0.0\nreplace %[1]s => %q\n", module, checkout))
	ci.Write("go.sum", read(t, repository+"/go.sum"))
	ci.Edit("imgctl.yaml", "https://nodes.example.com/fleet", newSite(t).URL)
	mage := exec.CommandContext(t.Context(), "go", "tool", "mage", "publish", "public")
	mage.Dir = ci.Dir
	mage.Env = append(os.Environ(), append(ci.Environ, "MAGEFILE_CACHE="+t.TempDir())...)
	ci.Finish(mage, 0, "is published")
	ci.Run("verify public", 0)
}

func TestWorkflowsPassActionlint(t *testing.T) {
	t.Parallel()
	workflows := glob(t, ".github/workflows/*.yml", "examples/ci/.github/workflows/*.yml")
	actionlint := testenv.Conda(t, "actionlint", "actionlint")
	if out, err := exec.CommandContext(t.Context(), actionlint, workflows...).CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}
