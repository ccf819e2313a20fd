package reference

import (
	"errors"
	"os"
	"path"

	"github.com/diskfs/go-diskfs/backend/file"
	"github.com/diskfs/go-diskfs/filesystem/fat32"
	"github.com/diskfs/go-diskfs/partition/gpt"

	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/format/tree"
)

// bootLoaders has Debian's complete build of GRUB for each architecture, and the path at which the firmware looks for it.
// That build reads /EFI/debian/grub.cfg.
var bootLoaders = map[arch.Arch]struct{ from, to string }{
	arch.AMD64: {from: "/usr/lib/grub/x86_64-efi/monolithic/grubx64.efi", to: "/EFI/BOOT/BOOTX64.EFI"},
	arch.ARM64: {from: "/usr/lib/grub/arm64-efi/monolithic/grubaa64.efi", to: "/EFI/BOOT/BOOTAA64.EFI"},
}

// Paths on the EFI system partition.
const (
	kernelPath    = "/flatcar/vmlinuz-a"
	initramfsPath = "/flatcar/initramfs"
)

// espFiles returns GRUB with its config, the kernel, the initramfs and the first-boot flag.
func (p *parts) espFiles(version string) (*tree.Tree, error) {
	t, ownErr := embedded("esp")
	grub, grubErr := read(p.boot, bootLoaders[p.arch].from)
	kernel, kernelErr := read(p.boot, "/boot/vmlinuz-"+version)
	initramfs, err := p.initramfs(version)
	if err := errors.Join(ownErr, grubErr, kernelErr, err); err != nil {
		return nil, err
	}
	return t, errors.Join(
		t.Put(bootLoaders[p.arch].to, tree.NewText(string(grub))),
		t.Put(kernelPath, tree.NewText(string(kernel))),
		t.Put(initramfsPath, tree.NewText(string(initramfs))),
	)
}

// writeESP writes the EFI system partition.
func (p *parts) writeESP(disk *os.File, part *gpt.Partition, version string) error {
	t, err := p.espFiles(version)
	if err != nil {
		return err
	}
	esp, err := fat32.Create(file.New(disk, false), int64(part.Size), start(part), sector, part.Name, true)
	if err != nil {
		return err
	}
	for name, node := range t.All() {
		if node.Kind != tree.File {
			continue
		}
		if err := writeFAT(esp, name, node.Content); err != nil {
			return err
		}
	}
	return nil
}

func writeFAT(fat *fat32.FileSystem, name string, content tree.Content) error {
	data, err := tree.ReadAll(content)
	if err != nil {
		return err
	}
	if err := fat.Mkdir(path.Dir(name)); err != nil {
		return err
	}
	out, err := fat.OpenFile(name, os.O_CREATE|os.O_RDWR)
	if err != nil {
		return err
	}
	_, err = out.Write(data)
	return errors.Join(err, out.Close())
}
