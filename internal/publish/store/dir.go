package store

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/base/sparse"
	"github.com/imgctl/imgctl/internal/base/userfile"
)

// Dir is a directory of this machine. It need not exist.
type Dir string

// unfinished is the folder that holds files while they are written. The next publisher removes what a killed one left there.
const unfinished = ".unfinished"

func (d Dir) path(name string) string { return filepath.Join(string(d), name) }

// Open implements Source.
func (d Dir) Open(_ context.Context, name string) (io.ReadCloser, error) {
	return userfile.Open(d.path(name))
}

// Size implements Store.
func (d Dir) Size(_ context.Context, name string) (int64, error) {
	info, err := os.Stat(d.path(name))
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

// Digest implements Store.
func (d Dir) Digest(ctx context.Context, name string) (digest.SHA256, error) {
	return Hash(ctx, d, name)
}

// Put implements Store. A disk image's empty space is not written.
func (d Dir) Put(ctx context.Context, o Object) error {
	for _, dir := range []string{d.path(unfinished), filepath.Dir(d.path(o.Name))} {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
	}
	r, err := o.Open()
	if err != nil {
		return err
	}
	defer r.Close()
	f, err := os.Create(d.path(unfinished + "/" + rand.Text()))
	if err != nil {
		return err
	}
	if err := errors.Join(sparse.Fill(ctx, f, r), f.Sync(), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), d.path(o.Name))
}

// Delete implements Store.
func (d Dir) Delete(_ context.Context, name string) error { return os.RemoveAll(d.path(name)) }

// Lock implements Store. It locks the directory itself, and so leaves no file.
func (d Dir) Lock(ctx context.Context, waiting func()) (context.Context, func(), error) {
	if err := os.MkdirAll(string(d), 0o755); err != nil {
		return nil, nil, err
	}
	lock := flock.New(string(d), flock.SetFlag(os.O_RDONLY))
	got, err := lock.TryLock()
	if err == nil && !got {
		waiting()
		_, err = lock.TryLockContext(ctx, 50*time.Millisecond)
	}
	if err != nil {
		return nil, nil, fault.Host.Errorf("cannot lock %s: %w; publish to a local file system, and sync from there", d, err)
	}
	return ctx, func() {
		_ = os.RemoveAll(d.path(unfinished)) // The next publisher tries again.
		_ = lock.Close()
	}, nil
}
