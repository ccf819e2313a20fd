// Package cache keeps downloads and what is derived from them, for any number of processes at once.
//
// An entry is made in a scratch directory, flushed to the disk and renamed into place, so it is either whole or absent.
package cache

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sync/errgroup"

	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/base/fault"
)

// Cache is a directory of entries, each named by a kind and a key.
type Cache struct {
	root string
	// used, if set, gets the path below root of each entry that is found.
	used *sync.Map
}

// Default opens the cache in IMGCTL_CACHE, else in the user's cache directory.
func Default() (*Cache, error) {
	if dir := os.Getenv("IMGCTL_CACHE"); dir != "" {
		return Open(dir)
	}
	dir, err := os.UserCacheDir()
	if err != nil {
		return nil, fault.Host.Errorf("no place for the cache: %w; set IMGCTL_CACHE to a directory", err)
	}
	return Open(filepath.Join(dir, "imgctl"))
}

// Open opens the cache in dir, and creates the directory if need be.
func Open(dir string) (*Cache, error) {
	const unusable = "cannot use the cache: %w; set IMGCTL_CACHE to a directory that you can write"
	root, err := filepath.Abs(dir)
	if err != nil {
		return nil, fault.Host.Errorf(unusable, err)
	}
	if err := os.MkdirAll(filepath.Join(root, scratchDir), 0o755); err != nil {
		return nil, fault.Host.Errorf(unusable, err)
	}
	return &Cache{root: root}, nil
}

// Root is the cache's directory.
func (c *Cache) Root() string { return c.root }

// Path is where an entry is, or will be.
func (c *Cache) Path(kind string, key digest.SHA256) string {
	return filepath.Join(c.root, kind, key.String())
}

// useGrain is how much later than its recorded time an entry may have been used.
const useGrain = time.Minute

// Has reports whether an entry exists. Asking counts as a use.
func (c *Cache) Has(kind string, key digest.SHA256) bool {
	path := c.Path(kind, key)
	info, err := os.Stat(path)
	if err != nil {
		return false
	}
	if c.used != nil {
		c.used.Store(kind+"/"+key.String(), true)
	}
	if now := time.Now(); now.Sub(info.ModTime()) > useGrain {
		_ = os.Chtimes(path, now, now) // At worst the entry is pruned early, and made again.
	}
	return true
}

// Dir returns the directory of an entry. If there is none, fill makes its contents in the directory that it is given,
// while other callers with that key wait.
func (c *Cache) Dir(ctx context.Context, kind string, key digest.SHA256, fill func(dir string) error) (string, error) {
	final := c.Path(kind, key)
	if c.Has(kind, key) {
		return final, nil
	}
	unlock, err := c.Lock(ctx, kind, key)
	if err != nil {
		return "", err
	}
	defer unlock()
	if c.Has(kind, key) {
		return final, nil
	}
	dir, release, err := c.Scratch()
	if err != nil {
		return "", err
	}
	defer release()
	if err := fill(dir); err != nil {
		return "", err
	}
	if err := flush(dir); err != nil {
		return "", err
	}
	return final, os.Rename(dir, final)
}

// Lock takes an entry's lock, which counts as a use. The kernel releases the lock if the process dies.
func (c *Cache) Lock(ctx context.Context, kind string, key digest.SHA256) (unlock func(), err error) {
	if err := os.MkdirAll(filepath.Join(c.root, kind), 0o755); err != nil {
		return nil, err
	}
	c.Has(kind, key)
	lock := flock.New(c.Path(kind, key) + lockSuffix)
	if _, err := lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return nil, fmt.Errorf("waiting for another build's work in the cache: %w", err)
	}
	return func() { _ = lock.Close() }, nil
}

// Evict removes a damaged entry, so that its next user makes it anew.
func (c *Cache) Evict(kind string, key digest.SHA256) error {
	dir, release, err := c.Scratch()
	if err != nil {
		return err
	}
	defer release()
	if err := os.Rename(c.Path(kind, key), filepath.Join(dir, "evicted")); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Damaged evicts an entry that could not be read for a reason, and returns the error for the user.
func (c *Cache) Damaged(kind string, key digest.SHA256, reason error) error {
	return errors.Join(fault.Host.Errorf("the cache was damaged (%w); run the command again", reason), c.Evict(kind, key))
}

// flush writes every file below root to the disk.
func flush(root string) error {
	var group errgroup.Group
	group.SetLimit(32) // Concurrent flushes share journal commits.
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			group.Go(func() error { return flushFile(path) })
		}
		return err
	})
	return errors.Join(err, group.Wait())
}

func flushFile(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
