// Package standin gets the programs and container images that tests need, and serves the images. Where upstream's cannot
// be used, it makes stand-ins from Go modules and from Debian and conda-forge packages.
package standin

import (
	"context"
	"errors"
	"path"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/format/ociimage"
	"github.com/imgctl/imgctl/internal/format/tree"
	"github.com/imgctl/imgctl/internal/source"
	"github.com/imgctl/imgctl/internal/source/deb"
)

// A kit puts container images together. It keeps its first error, and after that does nothing.
type kit struct {
	ctx  context.Context
	env  source.Env
	arch arch.Arch
	err  error
}

// made passes on a tree, or an empty one once there is an error.
func (k *kit) made(build func() (*tree.Tree, error)) *tree.Tree {
	if k.err != nil {
		return tree.New()
	}
	t, err := build()
	if err != nil {
		k.err = err
		return tree.New()
	}
	return t
}

func (k *kit) debian(names ...string) *tree.Tree {
	return k.made(func() (*tree.Tree, error) {
		pinned, err := deb.Remembered(k.ctx, k.env, k.arch, names, nil)
		if err != nil {
			return nil, err
		}
		return deb.Tree(k.ctx, k.env, k.arch, pinned)
	})
}

// files returns a tree with nodes by their paths.
func (k *kit) files(nodes map[string]*tree.Node) *tree.Tree {
	return k.made(func() (t *tree.Tree, err error) {
		t = tree.New()
		for name, node := range nodes {
			if node == nil {
				return nil, errors.New("no package has what a stand-in image needs as " + name)
			}
			err = errors.Join(err, t.Put(name, node))
		}
		return t, err
	})
}

func program(t *tree.Tree, name string) *tree.Node {
	_, node := t.Resolve("/usr/bin/" + name)
	return node
}

// image returns a container image with an OCI layer for each tree, so that a node unpacks once what several images share.
func (k *kit) image(config v1.Config, trees ...*tree.Tree) v1.Image {
	var parts []v1.Image
	for _, t := range trees {
		if k.err == nil {
			var part ociimage.Image
			part, k.err = ociimage.Cached(k.ctx, k.env.Cache, ociimage.Spec{Tree: t, Arch: k.arch})
			parts = append(parts, part.Image)
		}
	}
	if k.err != nil {
		return nil
	}
	// Collecting garbage is much of a Go program's start, which takes minutes in an emulated guest.
	config.Env = []string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "GOGC=400"}
	image, err := ociimage.Stack(config, parts...)
	k.err = err
	return image
}

// applets are the commands of busybox that get a name of their own.
var applets = strings.Fields(`
	[ ash awk base64 basename blockdev cat chgrp chmod chown chroot cmp cp cut date dd df diff dirname dnsdomainname du echo
	egrep env expr false find grep head hexdump hostname httpd id ifconfig ip kill killall ln losetup ls md5sum mkdir mkfifo mknod mktemp
	modprobe mount mv nc netstat nsenter nslookup od pidof ping printf ps pwd readlink realpath rm rmdir route sed seq sh sha256sum sleep
	sort stat sync sysctl tac tail tar tee test timeout top touch tr true truncate umount uname uniq wc wget which whoami xargs yes`)

// base is the lowest layer of every stand-in: busybox in a root of the usual shape.
func (k *kit) base() *tree.Tree {
	tmp := tree.NewDir()
	tmp.Perm = tree.Sticky | 0o777
	nodes := map[string]*tree.Node{
		"/usr/bin/busybox": program(k.debian("busybox-static"), "busybox"),
		"/usr/sbin":        tree.NewSymlink("bin"),
		"/tmp":             tmp,
		"/root":            tree.NewDir(),
		"/etc/passwd": tree.NewText("root:x:0:0::/root:/bin/sh\n" +
			"_rpc:x:101:65534::/:/bin/false\n" +
			"nobody:x:65534:65534::/:/bin/false\n"),
		"/etc/group":         tree.NewText("root:x:0:\nwheel:x:10:root\nnogroup:x:65534:\n"),
		"/etc/nsswitch.conf": tree.NewText("hosts: files dns\n"),
	}
	for _, name := range []string{"bin", "sbin", "lib", "lib64"} {
		nodes[name] = tree.NewSymlink("usr/" + name)
	}
	for _, name := range applets {
		nodes[path.Join("/usr/bin", name)] = tree.NewSymlink("busybox")
	}
	return k.files(nodes)
}

// libc is for conda-forge's programs, which name a loader.
func (k *kit) libc() *tree.Tree {
	t := k.debian("libc6")
	for _, name := range []string{"/usr/share", "/usr/lib/" + k.arch.Triplet() + "/gconv"} {
		t.Remove(name)
	}
	return t
}

// untilStopped is a command line that runs a line of shell. As process 1, a program would ignore the signal to stop.
func untilStopped(line string) []string {
	return []string{"/bin/busybox", "sh", "-c", "trap 'exit 0' INT TERM; " + line + " & wait"}
}

// Busybox returns a container image of busybox alone. By default the container waits to be stopped, as pause does.
func Busybox(ctx context.Context, env source.Env, a arch.Arch) (v1.Image, error) {
	k := &kit{ctx: ctx, env: env, arch: a}
	image := k.image(v1.Config{Cmd: untilStopped("sleep 100000d")}, k.base())
	return image, k.err
}
