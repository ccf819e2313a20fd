// Package toolbox provides the programs that imgctl runs, without installing anything. They are Debian packages,
// unpacked into the cache on first use and rewritten to load their own libraries. Without apt or an imported
// cache, the host's own programs serve.
package toolbox

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/imgctl/imgctl/internal/format/tree"

	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/base/command"
	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/source"
	"github.com/imgctl/imgctl/internal/source/deb"
)

// Kind is that of the boxes in the cache. It changes with the way in which packages are unpacked.
const Kind = "toolbox-1"

// Group is a set of packages that is fetched together, when it is first needed.
type Group struct {
	Name     string
	Packages []string
}

// Filesystems makes and judges the file systems of layer images and disk images.
var Filesystems = Group{Name: "file system tools", Packages: []string{"e2fsprogs", "squashfs-tools", "kmod"}}

// Disks converts disk images between formats.
var Disks = Group{Name: "disk image tools", Packages: []string{"qemu-utils", "tar"}}

// Box is an unpacked group.
type Box struct {
	root  string // empty for the host's own programs
	group Group
}

// Open returns the group, and fetches it if the cache lacks it.
func Open(ctx context.Context, env source.Env, group Group) (Box, error) {
	if runtime.GOOS != "linux" || !deb.Available() && !deb.Remembers(env, arch.Host(), group.Packages) {
		return Box{group: group}, nil
	}
	return open(ctx, env, group, arch.Host())
}

// open also takes another architecture than the host's, whose files are only there to be read.
func open(ctx context.Context, env source.Env, group Group, a arch.Arch) (Box, error) {
	// Programs hold the path of their loader, so a cache that has moved needs them anew. A link to the cache does not.
	place := env.Cache.Path(Kind, digest.SHA256{})
	if err := os.MkdirAll(filepath.Dir(place), 0o755); err != nil {
		return Box{}, err
	}
	boxes, err := filepath.EvalSymlinks(filepath.Dir(place))
	if err != nil {
		return Box{}, err
	}
	key := digest.OfStrings(append([]string{deb.SuiteOf(env), filepath.Join(boxes, filepath.Base(place))}, group.Packages...)...)
	if a != arch.Host() {
		key = digest.OfStrings(key.String(), string(a))
	}
	packages := func() (*tree.Tree, error) {
		pins, err := deb.Remembered(ctx, env, a, group.Packages, nil)
		if err != nil {
			return nil, err
		}
		return deb.Tree(ctx, env, a, pins)
	}
	// A box works only where it is, so another host needs its packages.
	if env.Cache.IsRecording() {
		if _, err := packages(); err != nil {
			return Box{}, err
		}
	}
	root, err := env.Cache.Dir(ctx, Kind, key, func(dir string) error {
		env.Log.Stepf("setting up the toolbox: %s", group.Name)
		files, err := packages()
		if err != nil {
			return err
		}
		return install(files, dir, filepath.Join(boxes, key.String()))
	})
	return Box{root: root, group: group}, err
}

// Path returns where the box has a file that Debian installs at path.
func (b Box) Path(path string) string { return filepath.Join(b.root, path) }

// Program returns the path of a program.
func (b Box) Program(name string) (string, error) {
	if path, err := exec.LookPath(name); b.root == "" && err == nil {
		return path, nil
	}
	for _, dir := range []string{"/usr/bin", "/usr/sbin"} {
		if path, err := exec.LookPath(b.Path(dir + "/" + name)); err == nil {
			return path, nil
		}
	}
	return "", b.Missing(name)
}

// Missing is the error for a file that the box should have.
func (b Box) Missing(name string) error {
	if b.root != "" {
		return fault.Host.Errorf("%s is missing from the toolbox, or cannot be run there; delete %s, "+
			"and keep IMGCTL_CACHE on a file system that allows programs", name, b.root)
	}
	return fault.Host.Errorf("%s is missing, and without apt imgctl cannot fetch it; install your system's equivalent of %s",
		name, strings.Join(b.group.Packages, ", "))
}

// Command returns a command for a program, with an environment that keeps the host's settings out.
func (b Box) Command(ctx context.Context, name string, args ...string) (*exec.Cmd, error) {
	path, err := b.Program(name)
	if err != nil {
		return nil, err
	}
	cmd := command.New(ctx, path, args...)
	cmd.Env = []string{
		"LC_ALL=C",
		"TZ=UTC",
		"PATH=" + os.Getenv("PATH"),
		"MKE2FS_CONFIG=" + b.Path("/etc/mke2fs.conf"),
		// e2fsprogs then write the same bytes each time, on any host. They would take a time of 0 for none.
		"E2FSPROGS_FAKE_TIME=1",
		"RESIZE2FS_FORCE_LAZY_ITABLE_INIT=1",
	}
	return cmd, nil
}

// Run runs a program and returns its standard output.
func (b Box) Run(ctx context.Context, name string, args ...string) (string, error) {
	cmd, err := b.Command(ctx, name, args...)
	if err != nil {
		return "", err
	}
	return command.Output(cmd)
}
