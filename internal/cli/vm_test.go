//go:build vm

package cli_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/imgctl/imgctl/ignition"
	"github.com/imgctl/imgctl/internal/artifact/release"
	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/format/squashfs"
	"github.com/imgctl/imgctl/internal/format/tree"
	"github.com/imgctl/imgctl/internal/testenv"
)

// The tests in this file boot guests, one at a time.

func smallNode(t *testing.T) *testenv.Project {
	t.Helper()
	p := testenv.NewSharedProject(t)
	p.Write("imgctl.yaml", strings.Replace(projectFile, "os: flatcar", "os: reference", 1))
	p.Write("tool/layer.yaml", layerFile)
	p.Write("tool/files/usr/bin/tool", toolScript)
	p.Run("build", 0)
	return p
}

func writeRelease(t *testing.T, p *testenv.Project, r release.Release) {
	t.Helper()
	index, err := r.Encode()
	must(t, err)
	p.Write("dist/"+release.Name, string(index))
}

func serialLog(p *testenv.Project) string {
	names, _ := filepath.Glob(p.Path("dist/evidence/*/*-serial.log"))
	var all []byte
	for _, name := range names {
		data, _ := os.ReadFile(name)
		all = append(all, data...)
	}
	return string(all)
}

func waitFor(t *testing.T, what string, limit time.Duration, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(limit); !done(); time.Sleep(200 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// coldBoot is generous, since the first run builds the reference OS.
const coldBoot = 15 * time.Minute

// children returns the processes that a process has started.
func children(pid int) (pids []string) {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, list := range lists {
		data, _ := os.ReadFile(list)
		pids = append(pids, strings.Fields(string(data))...)
	}
	return pids
}

func TestVMNoProcessOutlivesARun(t *testing.T) {
	for name, c := range map[string]struct {
		signal  syscall.Signal // 0 sends none
		timeout string
		code    int
	}{
		"Ctrl-C":   {syscall.SIGINT, "1h", 130},
		"kill":     {syscall.SIGKILL, "1h", -1},
		"time-out": {0, "8s", 1},
	} {
		t.Run(name, func(t *testing.T) {
			p := smallNode(t)
			run := p.Command("test", "--focus=boot", "--timeout="+c.timeout)
			must(t, run.Start())
			waitFor(t, "the firmware", coldBoot, func() bool { return serialLog(p) != "" })
			started := children(run.Process.Pid)
			if len(started) != 2 {
				t.Fatalf("imgctl has the children %v, want QEMU and the network's holder", started)
			}
			must(t, run.Process.Signal(c.signal))
			if err := run.Wait(); run.ProcessState.ExitCode() != c.code {
				t.Errorf("got %v, want exit code %d", err, c.code)
			}
			for _, pid := range started {
				waitFor(t, "the end of process "+pid, 10*time.Second, func() bool {
					status, err := os.ReadFile("/proc/" + pid + "/status")
					return err != nil || strings.Contains(string(status), "zombie")
				})
			}
		})
	}
}

func TestVMChangedByteFailsTheSuiteWithIgnitionsError(t *testing.T) {
	p := smallNode(t)
	image := []byte(p.Read(toolImage))
	image[100] ^= 1
	p.Write(toolImage, string(image))
	p.Run("test smoke --focus boot", 2, "no longer matches release.json")

	// Once release.json agrees with the image, only the config has the old hash.
	r := p.Release()
	r.Layers[0].Image.SHA256 = digest.Of(image)
	writeRelease(t, p, r)
	result := p.Run("test smoke --focus boot --timeout 1h", 1, "Ignition failed", "hash verification failed")
	testenv.Contains(t, result.Stdout, "1 run, 0 passed, 1 failed")
	testenv.Contains(t, serialLog(p), "hash verification failed")
}

// The control for the rule that no layer has a usr/sbin: the test goes around the checks by writing dist/ itself.
func TestVMUsrSbinInALayerBreaksTheGuest(t *testing.T) {
	p := smallNode(t)
	files := tree.New()
	must(t, files.Put("usr/sbin/tool", tree.NewFile(0o755, tree.Bytes(toolScript))))
	identity := tree.NewText("ID=_any\nARCHITECTURE=" + arch.AMD64.Systemd() + "\n")
	must(t, files.Put("usr/lib/extension-release.d/extension-release.tool", identity))
	out, err := os.Create(p.Path(toolImage))
	must(t, err)
	_, err = squashfs.Write(t.Context(), out, files, squashfs.Options{})
	must(t, errors.Join(err, out.Close()))
	p.Run("inspect "+toolImage, 1)

	r := p.Release()
	r.Layers[0].Image.SHA256 = digest.Of([]byte(p.Read(toolImage)))
	config, err := ignition.Render(ignition.Node{Name: "worker", URL: r.URL, Layers: r.Layers})
	must(t, err)
	r.Nodes[0].Ignition.SHA256 = digest.Of(config.Ignition)
	p.Write("dist/"+r.Nodes[0].Ignition.Path, string(config.Ignition))
	writeRelease(t, p, r)

	run := p.Command("test", "--focus=boot")
	must(t, run.Start())
	// The OS's sshd is started as /usr/sbin/sshd.
	waitFor(t, "sshd to fail", coldBoot, func() bool {
		return regexp.MustCompile(`Failed to start \S*ssh\.service`).MatchString(serialLog(p))
	})
	must(t, run.Process.Signal(os.Interrupt))
	_ = run.Wait()
}

// Every stock layer as a layer image of its own, with our containerd in place of the OS's.
func TestVMStockLayersSideBySide(t *testing.T) {
	for _, a := range []arch.Arch{arch.AMD64, arch.ARM64} {
		t.Run(string(a), func(t *testing.T) {
			p := testenv.NewSharedProject(t)
			p.Write("imgctl.yaml", "arch: "+string(a)+`
os: reference
url: http://192.0.2.77:8080
layers: {kubernetes: {version: "1.34", from: [conda-forge, source]}, containerd: , kmod: , rbd: , iscsi: , nfs: , gluster: , nettools: }
nodes:
  all: {layers: [kubernetes, containerd, kmod, rbd, iscsi, nfs, gluster, nettools], kubelet: {mode: kubeadm}}
`)
			testenv.Lacks(t, p.Run("build", 0).Stderr, "warning: layer")
			p.Passes("test smoke", "a static pod", "every command")
		})
	}
}

// Only 1.30 has kubelet's own plugin for RBD. Its kubeadm needs two programs of Flatcar's that the reference OS lacks.
func TestVMOldestKubernetesNamesWhatKubeadmLacksAndMountsRBDItself(t *testing.T) {
	p := testenv.NewSharedProject(t)
	p.Write("imgctl.yaml", `os: reference
url: https://nodes.example.com
layers: {kubernetes: {version: "1.30", from: [conda-forge, source], with: rbd}, nettools: , containerd: }
nodes:
  bare: {layers: [kubernetes]}
  whole: {layers: [kubernetes, nettools, containerd]}
`)
	p.Run("build", 0)
	p.Run("test volumes --focus rbd --node bare", 1, "kubeadm needs conntrack and crictl")
	p.Run("test volumes --focus rbd --node whole", 0, "kubelet's plugin")
}

// The control for the checks of libraries: /etc/ld.so.preload makes every program load a library of the OS's.
func TestVMToolThatLoadsALibraryOfTheOSFailsTheSuite(t *testing.T) {
	const library = "/usr/lib/x86_64-linux-gnu/libacl.so.1"
	for start, want := range map[string]string{
		"[]":              "socat: it loaded " + library,
		"[relay.service]": "/usr/bin/socat1 maps " + library,
	} {
		p := smallNode(t)
		p.Write("tool/layer.yaml", layerFile+"  - {deb: socat, commands: socat}\nstart: "+start+"\n")
		p.Write("tool/files/etc/ld.so.preload", library+"\n")
		p.Write("tool/files/usr/lib/systemd/system/relay.service", "[Service]\nExecStart=/usr/bin/socat UNIX-LISTEN:/run/relay -\n")
		p.Run("build", 0)
		p.Run("test --focus boot", 1, want)
	}
}
