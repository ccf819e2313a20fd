package reference

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/diskfs/go-diskfs/partition/gpt"

	"github.com/imgctl/imgctl/internal/base/command"
	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/format/squashfs"
	"github.com/imgctl/imgctl/internal/format/tree"
)

const (
	sector    = 512
	mib       = 1 << 20
	alignment = 2 * mib

	flatcarUsr  gpt.Type = "5DFBF5F4-2848-4BAC-AA5E-0D9A20B745A6"
	flatcarRoot gpt.Type = "3884DD41-8582-4404-B9A8-E9B84F2DF50E"
	// firstBootGUID is the disk GUID that Flatcar's disk images have until they are booted.
	firstBootGUID = "00000000-0000-0000-0000-000000000001"
)

// layout has Flatcar's numbers and labels, and the sizes of its LTS channel. The disk is sparse.
var layout = []gpt.Partition{
	{Index: 1, Name: "EFI-SYSTEM", Size: 128 * mib, Type: gpt.EFISystemPartition},
	{Index: 2, Name: "BIOS-BOOT", Size: 2 * mib, Type: gpt.BIOSBoot},
	{Index: 3, Name: "USR-A", Size: 1024 * mib, Type: flatcarUsr, GUID: "7130C94A-213A-4E5A-8E26-6CCE9662F132"},
	{Index: 4, Name: "USR-B", Size: 1024 * mib, Type: flatcarUsr, GUID: "E03DD35C-7C2D-4A47-B3FE-27F15780A57C"},
	{Index: 6, Name: "OEM", Size: 128 * mib, Type: gpt.LinuxFilesystem},
	{Index: 7, Name: "OEM-CONFIG", Size: 64 * mib, Type: gpt.LinuxFilesystem},
	{Index: 9, Name: "ROOT", Size: 6320 * mib, Type: flatcarRoot},
}

// writeDisk writes the disk image to the file name. Scratch files go beside it, and are removed again.
func (p *parts) writeDisk(ctx context.Context, name string) error {
	version, err := p.kernelVersion()
	if err != nil {
		return err
	}
	scratch := filepath.Join(filepath.Dir(name), "scratch")
	if err := p.addModules(ctx, version, filepath.Join(scratch, "modules")); err != nil {
		return err
	}
	for image, extension := range p.contents.extensions {
		if err := p.addImage(ctx, image, extension, scratch); err != nil {
			return err
		}
	}
	disk, err := os.Create(name)
	if err != nil {
		return err
	}
	defer disk.Close()
	partitions, err := partition(disk)
	if err != nil {
		return err
	}
	usr := io.NewOffsetWriter(disk, start(partitions["USR-A"]))
	if _, err := squashfs.Write(ctx, usr, &tree.Tree{Root: p.contents.base.Get("/usr")}, packing); err != nil {
		return err
	}
	return errors.Join(
		p.writeESP(disk, partitions["EFI-SYSTEM"], version),
		p.writeOEM(ctx, name, partitions["OEM"], scratch),
		p.writeExt4(ctx, name, partitions["ROOT"]),
		disk.Close(),
		os.RemoveAll(scratch),
	)
}

// packing is without compression: an emulated guest reads many small pieces of programs, and is slow to decompress them.
var packing = squashfs.Options{BlockSize: 64 << 10, Plain: true}

// addImage packs an extension into a file in scratch, and puts that file into the base at the path image.
func (p *parts) addImage(ctx context.Context, image string, extension *tree.Tree, scratch string) error {
	out, err := os.Create(filepath.Join(scratch, path.Base(image)))
	if err != nil {
		return err
	}
	_, err = squashfs.Write(ctx, out, extension, packing)
	if err := errors.Join(err, out.Close()); err != nil {
		return err
	}
	sum, size, err := digest.OfFile(out.Name())
	if err != nil {
		return err
	}
	return p.contents.base.Put(image, tree.NewFile(0o644, tree.OnDisk{Path: out.Name(), Length: size, SHA256: sum}))
}

// fixedUUID keeps chance out of the disk, so that the same packages give the same bytes.
func fixedUUID(p *gpt.Partition) string { return fmt.Sprintf("696D6763-746C-4000-8000-%012d", p.Index) }

func start(p *gpt.Partition) int64 { return int64(p.Start) * sector }

// placed returns the partitions of the layout by label, each in its place, and the size of their disk.
func placed() (byLabel map[string]*gpt.Partition, size int64) {
	byLabel = map[string]*gpt.Partition{}
	at := uint64(alignment)
	for _, p := range layout {
		p.Start = at / sector
		at += p.Size
		p.End = at/sector - 1
		p.GUID = cmp.Or(p.GUID, fixedUUID(&p))
		byLabel[p.Name] = &p
	}
	return byLabel, int64(at + alignment)
}

// partition sizes the disk, writes its partition table, and returns the partitions by label.
func partition(disk *os.File) (map[string]*gpt.Partition, error) {
	table := &gpt.Table{LogicalSectorSize: sector, PhysicalSectorSize: sector, ProtectiveMBR: true, GUID: firstBootGUID}
	byLabel, size := placed()
	for _, p := range layout {
		table.Partitions = append(table.Partitions, byLabel[p.Name])
	}
	return byLabel, errors.Join(disk.Truncate(size), table.Write(disk, size))
}

func (p *parts) writeExt4(ctx context.Context, disk string, part *gpt.Partition) error {
	uuid := fixedUUID(part)
	extended := fmt.Sprintf("offset=%d,root_owner=0:0,nodiscard,assume_storage_prezeroed=1,hash_seed=%s", start(part), uuid)
	size := fmt.Sprintf("%dk", part.Size>>10)
	_, err := p.tools.Run(ctx, "mke2fs", "-q", "-F", "-t", "ext4", "-b", "4096", "-I", "256",
		"-L", part.Name, "-U", uuid, "-E", extended, disk, size)
	return err
}

// writeOEM writes the OEM partition, with its settings for GRUB. scratch must be beside the disk.
func (p *parts) writeOEM(ctx context.Context, disk string, part *gpt.Partition, scratch string) error {
	const name = "grub.cfg"
	settings, err := files.ReadFile("files/oem/" + name)
	if err != nil {
		return err
	}
	staged := filepath.Join(scratch, name)
	// debugfs copies the file's mode, which must not depend on the umask.
	if err := errors.Join(os.WriteFile(staged, settings, 0o644), os.Chmod(staged, 0o644), p.writeExt4(ctx, disk, part)); err != nil {
		return err
	}
	// debugfs gives a meaning to spaces and question marks, so it gets relative paths.
	device := fmt.Sprintf("../%s?offset=%d", filepath.Base(disk), start(part))
	cmd, err := p.tools.Command(ctx, "debugfs", "-w", "-R", "write "+name+" "+name, device)
	if err != nil {
		return err
	}
	cmd.Dir = scratch
	out, err := command.Output(cmd)
	// debugfs succeeds whatever its command does.
	if err == nil && !strings.Contains(out, "Allocated inode") {
		return fault.Host.Errorf("debugfs did not write %s to the OEM partition; is the cache's disk full?", name)
	}
	return err
}
