// Package archive turns one file that is known by its digest into a tree.
package archive

import (
	"context"
	"fmt"

	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/format/spool"
	"github.com/imgctl/imgctl/internal/format/tree"
	"github.com/imgctl/imgctl/internal/format/unpack"
	"github.com/imgctl/imgctl/internal/source"
)

// File is an input that has yet to be fetched.
type File struct {
	Name   string
	SHA256 digest.SHA256
	// Fetch returns the path of the verified file. Fetch is not called when the cache has the tree.
	Fetch func() (string, error)
}

// Tree returns the contents of a tar or zip file.
func Tree(ctx context.Context, env source.Env, file File) (*tree.Tree, error) {
	return file.spooled(ctx, env, "archive", func(w *spool.Writer, path string) (*tree.Tree, error) { return unpack.File(ctx, w, path) })
}

// spooled returns the tree that read makes of the file, which the cache keeps under the name of a format.
func (f File) spooled(
	ctx context.Context, env source.Env, format string, read func(w *spool.Writer, path string) (*tree.Tree, error),
) (*tree.Tree, error) {
	return spool.Tree(ctx, env.Cache, digest.OfStrings(format, f.SHA256.String()), func(w *spool.Writer) (*tree.Tree, error) {
		path, err := f.Fetch()
		if err != nil {
			return nil, err
		}
		env.Log.Stepf("unpacking %s", f.Name)
		t, err := read(w, path)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", f.Name, err)
		}
		return t, nil
	})
}

// Content returns the file itself, not unpacked.
func Content(ctx context.Context, env source.Env, file File) (tree.Content, error) {
	const name = "file"
	t, err := spool.Tree(ctx, env.Cache, digest.OfStrings("file", file.SHA256.String()), func(w *spool.Writer) (*tree.Tree, error) {
		path, err := file.Fetch()
		if err != nil {
			return nil, err
		}
		content, err := w.AddFile(path)
		if err != nil {
			return nil, err
		}
		t := tree.New()
		return t, t.Put(name, tree.NewFile(0o644, content))
	})
	if err != nil {
		return nil, err
	}
	return t.Get(name).Content, nil
}
