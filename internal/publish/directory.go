package publish

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/imgctl/imgctl/internal/artifact/feed"
	"github.com/imgctl/imgctl/internal/artifact/release"
	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/format/tree"
	"github.com/imgctl/imgctl/internal/publish/store"
	"github.com/imgctl/imgctl/internal/source"
)

// directory is a site on this machine, which its owner serves or syncs to a server.
type directory struct{ site }

func openDirectory(at address) (Destination, error) {
	path := at.text
	if !filepath.IsAbs(path) {
		path = filepath.Join(at.baseDir, path)
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	return directory{site{name: path, files: store.Dir(path)}}, nil
}

// CheckWritable implements Destination.
func (d directory) CheckWritable(distDir string) error {
	built, err := filepath.Abs(distDir)
	if err != nil {
		return err
	}
	if tree.Within(d.name, built) || tree.Within(built, d.name) {
		return fault.Input.Errorf("%s overlaps %s, which builds replace; publish to a directory of its own, such as public", d, distDir)
	}
	return nil
}

// Publish implements Destination.
func (d directory) Publish(ctx context.Context, p Publisher) (Published, error) {
	if !p.New {
		if err := d.refuseWipe(ctx, p.Env, p.Bundle.Release); err != nil {
			return Published{}, err
		}
	}
	return d.site.Publish(ctx, p)
}

// refuseWipe returns an error if the directory has no release while the address in r serves some. Syncing the directory
// to that address would take the earlier releases from the nodes.
func (d directory) refuseWipe(ctx context.Context, env source.Env, r release.Release) error {
	if _, err := d.files.Size(ctx, latestName); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	names := []string{latestName}
	for _, l := range r.Layers {
		names = append(names, manifestName(l.Extension()))
	}
	for _, name := range slices.Compact(names) {
		data, err := readIfThere(ctx, store.Web{Env: env, URL: r.URL}, name)
		if err != nil {
			return fmt.Errorf("%s has no release yet, and whether %s has any could not be found out: %w\n"+
				"if it has none, add --new", d, r.URL, err)
		}
		if listsReleases(data) {
			return fault.Input.Errorf("%s has no release, but %s/%s exists, and syncing the one to the other would wipe that feed; "+
				"copy what is published into the directory first, or add --new to start afresh", d, r.URL, name)
		}
	}
	return nil
}

// listsReleases tells a manifest or a latest.json from the page with which some servers answer every address.
func listsReleases(data []byte) bool {
	entries, _ := feed.ParseManifest(data) // Any other text has no entries.
	return len(entries) > 0 || bytes.Contains(data, []byte(`"releases":`))
}
