package images

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/imgctl/imgctl/internal/baseos"
	"github.com/imgctl/imgctl/internal/source"
	"github.com/imgctl/imgctl/internal/source/toolbox"
)

// Overlay makes a qcow2 file in the empty directory dir, and returns its path. The file reads as a platform's baked disk,
// but has the OEM partition of QEMU's base, so that booting it calls no cloud. The baked disk is never written to.
func Overlay(ctx context.Context, env source.Env, target baseos.Target, p Platform, baked, dir string) (string, error) {
	const overlay, backing, donor, table = "overlay.qcow2", "baked", "qemu.raw", "table.raw"
	box, err := toolbox.Open(ctx, env, toolbox.Disks)
	if err != nil {
		return "", err
	}
	qemuBase, err := BaseDisk(ctx, env, target, QEMU)
	if err != nil {
		return "", err
	}
	if baked, err = filepath.Abs(baked); err != nil {
		return "", err
	}
	driver := platforms[p].format.driver
	attach := os.Symlink
	if driver == "" {
		// QEMU cannot read an archive, so the overlay rests on the disk that is unpacked from it.
		driver = raw.driver
		attach = func(from, to string) error { return platforms[p].format.read(ctx, box, from, to) }
	}
	if err := errors.Join(attach(baked, filepath.Join(dir, backing)), os.Symlink(qemuBase, filepath.Join(dir, donor))); err != nil {
		return "", err
	}
	if err := qemuImg(ctx, box, dir, "create", "-f", "qcow2", "-b", backing, "-F", driver, overlay); err != nil {
		return "", err
	}
	if err := qemuImg(ctx, box, dir, "dd", "-f", "qcow2", "bs=1M", "count=1", "if="+overlay, "of="+table); err != nil {
		return "", err
	}
	from, fromErr := oemOf(filepath.Join(dir, donor))
	to, err := oemOf(filepath.Join(dir, table))
	if err := errors.Join(fromErr, err); err != nil {
		return "", otherLayout(p, err)
	}
	if from.Size != to.Size {
		return "", otherLayout(p, errors.New("its OEM partition has another size than that for QEMU"))
	}
	donorOEM := fmt.Sprintf("driver=raw,offset=%d,size=%d,file.filename=%s", start(from), length(from), donor)
	overlayOEM := fmt.Sprintf("driver=raw,offset=%d,size=%d,file.driver=qcow2,file.file.filename=%s", start(to), length(to), overlay)
	err = qemuImg(ctx, box, dir, "convert", "-n", "--image-opts", donorOEM, "--target-image-opts", overlayOEM)
	return filepath.Join(dir, overlay), err
}
