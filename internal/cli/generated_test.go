package cli_test

import (
	"maps"
	"os"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/imgctl/imgctl/internal/testenv"
)

const generatingProject = `url: https://nodes.example.com/fleet
layers: {tool: {path: tool}}
nodes:
  worker:
    layers: tool
    updates: stage
    updateSettings: true
    kubelet: {config: {maxPods: 50}}
`

func newGeneratingProject(t *testing.T) *testenv.Project {
	t.Helper()
	p, _ := newProject(t)
	withKubelet(p)
	p.Write("imgctl.yaml", generatingProject)
	withKeys(t, p)
	return p
}

// inLayer returns what unsquashfs prints for a layer of the last build, with some flags before the file and some paths after it.
func inLayer(t *testing.T, p *testenv.Project, id, flag string, paths ...string) string {
	t.Helper()
	for _, l := range p.Release().Layers {
		if l.ID == id {
			return testenv.Unsquashfs(t, append([]string{flag, p.Path("dist/" + l.Image.Path)}, paths...)...)
		}
	}
	t.Fatalf("the build has no layer %s", id)
	return ""
}

func TestTheRevisionOfSettingsFollowsTheirContent(t *testing.T) {
	t.Parallel()
	p := newGeneratingProject(t)
	hasRevision := func(want string) {
		t.Helper()
		testenv.Contains(t, p.Run("lock", 0).Stdout, "settings-worker: version "+want+"\n")
		testenv.Lacks(t, p.Run("build --locked", 0).Stderr, "warning")
	}
	hasRevision("1.34.0, revision 1")
	listing := inLayer(t, p, "settings-worker", "-ls")
	testenv.Contains(t, listing, "root/etc/imgctl/start-kubelet")
	testenv.Lacks(t, listing, "imgctl/update", "imgctl-update", "pubring", "etc/extensions", "sysupdate", "imgctl/settings\n")
	testenv.Lacks(t, onNode(t, p, "/etc/sysupdate.tool.d/tool.conf"), "CurrentSymlink")
	testenv.Lacks(t, p.Run("ignition worker --clc", 0, "settings-worker").Stdout, "settings-worker")
	testenv.Lacks(t, p.Run("inspect dist", 0).Stdout, "warning", "error")
	p.Run("publish public --new", 0)
	must(t, os.CopyFS(p.Path("old"), os.DirFS(p.Path("dist"))))

	p.Edit("tool/layer.yaml", "1.34.3", "1.34.4")
	hasRevision("1.34.0, revision 1")
	p.Edit("imgctl.yaml", "maxPods: 50}}", "maxPods: 70}}\n    butane: users.bu")
	p.Write("users.bu", "variant: flatcar\nversion: 1.1.0\npasswd: {users: [{name: operator}]}\n")
	p.Run("build --locked", 2, "layer settings-worker: it is not what node worker has now")
	hasRevision("1.34.0, revision 2")
	testenv.Contains(t, inLayer(t, p, "settings-worker", "-cat", "usr/lib/imgctl/settings-worker/root/etc/imgctl/kubelet-standalone.yaml"),
		"maxPods: 70")
	testenv.Contains(t, p.Run("diff old dist", 0).Stdout, "only new machines get the change of users and groups\n")
	p.Run("publish public", 0)
	testenv.Contains(t, p.Read("public/layers/settings-worker/SHA256SUMS"), "-v1.34.0-x86-64.raw", "-v1.34.0-r2-x86-64.raw")

	p.Edit("tool/layer.yaml", "1.34.4", "1.35.0")
	hasRevision("1.35.0, revision 3")
	p.Run("lock --revise settings-worker", 0)
	hasRevision("1.35.0, revision 4")
	p.Edit("imgctl.yaml", "updateSettings: true", "updateSettings: false")
	p.Run("build", 0)
	testenv.Lacks(t, p.Read("imgctl.lock")+p.Read("dist/release.json"), "settings-worker")
}

func TestMistakesInGeneratedLayersNameTheirKey(t *testing.T) {
	t.Parallel()
	p := newGeneratingProject(t)
	sound := p.Read("imgctl.yaml")
	for _, c := range []struct{ from, to, said string }{
		{"updates: stage", "updates: off", "add `updates: stage`"},
		{"  worker:", "  Worker:", `cannot be called "settings-Worker"`},
		{"layers: {", "layers: {settings-worker: {path: tool}, ", "one under `layers:` has that name"},
		{"updateSettings: true", "preload: [Not An Image]", "write REGISTRY/NAME:TAG"},
		{"updateSettings: true", "preload: [./absent]", "is not an OCI layout"},
		{"updateSettings: true", "preload: [kubeadm]", "layer tool has no kubeadm"},
	} {
		p.Write("imgctl.yaml", strings.Replace(sound, c.from, c.to, 1))
		p.Run("build", 2, "imgctl.yaml:", c.said)
	}
}

// pushRandom gives a reference a new container image.
func pushRandom(t *testing.T, reference string) v1.Image {
	t.Helper()
	image, err := random.Image(1000, 2)
	must(t, err)
	parsed, err := name.ParseReference(reference)
	must(t, err)
	must(t, remote.Write(parsed, image))
	return image
}

func digestOf(t *testing.T, image v1.Image) string {
	t.Helper()
	hash, err := image.Digest()
	must(t, err)
	return hash.String()
}

// withPreload gives the node an image from a mirror, one that its kubeadm lists, and a layout. It returns the mirror's host.
func withPreload(t *testing.T, p *testenv.Project) string {
	t.Helper()
	mirror := testenv.Registry(t)
	pushRandom(t, mirror+"/library/app:1")
	own, err := layout.Write(p.Path("images/Own"), empty.Index)
	must(t, err)
	must(t, own.AppendImage(pushRandom(t, mirror+"/pause:3.10")))
	p.Write("tool/files/usr/bin/kubeadm", "#!/bin/sh\necho registry.k8s.io/pause:3.10\n")
	p.Write("imgctl.yaml", p.Read("imgctl.yaml")+"    preload: [kubeadm, 'app:1', ./images/Own]\n"+
		"    registries: {'*': {mirrors: 'http://"+mirror+"', fallback: false}}\n")
	return mirror
}

func TestPreloadedImagesArePinned(t *testing.T) {
	t.Parallel()
	p := newGeneratingProject(t)
	mirror := withPreload(t, p)
	first := pushRandom(t, mirror+"/library/app:1")
	holds := func(parts ...string) {
		t.Helper()
		testenv.Contains(t, inLayer(t, p, "preload-worker", "-cat", "usr/lib/imgctl/preload-worker/images"), parts...)
	}
	p.Run("lock", 0)
	second := pushRandom(t, mirror+"/library/app:1")
	p.Cache = t.TempDir()
	p.Run("build --locked", 0)
	holds("docker.io/library/app:1 "+digestOf(t, first), "localhost/own:latest sha256:", "registry.k8s.io/pause:3.10 sha256:")
	testenv.Contains(t, onNode(t, p, "/etc/imgctl/containerd.toml"), "sandbox_image = 'registry.k8s.io/pause:3.10'")
	testenv.Contains(t, inLayer(t, p, "settings-worker", "-cat", "usr/lib/imgctl/settings-worker/layers"), "preload-worker v1.34.\n")
	testenv.Lacks(t, p.Run("inspect dist", 0).Stdout, "warning", "error")

	testenv.Contains(t, p.Run("lock --update preload-worker", 0).Stdout, "preload-worker: version 1.34.0, revision 2")
	p.Run("build --locked --offline", 0)
	holds(digestOf(t, second))
	p.Edit("imgctl.yaml", "'app:1'", "'app:2'")
	p.Run("build --locked", 2, "there is no pin for app:2")
}

func TestAnArchiveOfTheCacheIsAllThatABuildNeeds(t *testing.T) {
	t.Parallel()
	p := newGeneratingProject(t)
	withPreload(t, p)
	p.Run("cache export inputs --for build", 2, "run `imgctl lock`")
	p.Run("build", 0)
	want := p.Digests("dist")
	p.Run("cache export inputs --for bild", 2, `did you mean "build"`)
	p.Run("cache export inputs --for build", 0)
	must(t, os.RemoveAll(p.Path("dist")))
	p.Cache = t.TempDir()
	p.Environ = append(p.Environ, "PATH=")

	sound := p.Read("inputs")
	flipped := func(at int) string { return sound[:at] + string([]byte{sound[at] ^ 1}) + sound[at+1:] }
	middle, last := len(sound)/2, len(sound)-1
	for _, damaged := range []string{"", "<html>", sound[:middle], sound[:last], flipped(middle), flipped(last)} {
		p.Write("damaged", damaged)
		p.Run("cache import damaged", 2, "nothing was imported")
	}
	locked := p.Read("imgctl.lock")
	p.Edit("imgctl.lock", "version: 1.34.3", "version: 1.34.2")
	p.Run("cache import inputs", 2, "is for another imgctl.lock")
	if entries, err := p.Env().Cache.Entries(); len(entries) > 0 || err != nil {
		t.Fatalf("refused archives left %v, %v", entries, err)
	}

	p.Write("imgctl.lock", locked)
	p.Run("cache import inputs", 0)
	testenv.Contains(t, p.Run("cache import inputs", 0).Stdout, "0 entries were new")
	p.Run("build --locked --offline", 0)
	if got := p.Digests("dist"); !maps.Equal(got, want) {
		t.Errorf("the other host builds %v, want %v", got, want)
	}
}
