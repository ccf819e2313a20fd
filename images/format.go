package images

import (
	"bufio"
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/klauspost/compress/gzip"

	"github.com/imgctl/imgctl/internal/base/command"
	"github.com/imgctl/imgctl/internal/source"
	"github.com/imgctl/imgctl/internal/source/toolbox"
)

// format is a way to store a disk in a file.
type format struct {
	name, suffix string
	// driver is QEMU's name for the format, and options are for writing it. Both are empty for an archive.
	driver, options string
	// makeReproducible takes out of a written file what qemu-img leaves to the clock and to chance.
	makeReproducible func(*os.File) error
}

var (
	raw = &format{name: "raw", suffix: ".raw", driver: "raw"}
	// Layers and Flatcar's /usr are compressed already, so the clusters are not.
	qcow2      = &format{name: "qcow2", suffix: ".qcow2", driver: "qcow2", options: "compat=0.10"}
	streamVMDK = &format{
		name:             "stream VMDK",
		suffix:           ".vmdk",
		driver:           "vmdk",
		options:          "subformat=streamOptimized,adapter_type=lsilogic",
		makeReproducible: fixVMDKContentID,
	}
	fixedVHD = &format{
		name:             "fixed VHD",
		suffix:           ".vhd",
		driver:           "vpc",
		options:          "subformat=fixed,force_size=on",
		makeReproducible: fixVHDFooter,
	}
	gceArchive = &format{name: "disk.raw in a tar.gz", suffix: ".tar.gz"}
	ova        = &format{name: "OVA", suffix: ".ova"}
)

// rawName is the name of every raw disk while it is worked on, since GCE wants that name in its archives.
const rawName = "disk.raw"

// write stores the raw disk in dir as the file name there. It may use the disk up.
func (f *format) write(ctx context.Context, env source.Env, dir, name string) error {
	from, to := filepath.Join(dir, rawName), filepath.Join(dir, name)
	if f == raw {
		return os.Rename(from, to)
	}
	if f == ova {
		return writeOVA(ctx, env, dir, name)
	}
	box, err := toolbox.Open(ctx, env, toolbox.Disks)
	if err != nil {
		return err
	}
	if f == gceArchive {
		return writeArchive(ctx, box, dir, to)
	}
	if err := qemuImg(ctx, box, dir, "convert", "-f", "raw", "-O", f.driver, "-o", f.options, rawName, name); err != nil {
		return err
	}
	if f.makeReproducible == nil {
		return nil
	}
	file, err := os.OpenFile(to, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	return errors.Join(f.makeReproducible(file), file.Close())
}

// qemuImg runs qemu-img in a directory, so that no path of the user's can be read as one of its options or protocols.
func qemuImg(ctx context.Context, box toolbox.Box, dir string, args ...string) error {
	cmd, err := box.Command(ctx, "qemu-img", args...)
	if err != nil {
		return err
	}
	cmd.Dir = dir
	_, err = command.Output(cmd)
	return err
}

// writeArchive has GNU tar write the sparse member, which Go's library cannot.
func writeArchive(ctx context.Context, box toolbox.Box, dir, to string) error {
	// Where the file system has its holes differs from host to host, so tar looks for zeros itself.
	cmd, err := box.Command(ctx, "tar", "--create", "--file=-", "--format=oldgnu", "--sparse", "--hole-detection=raw",
		"--mtime=@0", "--owner=0", "--group=0", "--numeric-owner", "--mode=0644", rawName)
	if err != nil {
		return err
	}
	file, err := os.Create(to)
	if err != nil {
		return err
	}
	buffer := bufio.NewWriterSize(file, 1<<20)
	compressor := gzip.NewWriter(buffer)
	cmd.Dir = dir
	cmd.Stdout = compressor
	err = cmd.Run()
	// A failed write explains why tar was cut off, so it comes first.
	return errors.Join(compressor.Close(), buffer.Flush(), file.Close(), err)
}
