package reference

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cavaliergopher/cpio"
	"github.com/mholt/archives"

	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/format/tree"
	"github.com/imgctl/imgctl/internal/source/dir"
)

const modulesDir = "/usr/lib/modules"

// earlyModules are the kernel modules that it takes to mount /usr, which holds all the others.
var earlyModules = []string{"virtio_pci", "virtio_blk", "loop", "squashfs"}

func (p *parts) kernelVersion() (string, error) {
	for version := range p.boot.Get(modulesDir).Children() {
		return version, nil
	}
	return "", fault.Download.Errorf("the kernel's package has no modules")
}

// addModules puts the kernel's modules into the system, with the indexes that depmod makes of them in scratch.
func (p *parts) addModules(ctx context.Context, version, scratch string) error {
	for name, node := range p.boot.Below(modulesDir) {
		if node.Kind != tree.File {
			continue
		}
		data, err := tree.ReadAll(node.Content)
		if err != nil {
			return err
		}
		at := filepath.Join(scratch, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(at), 0o755), os.WriteFile(at, data, 0o644)); err != nil {
			return err
		}
	}
	if err := os.Symlink("usr/lib", filepath.Join(scratch, "lib")); err != nil {
		return err
	}
	if _, err := p.tools.Run(ctx, "depmod", "-b", scratch, version); err != nil {
		return err
	}
	modules, err := dir.Tree(scratch)
	if err != nil {
		return err
	}
	modules.Remove("lib")
	// kubeadm's checks read the kernel's config. Flatcar's kernel has it built in, and Debian's keeps it in /boot.
	config, err := read(p.boot, "/boot/config-"+version)
	if err != nil {
		return err
	}
	if err := modules.Put(path.Join(modulesDir, version, "config"), tree.NewText(string(config))); err != nil {
		return err
	}
	return p.contents.base.Overlay(modules)
}

// initramfs returns a cpio archive of busybox, our scripts, and the early modules, numbered in the order of loading.
func (p *parts) initramfs(version string) ([]byte, error) {
	t, err := embedded("initramfs")
	if err != nil {
		return nil, err
	}
	_, busybox := p.boot.Resolve("/usr/bin/busybox")
	if busybox == nil {
		return nil, fault.Download.Errorf("busybox's package has no /usr/bin/busybox")
	}
	if err := t.Put("/rescue/busybox", busybox); err != nil {
		return nil, err
	}
	order, err := p.loadOrder(version)
	if err != nil {
		return nil, err
	}
	for i, name := range order {
		plain, err := p.module(path.Join(modulesDir, version, name))
		if err != nil {
			return nil, err
		}
		if err := t.Put(fmt.Sprintf("/modules/%02d.ko", i), tree.NewText(string(plain))); err != nil {
			return nil, err
		}
	}
	return writeCPIO(t)
}

// loadOrder returns the early modules that are not built in, each after the modules that it needs.
func (p *parts) loadOrder(version string) ([]string, error) {
	index, err := read(p.contents.base, path.Join(modulesDir, version, "modules.dep"))
	var order []string
	for line := range strings.Lines(string(index)) {
		needs := strings.Fields(strings.Replace(line, ":", "", 1))
		name, _, _ := strings.Cut(path.Base(needs[0]), ".")
		if !slices.Contains(earlyModules, name) {
			continue
		}
		for _, module := range slices.Backward(needs) {
			if !slices.Contains(order, module) {
				order = append(order, module)
			}
		}
	}
	return order, err
}

// module returns a kernel module, decompressed.
func (p *parts) module(name string) ([]byte, error) {
	data, err := read(p.contents.base, name)
	if err != nil {
		return nil, err
	}
	plain, err := archives.Xz{}.OpenReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	defer plain.Close()
	return io.ReadAll(plain)
}

func read(t *tree.Tree, name string) ([]byte, error) {
	_, node := t.Resolve(name)
	if node == nil || node.Kind != tree.File {
		return nil, fault.Download.Errorf("Debian's packages have no file %s, which the reference OS needs", name)
	}
	return tree.ReadAll(node.Content)
}

// writeCPIO archives a tree that has only files and directories.
func writeCPIO(t *tree.Tree) ([]byte, error) {
	var out bytes.Buffer
	archive := cpio.NewWriter(&out)
	for name, node := range t.All() {
		header := &cpio.Header{Name: name[1:], Mode: cpio.TypeDir | cpio.FileMode(node.Perm)}
		var data []byte
		var err error
		if node.Kind == tree.File {
			data, err = tree.ReadAll(node.Content)
			header.Mode = cpio.TypeReg | cpio.FileMode(node.Perm)
			header.Size = int64(len(data))
		}
		if err := errors.Join(err, archive.WriteHeader(header)); err != nil {
			return nil, err
		}
		if _, err := archive.Write(data); err != nil {
			return nil, err
		}
	}
	err := archive.Close()
	return out.Bytes(), err
}
