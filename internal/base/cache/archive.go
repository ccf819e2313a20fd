package cache

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/base/sparse"
)

// labelName is the first file of an archive. It says what the entries are for.
const labelName = "imgctl-cache.json"

// ErrNoArchive says that a file is damaged, or is not from Export.
var ErrNoArchive = errors.New("it is damaged, or is no archive of imgctl's cache")

// Recording returns the same cache, with an empty record of the entries that are found in it, for Export.
func (c *Cache) Recording() *Cache { return &Cache{root: c.root, used: &sync.Map{}} }

// IsRecording reports whether the cache came from Recording.
func (c *Cache) IsRecording() bool { return c.used != nil }

// Export writes the recorded entries as a tar file with zstd, and returns their number. It leaves out some kinds.
func (c *Cache) Export(ctx context.Context, w io.Writer, label []byte, leftOut []string) (int, error) {
	var names []string
	for name := range c.used.Range {
		if !slices.Contains(leftOut, path.Dir(name.(string))) {
			names = append(names, name.(string))
		}
	}
	slices.Sort(names)
	packed, err := zstd.NewWriter(w)
	if err != nil {
		return 0, err
	}
	archive := tar.NewWriter(packed)
	if err = archive.WriteHeader(&tar.Header{Name: labelName, Mode: 0o644, Size: int64(len(label))}); err == nil {
		_, err = archive.Write(label)
	}
	for _, name := range names {
		if err == nil {
			err = fs.WalkDir(os.DirFS(c.root), name, func(name string, _ fs.DirEntry, err error) error {
				if err := errors.Join(err, context.Cause(ctx)); err != nil {
					return err
				}
				return c.addFile(archive, name)
			})
		}
	}
	return len(names), errors.Join(err, archive.Close(), packed.Close())
}

// addFile records no time and no owner. The entries that are exported have no links.
func (c *Cache) addFile(archive *tar.Writer, name string) error {
	f, err := os.Open(filepath.Join(c.root, name))
	if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	if info.IsDir() {
		return archive.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: name, Mode: 0o755})
	}
	if err := archive.WriteHeader(&tar.Header{Name: name, Mode: int64(info.Mode().Perm()), Size: info.Size()}); err != nil {
		return err
	}
	_, err = io.Copy(archive, f)
	return err
}

// Import adds those entries of an archive that the cache lacks, and returns their number. It adds none unless accept takes the
// label and the whole archive is sound.
func (c *Cache) Import(ctx context.Context, r io.Reader, accept func(label []byte) error) (added int, _ error) {
	unpacked, err := zstd.NewReader(r)
	if err != nil {
		return 0, err
	}
	defer unpacked.Close()
	archive := tar.NewReader(unpacked)
	if header, err := archive.Next(); err != nil || header.Name != labelName {
		return 0, ErrNoArchive
	}
	label, err := io.ReadAll(io.LimitReader(archive, 1<<20))
	if err != nil {
		return 0, ErrNoArchive
	}
	if err := accept(label); err != nil {
		return 0, err
	}
	dir, release, err := c.Scratch()
	if err != nil {
		return 0, err
	}
	defer release()
	if err = extract(ctx, archive, dir); err == nil {
		_, err = io.Copy(io.Discard, unpacked) // The checksum is at the very end.
	}
	if _, onDisk := errors.AsType[*fs.PathError](err); err != nil && !onDisk && ctx.Err() == nil {
		return 0, fmt.Errorf("%w (%w)", ErrNoArchive, err)
	}
	if err != nil {
		return 0, err
	}
	if err := flush(dir); err != nil {
		return 0, err
	}
	return c.takeAll(dir)
}

// extract writes only directories and regular files, and only below an entry.
func extract(ctx context.Context, archive *tar.Reader, dir string) error {
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		kind, rest, _ := strings.Cut(header.Name, "/")
		key, _, _ := strings.Cut(rest, "/")
		plain := header.Typeflag == tar.TypeDir || header.Typeflag == tar.TypeReg
		if _, err := digest.Parse(key); err != nil || !plain || !fs.ValidPath(header.Name) || kind == scratchDir {
			return fmt.Errorf("it has %q", header.Name)
		}
		if err := extractFile(ctx, archive, header, filepath.Join(dir, header.Name)); err != nil {
			return err
		}
	}
}

func extractFile(ctx context.Context, contents io.Reader, header *tar.Header, to string) error {
	if header.Typeflag == tar.TypeDir {
		return os.MkdirAll(to, 0o755)
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o755); err != nil {
		return err
	}
	f, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, header.FileInfo().Mode().Perm()|0o400)
	if err != nil {
		return err
	}
	return errors.Join(sparse.Fill(ctx, f, contents), f.Close())
}

// takeAll moves the entries that the cache lacks out of dir.
func (c *Cache) takeAll(dir string) (added int, _ error) {
	names, err := fs.Glob(os.DirFS(dir), "*/*")
	for _, name := range names {
		final := filepath.Join(c.root, name)
		if _, absent := os.Stat(final); absent != nil {
			err = errors.Join(err, os.MkdirAll(filepath.Dir(final), 0o755), os.Rename(filepath.Join(dir, name), final))
			added++
		}
	}
	return added, err
}
