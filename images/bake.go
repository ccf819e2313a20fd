package images

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/imgctl/imgctl/images/internal/ext4"
	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/base/progress"
	"github.com/imgctl/imgctl/internal/base/sparse"
	"github.com/imgctl/imgctl/internal/format/tree"
	"github.com/imgctl/imgctl/internal/source"
	"github.com/imgctl/imgctl/internal/source/toolbox"
)

// BakeRevision changes with the bytes that Bake writes and with the scripts that go with them, so that disk images are made again.
const BakeRevision = "2"

// headroom is left free on ROOT, for Ignition. The OS grows ROOT to the machine's disk only after that has run.
const headroom = 256 << 20

// Bake writes a copy of the raw disk base, with files added to its ROOT, in a platform's format. The copy goes by name into
// the empty directory dir, where scratch files stay too. The same arguments give the same bytes.
func Bake(ctx context.Context, env source.Env, base string, files *tree.Tree, p Platform, dir, name string) error {
	src, err := os.Open(base)
	if err != nil {
		return err
	}
	defer src.Close()
	l, err := readLayout(src)
	if err != nil {
		return otherLayout(p, err)
	}
	tools, err := toolbox.Open(ctx, env, toolbox.Filesystems)
	if err != nil {
		return err
	}
	// ROOT is worked on as a file of its own, since resize2fs would cut a whole disk down to its size.
	root, err := os.Create(filepath.Join(dir, "root.ext4"))
	if err != nil {
		return err
	}
	defer root.Close()
	if err := root.Truncate(length(l.root)); err != nil {
		return err
	}
	if err := sparse.Copy(ctx, sparse.Writer{File: root}, src, start(l.root), length(l.root)); err != nil {
		return err
	}
	filesystem, err := ext4.Open(ctx, tools, root.Name())
	if errors.Is(err, ext4.ErrUnusable) {
		return otherLayout(p, err)
	} else if err != nil {
		return err
	}
	lacking := ext4.Room(files) + headroom - filesystem.Free
	if lacking > 0 {
		// Inodes take a sixteenth of what is added.
		l.grow(lacking + lacking/8)
		env.Log.Stepf("growing ROOT to %s", progress.Size(length(l.root)))
		if err := filesystem.Grow(ctx, length(l.root)); err != nil {
			return err
		}
	}
	if err := filesystem.Add(ctx, files); err != nil {
		return err
	}
	if err := join(ctx, filepath.Join(dir, rawName), l, src, root, lacking > 0); err != nil {
		return err
	}
	return platforms[p].format.write(ctx, env, dir, name)
}

func otherLayout(p Platform, reason error) error {
	return fault.Input.Errorf("the base disk for %s is not laid out as Flatcar's are: %w; "+
		"choose another version in `os:`, or check IMGCTL_FLATCAR_MIRROR", p, reason)
}

// join writes base with another ROOT. What came after ROOT is the spare partition table, so a grown disk has it anew.
func join(ctx context.Context, path string, l layout, base, root *os.File, grown bool) error {
	disk, err := os.Create(path)
	if err != nil {
		return err
	}
	defer disk.Close()
	end := start(l.root) + length(l.root)
	err = errors.Join(
		disk.Truncate(l.size),
		sparse.Copy(ctx, sparse.Writer{File: disk}, base, 0, start(l.root)),
		sparse.Copy(ctx, sparse.Writer{File: disk, Offset: start(l.root)}, root, 0, length(l.root)),
	)
	if err != nil {
		return err
	}
	if grown {
		return errors.Join(l.table.Write(disk, l.size), disk.Close())
	}
	return errors.Join(sparse.Copy(ctx, sparse.Writer{File: disk, Offset: end}, base, end, l.size-end), disk.Close())
}
