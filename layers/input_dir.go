package layers

import (
	"context"

	"github.com/imgctl/imgctl/internal/lock"
	"github.com/imgctl/imgctl/internal/source"
	"github.com/imgctl/imgctl/internal/source/dir"
	"github.com/imgctl/imgctl/internal/tree"
)

// dirInput has no pin: its files are part of the project, as the lock is.
type dirInput struct {
	path  string
	stock bool
}

func (dirInput) request() string    { return "" }
func (dirInput) local() bool        { return true }
func (dirInput) fits(lock.Pin) bool { return true }

func (dirInput) resolve(context.Context, source.Env) (lock.Pin, error) { return lock.Pin{}, nil }

func (in dirInput) files(context.Context, source.Env, lock.Pin) (*tree.Tree, error) {
	if in.stock {
		return dir.Embedded(catalog, in.path)
	}
	return dir.Tree(in.path)
}
