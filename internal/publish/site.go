package publish

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/imgctl/imgctl/internal/artifact/feed"
	"github.com/imgctl/imgctl/internal/artifact/ledger"
	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/base/progress"
	"github.com/imgctl/imgctl/internal/publish/store"
)

// site is a destination that keeps releases as a tree of files, with the feeds that nodes update from.
type site struct {
	name  string
	files store.Store
}

// openSite makes a kind of destination from a kind of store.
func openSite[S store.Store](openStore func(location string) (S, error)) func(address) (Destination, error) {
	return func(at address) (Destination, error) {
		files, err := openStore(at.location)
		if err != nil {
			return nil, err
		}
		return site{name: at.text, files: files}, nil
	}
}

func (s site) String() string { return s.name }

// CheckWritable implements Destination.
func (site) CheckWritable(string) error { return nil }

// planner plans a change to a site. earlier is nil at the first look, and has the result of that look under the lock.
type planner func(ctx context.Context, earlier *plan) (plan, error)

// edit returns the plan that it has applied, or would apply.
func (s site) edit(ctx context.Context, e Editor, planned planner) (plan, error) {
	// The first look takes no lock, so that a site that needs no change gets no write at all.
	work, err := planned(ctx, nil)
	// Another publisher may be halfway, so damage counts only under the lock.
	if !e.DryRun && (isDamage(err) || err == nil && !work.empty()) {
		work, err = s.editLocked(ctx, e.Env.Log, planned, work)
	}
	if err != nil {
		return plan{}, advise(err)
	}
	for _, warning := range work.warnings {
		e.Env.Log.Warnf("%s", warning)
	}
	return work, nil
}

func (s site) editLocked(ctx context.Context, log *progress.Log, planned planner, earlier plan) (plan, error) {
	held, unlock, err := s.lock(ctx, log)
	if err != nil {
		return plan{}, err
	}
	defer unlock()
	work, err := planned(held, &earlier)
	if err != nil {
		return plan{}, err
	}
	err = work.apply(ctx, held, log, s.files)
	return work, errors.Join(context.Cause(held), err)
}

// lock waits until no other publisher is at work. held ends if the lock is lost.
func (s site) lock(ctx context.Context, log *progress.Log) (held context.Context, unlock func(), err error) {
	return s.files.Lock(ctx, func() { log.Stepf("waiting for another publisher") })
}

// Catalog implements Destination.
func (s site) Catalog(ctx context.Context) (Catalog, error) { return readSiteCatalog(ctx, s.files) }

// Rollout implements Destination.
func (s site) Rollout(e Editor) (Rollout, error) { return Rollout{e, s}, nil }

// siteCatalog is a site's state, with the files that it describes.
type siteCatalog struct {
	state state
	files store.Source
}

// ErrUnpublished is wrapped by the error for a place that has no release.
var ErrUnpublished = errors.New("nothing is published there")

func unpublished(cause error) error {
	return fault.Input.Errorf("%w (%w); name the place that `imgctl publish` wrote to", ErrUnpublished, cause)
}

func readSiteCatalog(ctx context.Context, files store.Source) (Catalog, error) {
	s, err := reader{from: files, unchecked: true}.state(ctx)
	if isUnpublished(err) {
		return nil, unpublished(err)
	}
	return &siteCatalog{s, files}, err
}

func (c *siteCatalog) Releases() []digest.SHA256 {
	if !c.state.Binding {
		return c.state.list.Releases
	}
	return slices.Concat(c.state.In(feed.Stable),
		c.state.Select(func(r ledger.Release) bool { return len(r.Channels) > 0 && !r.In(feed.Stable) }),
		c.state.Select(func(r ledger.Release) bool { return r.Withdrawn && r.Files == ledger.Present }))
}

func (c *siteCatalog) Contents(_ context.Context, release digest.SHA256) (Contents, error) {
	stable := !c.state.Binding || slices.Contains(c.state.In(feed.Stable), release)
	return Contents{Files: c.files, Runs: c.state.list.Evidence[release], HasFeeds: true, InFeeds: stable}, nil
}

func (c *siteCatalog) Ledger(ctx context.Context) (ledger.Ledger, error) {
	err := c.state.catchUp(ctx, reader{from: c.files, unchecked: true}.release)
	return c.state.Ledger, err
}

// readIfThere returns a small file, or nil for a file that is missing.
func readIfThere(ctx context.Context, from store.Source, name string) ([]byte, error) {
	data, err := store.Read(ctx, from, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return data, err
}

// IsSite reports whether a local directory has been published to.
func IsSite(dir string) bool {
	_, listErr := os.Stat(filepath.Join(dir, latestName))
	_, pageErr := os.Stat(filepath.Join(dir, pageName))
	return listErr == nil && pageErr == nil
}
