package publish

import (
	"context"
	"strings"

	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/publish/store"
	"github.com/imgctl/imgctl/internal/source/web"
)

// website is a site as nodes see it, through a web server. It can only be read.
type website struct{ files store.Web }

var errReadOnly = fault.Input.Errorf("nothing can be written to a web address; publish to the directory or the bucket that it serves")

func openWebsite(at address) (Destination, error) {
	return website{store.Web{Env: at.env, URL: strings.TrimRight(at.text, "/")}}, nil
}

func (w website) String() string { return web.Redact(w.files.URL) }

// CheckWritable implements Destination.
func (website) CheckWritable(string) error { return errReadOnly }

// Publish implements Destination.
func (website) Publish(context.Context, Publisher) (Published, error) {
	return Published{}, errReadOnly
}

// Rollout implements Destination.
func (website) Rollout(Editor) (Rollout, error) { return Rollout{}, errReadOnly }

// Catalog implements Destination.
func (w website) Catalog(ctx context.Context) (Catalog, error) { return readSiteCatalog(ctx, w.files) }
