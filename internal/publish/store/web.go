package store

import (
	"context"
	"io"

	"github.com/imgctl/imgctl/internal/source"
	"github.com/imgctl/imgctl/internal/source/web"
)

// Web is an address at which files are served, as nodes see them.
type Web struct {
	Env source.Env
	URL string
}

// Open implements Source.
func (w Web) Open(ctx context.Context, name string) (io.ReadCloser, error) {
	return web.Stream(ctx, w.Env, w.URL+"/"+name)
}
