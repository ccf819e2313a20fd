package reference

import (
	"compress/gzip"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/cavaliergopher/cpio"
	"github.com/diskfs/go-diskfs/backend/file"
	"github.com/diskfs/go-diskfs/filesystem/fat32"
	"github.com/diskfs/go-diskfs/partition/gpt"

	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/source"
)

// Netboot returns the paths of the kernel and the initrd with which the system runs from memory. Both come from its disk.
// As Flatcar's does, the initrd has all of /usr as the file /usr.squashfs.
func (s System) Netboot(ctx context.Context, env source.Env, a arch.Arch) (kernel, initrd string, err error) {
	const kernelName, initrdName = "vmlinuz", "image.cpio.gz"
	disk, err := s.Disk(ctx, env, a)
	if err != nil {
		return "", "", err
	}
	entry, err := env.Cache.Dir(ctx, "reference", digest.OfStrings("netboot", filepath.Base(filepath.Dir(disk))), func(dir string) error {
		return writeNetboot(disk, filepath.Join(dir, kernelName), filepath.Join(dir, initrdName))
	})
	return filepath.Join(entry, kernelName), filepath.Join(entry, initrdName), err
}

func writeNetboot(diskPath, kernelTo, initrdTo string) error {
	disk, err := os.Open(diskPath)
	if err != nil {
		return err
	}
	defer disk.Close()
	partitions, _ := placed()
	boot := partitions["EFI-SYSTEM"]
	esp, err := fat32.Read(file.New(disk, true), int64(boot.Size), start(boot), sector)
	if err != nil {
		return err
	}
	kernel, kernelErr := esp.ReadFile(kernelPath[1:])
	initramfs, initramfsErr := esp.ReadFile(initramfsPath[1:])
	usr, err := squashfsIn(disk, partitions["USR-A"])
	if err := errors.Join(kernelErr, initramfsErr, err); err != nil {
		return err
	}
	return errors.Join(os.WriteFile(kernelTo, kernel, 0o644), writeInitrd(initrdTo, initramfs, usr))
}

// squashfsIn returns the part of a partition that its file system takes, in whole pages.
func squashfsIn(disk *os.File, part *gpt.Partition) (*io.SectionReader, error) {
	const bytesUsedAt, page = 40, 4096
	var used int64
	err := binary.Read(io.NewSectionReader(disk, start(part)+bytesUsedAt, 8), binary.LittleEndian, &used)
	return io.NewSectionReader(disk, start(part), (used+page-1)/page*page), err
}

// writeInitrd writes two cpio archives in a row, which the kernel unpacks into one tree.
func writeInitrd(path string, initramfs []byte, usr *io.SectionReader) error {
	out, err := os.Create(path)
	if err != nil {
		return err
	}
	// An emulated guest is slow to decompress.
	stored, _ := gzip.NewWriterLevel(out, gzip.NoCompression) // The level is valid.
	_, firstErr := stored.Write(initramfs)
	archive := cpio.NewWriter(stored)
	headerErr := archive.WriteHeader(&cpio.Header{Name: "usr.squashfs", Mode: cpio.TypeReg | 0o644, Size: usr.Size()})
	_, err = io.Copy(archive, usr)
	return errors.Join(firstErr, headerErr, err, archive.Close(), stored.Close(), out.Close())
}
