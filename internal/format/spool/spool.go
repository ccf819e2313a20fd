// Package spool keeps a tree in the cache: its contents end to end in one file, and its metadata in an index.
// An input is therefore unpacked once, and later builds read only the index until they need a file's bytes.
package spool

import (
	"bufio"
	"context"
	"errors"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"

	"github.com/imgctl/imgctl/internal/base/cache"
	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/format/tree"
)

const (
	// kind changes with the format of the index, and with what unpacking makes of an input.
	kind      = "trees-1"
	dataFile  = "data"
	indexFile = "index"
)

// Fill makes a tree whose files all have their Content from w.
type Fill func(w *Writer) (*tree.Tree, error)

// Has reports whether Tree would find the tree without calling fill.
func Has(c *cache.Cache, key digest.SHA256) bool { return c.Has(kind, key) }

// Tree returns the tree that is cached under key, calling fill if there is none or its index is damaged.
// The caller owns the result and may change it.
func Tree(ctx context.Context, c *cache.Cache, key digest.SHA256, fill Fill) (*tree.Tree, error) {
	for retried := false; ; retried = true {
		dir, err := c.Dir(ctx, kind, key, func(dir string) error { return write(ctx, dir, fill) })
		if err != nil {
			return nil, err
		}
		s := &store{path: filepath.Join(dir, dataFile), evict: func() error { return c.Evict(kind, key) }}
		t, err := readIndex(filepath.Join(dir, indexFile), s)
		if err == nil || retried {
			return t, err
		}
		if err := s.evict(); err != nil {
			return nil, err
		}
	}
}

func write(ctx context.Context, dir string, fill Fill) error {
	f, err := os.Create(filepath.Join(dir, dataFile))
	if err != nil {
		return err
	}
	defer f.Close()
	w := &Writer{out: bufio.NewWriterSize(f, 256<<10), store: &store{path: f.Name()}, interrupted: ctx.Err}
	t, err := fill(w)
	if err != nil {
		return err
	}
	if err := errors.Join(w.out.Flush(), f.Close()); err != nil {
		return err
	}
	return writeIndex(filepath.Join(dir, indexFile), t, w.size)
}

// Writer takes the contents of a tree that is being filled.
type Writer struct {
	out         *bufio.Writer
	store       *store
	size        int64
	interrupted func() error
}

// Add stores what r yields. The content cannot be opened until Tree has returned.
func (w *Writer) Add(r io.Reader) (tree.Content, error) {
	if err := w.interrupted(); err != nil {
		return nil, err
	}
	crc := crc32.New(castagnoli)
	sum, size, err := digest.Copy(io.MultiWriter(w.out, crc), r)
	c := &content{store: w.store, extent: extent{Offset: w.size, Size: size, SHA256: sum, CRC: crc.Sum32()}}
	w.size += size
	return c, err
}

// AddFile stores the bytes of a file of the host.
func (w *Writer) AddFile(path string) (tree.Content, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return w.Add(f)
}

// AddTree stores the contents of all files of a tree, and has the tree's nodes refer to the stored ones.
func (w *Writer) AddTree(t *tree.Tree) error {
	stored := map[*tree.Node]bool{}
	for _, node := range t.All() {
		if node.Kind != tree.File || stored[node] {
			continue
		}
		r, err := node.Content.Open()
		if err != nil {
			return err
		}
		node.Content, err = w.Add(r)
		if err := errors.Join(err, r.Close()); err != nil {
			return err
		}
		stored[node] = true
	}
	return nil
}
