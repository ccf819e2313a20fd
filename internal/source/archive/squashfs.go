package archive

import (
	"context"
	"fmt"
	"os"

	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/format/spool"
	"github.com/imgctl/imgctl/internal/format/squashfs/reader"
	"github.com/imgctl/imgctl/internal/format/tree"
	"github.com/imgctl/imgctl/internal/source"
)

// maxContents bounds what is copied into the cache. Holes let a tiny image state any size.
const maxContents = 64 << 30

// otherFormats are what else systemd merges, each with the bytes that it has at an offset.
var otherFormats = []struct {
	name   string
	offset int64
	magic  string
}{
	{"a disk with partitions", 512, "EFI PART"},
	{"a disk with partitions", 4096, "EFI PART"},
	{"erofs", 1024, "\xe2\xe1\xf5\xe0"},
	{"btrfs", 65600, "_BHRfS_M"},
	{"xfs", 0, "XFSB"},
	{"ext4", 1080, "\x53\xef"},
}

// Squashfs returns the contents of a squashfs image.
func Squashfs(ctx context.Context, env source.Env, file File) (*tree.Tree, error) {
	return file.spooled(ctx, env, "squashfs", func(w *spool.Writer, path string) (*tree.Tree, error) {
		f, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer f.Close()
		t, err := readSquashfs(f)
		if err != nil {
			return nil, fault.Input.Errorf("%w", err)
		}
		return t, spoolAll(w, t)
	})
}

func readSquashfs(f *os.File) (*tree.Tree, error) {
	has := func(offset int64, magic string) bool {
		found := make([]byte, len(magic))
		_, err := f.ReadAt(found, offset)
		return err == nil && string(found) == magic
	}
	for _, other := range otherFormats {
		if !has(0, "hsqs") && has(other.offset, other.magic) {
			return nil, fmt.Errorf("it is %s, and imgctl reads only squashfs; "+
				"unpack it with `systemd-dissect --copy-from IMAGE / DIR`, and use `dir:`", other.name)
		}
	}
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	var special []string
	t, err := reader.Read(f, info.Size(), func(path string, _ bool) { special = append(special, path) })
	if err != nil {
		return nil, fmt.Errorf("%w; name a whole squashfs image", err)
	}
	for _, name := range special {
		t.Notef(name, "is left out, as a layer holds no device, pipe or socket, and deletes no file")
	}
	for name, node := range t.All() {
		stored := node.Xattrs
		node.Xattrs = nil
		for _, attr := range stored {
			t.SetXattr(name, node, attr)
		}
	}
	return t, nil
}

// spoolAll copies the contents of a tree's files into the spool.
func spoolAll(w *spool.Writer, t *tree.Tree) error {
	room := int64(maxContents)
	for _, node := range t.All() {
		if node.Kind == tree.File {
			room -= min(node.Content.Size(), maxContents+1)
		}
		if room < 0 {
			return fault.Input.Errorf("its files add up to more than %d GiB; name another image", maxContents>>30)
		}
	}
	return w.AddTree(t)
}
