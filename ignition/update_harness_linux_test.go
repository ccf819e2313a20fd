package ignition_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/coreos/ignition/v2/config/v3_4"

	"github.com/imgctl/imgctl/ignition"
	"github.com/imgctl/imgctl/internal/artifact/feed"
	"github.com/imgctl/imgctl/internal/artifact/release"
	"github.com/imgctl/imgctl/internal/artifact/sign"
	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/base/command"
	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/base/hostpath"
	"github.com/imgctl/imgctl/internal/format/tree"
	"github.com/imgctl/imgctl/internal/source/toolbox"
	"github.com/imgctl/imgctl/internal/testenv"
)

// nodePrograms is what the update script needs of a node's /usr, and what the test needs to set a node up.
var nodePrograms = toolbox.Group{
	Name: "systemd-sysupdate",
	Packages: []string{
		"bash", "coreutils", "curl", "dash", "findutils", "gpg", "grep", "mount", "sed", "squashfs-tools",
		"systemd-container", "util-linux",
	},
}

// gpgKey is a signing key that the real gpg made and keeps.
type gpgKey struct{ home string }

// gpg runs gpg on the key's home. The agent lives no longer than the command.
func (k gpgKey) gpg(t *testing.T, arguments string) string {
	t.Helper()
	return testenv.Shell(t, k.home, `export GNUPGHOME=$PWD; trap 'gpgconf --kill gpg-agent' EXIT
		gpg --batch --yes --agent-program="$(command -v gpg-agent)" --pinentry-mode=loopback --passphrase= %s`, arguments)
}

func newGPGKey(t *testing.T) gpgKey {
	t.Helper()
	// The agent's socket is in the home, whose path must therefore be short.
	home, err := os.MkdirTemp("", "gpg") //nolint:usetesting // A test's own directory has its long name.
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(home)) })
	k := gpgKey{home}
	k.gpg(t, "--quick-generate-key test ed25519 sign never")
	return k
}

func (k gpgKey) keyring(t *testing.T) sign.Keyring {
	t.Helper()
	keyring, err := sign.ParseKeyring([]byte(k.gpg(t, "--export --armor")))
	must(t, err)
	return keyring
}

func (k gpgKey) sign(t *testing.T, data []byte) []byte {
	t.Helper()
	must(t, os.WriteFile(filepath.Join(k.home, "data"), data, 0o600))
	return []byte(k.gpg(t, "--output=- --detach-sign data"))
}

func imageName(id, version string) string {
	return fmt.Sprintf("%s-v%s-%s.raw", id, version, arch.Host().Systemd())
}

// imageOf returns the bytes that stand for a layer image. sysupdate never looks inside one.
func imageOf(name string) []byte { return bytes.Repeat([]byte(name), 10_000) }

// feedServer serves the feeds of a project on loopback.
type feedServer struct {
	t   *testing.T
	url string
	key gpgKey

	mu        sync.Mutex
	files     map[string][]byte
	manifests map[string]feed.Manifest
	// sendImage, if set, answers each request for a layer image.
	sendImage func(w http.ResponseWriter, r *http.Request, image []byte)
}

func newFeedServer(t *testing.T) *feedServer {
	t.Helper()
	s := &feedServer{t: t, key: newGPGKey(t), files: map[string][]byte{}, manifests: map[string]feed.Manifest{}}
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	s.url = server.URL
	return s
}

func (s *feedServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	data, found := s.files[strings.TrimPrefix(r.URL.Path, "/")]
	sendImage := s.sendImage
	s.mu.Unlock()
	if !found {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Length", strconv.Itoa(len(data)))
	if sendImage != nil && path.Ext(r.URL.Path) == ".raw" {
		sendImage(w, r, data)
		return
	}
	_, _ = w.Write(data) // The client reports what it lacks.
}

func (s *feedServer) put(id, name string, data []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.files[feed.Dir(id)+"/"+name] = data
}

func (s *feedServer) get(id, name string) []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.files[feed.Dir(id)+"/"+name]
}

func (s *feedServer) sendImagesWith(send func(w http.ResponseWriter, r *http.Request, image []byte)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sendImage = send
}

func (s *feedServer) add(id, version string, image []byte) {
	if s.manifests[id] == nil {
		s.manifests[id] = feed.Manifest{}
	}
	s.put(id, imageName(id, version), image)
	s.manifests[id][imageName(id, version)] = digest.Of(image)
}

// publish adds versions to a layer's feed, and signs the feed.
func (s *feedServer) publish(id string, versions ...string) {
	s.t.Helper()
	for _, version := range versions {
		s.add(id, version, imageOf(imageName(id, version)))
	}
	manifest := s.manifests[id].Encode()
	s.put(id, feed.ManifestName, manifest)
	s.put(id, feed.SignatureName, s.key.sign(s.t, manifest))
}

// sendHalf sends the first half of a layer image, after which the server cuts the connection.
func sendHalf(w http.ResponseWriter, _ *http.Request, image []byte) {
	_, _ = w.Write(image[:len(image)/2]) // The client reports what it lacks.
	_ = http.NewResponseController(w).Flush()
}

// node is a directory with the files that Ignition writes, and with Debian's programs as its /usr. Commands run as root
// in a user namespace, with that directory as their root.
type node struct {
	t    *testing.T
	root string
	box  toolbox.Box
	feed *feedServer
}

// firstVersion is the version of each layer that a node is provisioned with.
const firstVersion = "1.2.3"

// newNode returns a node that has booted once, and whose feeds have only the versions that it runs.
func newNode(t *testing.T, box toolbox.Box, updates release.Updates, ids ...string) *node {
	t.Helper()
	n := &node{t: t, root: t.TempDir(), box: box, feed: newFeedServer(t)}
	description := ignition.Node{Name: "n", URL: n.feed.url, Updates: updates, Keys: n.feed.key.keyring(t)}
	for _, id := range ids {
		image := release.File{Path: feed.Dir(id) + "/" + imageName(id, firstVersion)}
		description.Layers = append(description.Layers, release.Layer{ID: id, Version: firstVersion, Arch: arch.Host(), Image: image})
		n.feed.publish(id, firstVersion)
	}
	config, err := ignition.Render(description)
	must(t, err)
	n.installOS()
	for name, file := range filesOf(t, config).All() {
		n.install(name, file)
	}
	n.reboot()
	return n
}

// filesOf returns what Ignition writes of a config.
func filesOf(t *testing.T, config ignition.Config) *tree.Tree {
	t.Helper()
	parsed, _, err := v3_4.Parse(config.Ignition)
	must(t, err)
	downloads := map[string]tree.Content{}
	for _, f := range parsed.Storage.Files {
		if source := f.Contents.Source; source != nil && strings.HasPrefix(*source, "http") {
			downloads[*source] = tree.Bytes(imageOf(path.Base(*source)))
		}
	}
	baking, err := config.Bake(downloads)
	must(t, err)
	files, err := baking.Files(tree.New())
	must(t, err)
	return files
}

func (n *node) path(name string) string { return filepath.Join(n.root, name) }

// install puts a file, a link or a directory on the node.
func (n *node) install(name string, file *tree.Node) {
	n.t.Helper()
	must(n.t, os.MkdirAll(n.path(path.Dir(name)), 0o755))
	switch file.Kind {
	case tree.Dir:
		must(n.t, os.MkdirAll(n.path(name), 0o755))
	case tree.Symlink:
		must(n.t, os.Symlink(file.Target, n.path(name)))
	case tree.File:
		data, err := tree.ReadAll(file.Content)
		must(n.t, errors.Join(err, os.WriteFile(n.path(name), data, os.FileMode(file.Perm))))
	}
}

func (n *node) read(name string) string {
	n.t.Helper()
	data, err := os.ReadFile(n.path(name))
	must(n.t, err)
	return string(data)
}

// installOS links the node's programs to the toolbox, which enterNode mounts at the path that it has on the host.
func (n *node) installOS() {
	n.t.Helper()
	for _, dir := range []string{"/dev", "/proc", "/run", "/tmp", "/var/tmp", n.box.Path("/")} {
		n.install(dir, tree.NewDir())
	}
	for _, name := range []string{"/usr/bin", "/usr/lib/systemd/systemd-sysupdate", "/usr/lib/systemd/systemd-pull"} {
		n.install(name, tree.NewSymlink(n.box.Path(name)))
	}
	n.install("/bin", tree.NewSymlink("usr/bin"))
	n.install("/etc/os-release", tree.NewText("ID=test\n"))
}

// reboot does what a boot means to the script: /run is emptied, and the linked version of each layer runs.
func (n *node) reboot() {
	n.t.Helper()
	must(n.t, os.RemoveAll(n.path("/run")))
	n.install("/run", tree.NewDir())
	for id := range n.feed.manifests {
		n.install(hostpath.ExtensionRelease(id), tree.NewText("SYSEXT_VERSION_ID="+n.staged(id)+"\n"))
	}
}

// enterNode takes the node's root, the toolbox and a command. /etc is noexec, as from Flatcar 4628 on.
const enterNode = `for dir in /dev /proc "$2"; do mount --rbind "$dir" "$1$dir"; done
	mount --bind -o noexec "$1/etc" "$1/etc"
	exec chroot "$1" /usr/bin/env PATH=/usr/bin BASH_ENV=/etc/bash-env bash -c "$3"`

// command returns a shell command on the node. When ctx ends, all of its processes are killed at once.
func (n *node) command(ctx context.Context, line string) *exec.Cmd {
	cmd := command.New(ctx, n.box.Path("/usr/bin/bash"), "-ec", enterNode, "enter", n.root, n.box.Path("/"), line)
	cmd.Env = []string{"LC_ALL=C", "PATH=" + n.box.Path("/usr/bin") + ":" + n.box.Path("/usr/sbin")}
	cmd.SysProcAttr.Cloneflags = syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS
	cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
	cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	return cmd
}

// run fails the test unless a shell command exits with the status, and prints each of the parts.
func (n *node) run(line string, status int, parts ...string) {
	n.t.Helper()
	cmd := n.command(n.t.Context(), line)
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != status {
		n.t.Fatalf("%s: %v, want the status %d\n%s", line, err, status, out)
	}
	n.t.Logf("%s\n%s", line, out)
	testenv.Contains(n.t, string(out), parts...)
}

// update is run for the update script.
func (n *node) update(arguments string, status int, parts ...string) {
	n.t.Helper()
	n.run("bash "+hostpath.UpdateScript+" "+arguments, status, parts...)
}

// killDuringDownload runs the update script, and kills all of its processes once half of a layer image is on the disk.
func (n *node) killDuringDownload(id, arguments string) {
	n.t.Helper()
	ctx, kill := context.WithCancel(n.t.Context())
	defer kill()
	n.feed.sendImagesWith(func(w http.ResponseWriter, r *http.Request, image []byte) {
		sendHalf(w, r, image)
		for !n.hasUnfinishedDownload(id) && r.Context().Err() == nil {
			time.Sleep(10 * time.Millisecond)
		}
		kill()
		<-r.Context().Done()
	})
	defer n.feed.sendImagesWith(nil)
	out, err := n.command(ctx, "bash "+hostpath.UpdateScript+" "+arguments).CombinedOutput()
	if ctx.Err() == nil || !n.hasUnfinishedDownload(id) {
		n.t.Fatalf("update %s was not killed in a download: %v\n%s", arguments, err, out)
	}
}

// hasUnfinishedDownload reports whether a hidden file with some bytes is among a layer's images.
func (n *node) hasUnfinishedDownload(id string) bool {
	hidden, _ := filepath.Glob(n.path(hostpath.ExtensionImage(id, ".*"))) // The pattern is valid.
	return slices.ContainsFunc(hidden, func(name string) bool {
		info, err := os.Stat(name)
		return err == nil && info.Size() > 0
	})
}

// staged returns the version that the next boot would merge, or "". It fails the test unless that version is whole.
func (n *node) staged(id string) string {
	n.t.Helper()
	target, file := tree.Resolve(n.get, hostpath.ExtensionLink(id), nil)
	if file == nil {
		return ""
	}
	if n.read(target) != string(n.feed.get(id, path.Base(target))) {
		n.t.Fatalf("%s is staged, and is not what was published", target)
	}
	return versionIn(id, path.Base(target))
}

// get returns the kind of a file, and the target of a link. It returns nil if there is no such file.
func (n *node) get(name string) *tree.Node {
	switch info, err := os.Lstat(n.path(name)); {
	case err != nil:
		return nil
	case info.IsDir():
		return tree.NewDir()
	}
	if target, err := os.Readlink(n.path(name)); err == nil {
		return tree.NewSymlink(target)
	}
	return tree.NewText("")
}

func versionIn(id, name string) string {
	return strings.TrimSuffix(strings.TrimPrefix(name, id+"-v"), "-"+arch.Host().Systemd()+".raw")
}

// has fails the test unless a version is staged, and the layer's directory has the versions in onDisk and nothing else.
func (n *node) has(id, staged, onDisk string) {
	n.t.Helper()
	entries, err := os.ReadDir(n.path(hostpath.ExtensionImage(id, "")))
	must(n.t, err)
	var got []string
	for _, entry := range entries {
		got = append(got, versionIn(id, entry.Name()))
	}
	slices.Sort(got)
	want := slices.Sorted(strings.FieldsSeq(onDisk))
	if !slices.Equal(got, want) || n.staged(id) != staged {
		n.t.Fatalf("%s has %q with %s staged, want %q with %s staged", id, got, n.staged(id), want, staged)
	}
}

func (n *node) asksForReboot(want bool) {
	n.t.Helper()
	if _, err := os.Stat(n.path(hostpath.RebootRequired)); (err == nil) != want {
		n.t.Errorf("looking for %s: %v; want it to exist: %t", hostpath.RebootRequired, err, want)
	}
}
