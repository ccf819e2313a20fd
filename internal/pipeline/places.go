package pipeline

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/imgctl/imgctl/internal/artifact/feed"
	"github.com/imgctl/imgctl/internal/artifact/release"
	"github.com/imgctl/imgctl/internal/base/cache"
	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/dist"
	"github.com/imgctl/imgctl/internal/inspect"
	"github.com/imgctl/imgctl/internal/publish"
	"github.com/imgctl/imgctl/internal/source"
)

// Place is a destination as a report sees it: with the eyes of one channel, and without a key.
type Place struct {
	publish.Survey
	env     source.Env
	channel feed.Channel
	// local is the project's last build, if it has one. What it shares with a release is not downloaded.
	local dist.Build
}

// OpenPlace reads the list of releases at what publish.Open takes. With publish.ErrUnpublished, the place is an empty one.
func OpenPlace(ctx context.Context, env source.Env, projectDir, text string, channel feed.Channel) (Place, error) {
	at, err := publish.Open(env, projectDir, text)
	if err != nil {
		return Place{}, err
	}
	place := Place{env: env, channel: channel}
	place.local, _ = dist.Open(dist.Dir(projectDir)) // Without a build, all is downloaded.
	place.Survey, err = publish.NewSurvey(ctx, at)
	return place, err
}

// Contents returns the channel's newest release, or the one whose digest starts with prefix. The caller must close it.
func (p Place) Contents(ctx context.Context, prefix string) (*inspect.Contents, error) {
	d, err := p.Newest(p.channel)
	if prefix != "" {
		found, findErr := p.Ledger.Find(prefix)
		d, err = found.Digest, findErr
	}
	if err != nil {
		return nil, err
	}
	opened, err := p.Open(ctx, d)
	if err != nil {
		return nil, err
	}
	dir, remove, err := p.env.Cache.Scratch()
	if err != nil {
		return nil, err
	}
	if err := p.layOut(ctx, opened, dir); err != nil {
		remove()
		return nil, err
	}
	return inspect.OpenCopy(dir, opened.Results, remove)
}

// layOut gives a directory the shape of a build, with the layer images and the configs of a release.
func (p Place) layOut(ctx context.Context, opened publish.Opened, dir string) error {
	var files []release.File
	for _, l := range opened.Layers {
		files = append(files, l.Image)
	}
	for _, n := range opened.Nodes {
		files = append(files, n.Butane, n.Ignition)
	}
	for _, f := range files {
		found, err := p.fetch(ctx, opened, f)
		if err != nil {
			return err
		}
		link := filepath.Join(dir, f.Path)
		if err := errors.Join(os.MkdirAll(filepath.Dir(link), 0o755), os.Symlink(found, link)); err != nil {
			return err
		}
	}
	text, err := opened.Encode()
	return errors.Join(err, os.WriteFile(filepath.Join(dir, release.Name), text, 0o644))
}

// fetch returns the absolute path of a file with an artefact's bytes.
func (p Place) fetch(ctx context.Context, opened publish.Opened, f release.File) (string, error) {
	if slices.Contains(p.local.Release.Files(), f) && p.local.Check(f) == nil {
		return filepath.Abs(p.local.Path(f))
	}
	if blob, found := p.env.Cache.Blob(f.SHA256); found {
		return blob.Path, nil
	}
	r, err := opened.File(ctx, f)
	if err != nil {
		return "", err
	}
	defer r.Close()
	blob, err := p.env.Cache.PutBlob(r, f.SHA256)
	if _, differs := errors.AsType[cache.MismatchError](err); differs {
		return "", fault.Failed.Errorf("%s does not have the digest that was published; `imgctl verify` shows all damage", f.Path)
	}
	return blob.Path, err
}

// Forecast compares the channel's newest release with a build, and says what publishing that build would do.
func (p Place) Forecast(ctx context.Context, to *inspect.Contents) (inspect.Difference, error) {
	from, err := p.Contents(ctx, "")
	if errors.Is(err, publish.ErrUnpublished) {
		from, err = inspect.Nothing(to), nil
	}
	if err != nil {
		return inspect.Difference{}, err
	}
	defer from.Close()
	d := inspect.Diff(from, to)
	d.Nodes = inspect.Forecast(from, to, p.Ledger, p.channel)
	switch err := p.Refusal(ctx, to.Build()); {
	case fault.ClassOf(err) == fault.Input:
		d.Refusal = err.Error()
	case err != nil:
		return inspect.Difference{}, err
	}
	return d, nil
}
