package images

import (
	"archive/tar"
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"strings"

	"github.com/mholt/archives"

	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/base/sparse"
	"github.com/imgctl/imgctl/internal/source"
	"github.com/imgctl/imgctl/internal/source/toolbox"
)

// read converts the file from into the raw disk to. It may use the file up.
func (f *format) read(ctx context.Context, box toolbox.Box, from, to string) error {
	switch f {
	case raw:
		return os.Rename(from, to)
	case ova:
		return readOVA(ctx, box, from, to)
	case gceArchive:
		return expand(ctx, from, to, archives.Gz{}, func(r io.Reader) (io.Reader, error) {
			archive := tar.NewReader(r)
			header, err := archive.Next()
			if err == nil && header.Name != rawName {
				err = errors.New("it does not start with " + rawName)
			}
			return archive, err
		})
	}
	return qemuImg(ctx, box, "", "convert", "-f", f.driver, "-O", "raw", from, to)
}

// unpack converts the download of a platform's base into the raw disk to. Both paths are absolute.
func unpack(ctx context.Context, env source.Env, p Platform, download, to string) error {
	box, err := toolbox.Open(ctx, env, toolbox.Disks)
	if err != nil {
		return err
	}
	from := download
	if strings.HasSuffix(p.baseFile(), ".bz2") {
		from += ".plain"
		err = expand(ctx, download, from, archives.Bz2{}, func(r io.Reader) (io.Reader, error) { return r, nil })
	}
	if err == nil {
		err = platforms[p].baseFormat.read(ctx, box, from, to)
	}
	if err != nil {
		return fault.Download.Errorf("Flatcar's %s cannot be read: %w; choose another version in `os:`", p.baseFile(), err)
	}
	return nil
}

// expand writes the part of a compressed file that pick returns, as a sparse file.
func expand(ctx context.Context, from, to string, compression archives.Decompressor, pick func(io.Reader) (io.Reader, error)) error {
	src, err := os.Open(from)
	if err != nil {
		return err
	}
	defer src.Close()
	plain, err := compression.OpenReader(bufio.NewReader(src))
	if err != nil {
		return err
	}
	defer plain.Close()
	part, err := pick(plain)
	if err != nil {
		return err
	}
	dst, err := os.Create(to)
	if err != nil {
		return err
	}
	return errors.Join(sparse.Fill(ctx, dst, part), dst.Close())
}
