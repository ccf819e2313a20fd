package cli_test

import (
	"testing"

	"github.com/coreos/ignition/v2/config/v3_4"

	"github.com/imgctl/imgctl/internal/check"
	"github.com/imgctl/imgctl/internal/check/osprofile"
	"github.com/imgctl/imgctl/internal/format/tree"
	"github.com/imgctl/imgctl/internal/testenv"
)

const offers = `runtimes:
  quick: {options: {BinaryName: /usr/bin/tool, NoPivotRoot: true, Root: "1"}}
credentialProviders:
  tool: {matchImages: "*.corp", args: ["a: b"], env: {MODE: "yes"}}
`

// onNode returns a file that the first node's config writes.
func onNode(t *testing.T, p *testenv.Project, name string) string {
	t.Helper()
	config, _, err := v3_4.Parse([]byte(p.Read("dist/" + p.Release().Nodes[0].Ignition.Path)))
	must(t, err)
	for _, f := range config.Storage.Files {
		if f.Path == name {
			data, err := check.Inline(f.Contents)
			must(t, err)
			return string(data)
		}
	}
	t.Fatalf("the config has no %s", name)
	return ""
}

// withKubelet gives the layer "tool" of newProject a program and a unit that pass for kubelet's.
func withKubelet(p *testenv.Project) {
	p.Edit("tool/layer.yaml", "1.2.3", "1.34.3")
	p.Write("tool/files/usr/bin/kubelet", toolScript)
	p.Write("tool/files/usr/lib/systemd/system/kubelet.service", "[Service]\nExecStart=/usr/bin/kubelet\n")
}

func TestALayerSetsUpItsRuntimeAndItsProvider(t *testing.T) {
	t.Parallel()
	p, _ := newProject(t)
	p.Write("tool/layer.yaml", layerFile+offers)
	withKubelet(p)
	p.Run("build", 0)
	testenv.Contains(t, onNode(t, p, "/etc/imgctl/containerd.toml"),
		"version = 2", "enable_selinux = true",
		"runtimes.quick.options]\nBinaryName = '/usr/bin/tool'\nNoPivotRoot = true\nRoot = '1'\nSystemdCgroup = true")
	testenv.Contains(t, onNode(t, p, "/etc/imgctl/credential-providers.yaml"), "name: tool", `'*.corp'`, `'a: b'`, `value: "yes"`)
	testenv.Contains(t, onNode(t, p, "/etc/imgctl/start-kubelet"), "imgctl-runtime-quick=true",
		"--image-credential-provider-bin-dir=/usr/bin")
	testenv.Contains(t, p.Read("dist/manifests/runtime-classes.yaml"), `handler: "quick"`, `imgctl-runtime-quick: "true"`)

	for mistake, said := range map[[2]string]string{
		{"/usr/bin/tool,", "/usr/bin/gone,"}:         "no pod of this runtime would start",
		{"quick: {", "quick: {type: io.corp.x.v1, "}: "containerd-shim-x-v1",
		{"  tool: {", "  gone: {"}:                   "kubelet would exit",
		{"quick:", "Quick:"}:                         "lower-case",
		{`"*.corp"`, `"https://a.corp"`}:             "without a scheme",
	} {
		p.Edit("tool/layer.yaml", mistake[0], mistake[1])
		p.Run("build", 2, said, "layer.yaml:")
		p.Edit("tool/layer.yaml", mistake[1], mistake[0])
	}
}

func TestFlatcarsExtensionsArePinnedAndChecked(t *testing.T) {
	t.Parallel()
	p, server := newProject(t)
	zfs := tree.New()
	must(t, zfs.Put("/usr/bin/zpool", tree.NewFile(0o755, tree.Bytes(""))))
	server.Put("stable", stable, "flatcar-zfs_contents.txt", osprofile.Listing(zfs))
	p.Write("tool/files/usr/lib/systemd/system/pool.service", "[Service]\nExecStart=/usr/bin/zpool import\n")
	p.Run("lock", 0)
	p.Run("build", 2, "zpool")

	p.Write("imgctl.yaml",
		"url: https://nodes.example.com\nlayers: {tool: {path: tool}}\nnodes: {n: {layers: tool, flatcarExtensions: zfs}}")
	p.Run("build --locked", 2, "its extension zfs is not locked")
	p.Run("build", 0)
	testenv.Contains(t, p.Read("imgctl.lock"), "flatcar-zfs_contents.txt")
	if got := onNode(t, p, "/etc/flatcar/enabled-sysext.conf"); got != "zfs\n" {
		t.Errorf("the node turns on %q", got)
	}
	p.Write("tool/files/usr/bin/zpool", toolScript)
	p.Run("build", 2, "flatcar-zfs")
	p.Edit("imgctl.yaml", "zfs", "zsf")
	p.Run("build", 2, "has no extension zsf")
}
