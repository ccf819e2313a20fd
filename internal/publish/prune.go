package publish

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/imgctl/imgctl/internal/artifact/ledger"
	"github.com/imgctl/imgctl/internal/artifact/release"
	"github.com/imgctl/imgctl/internal/base/digest"
)

// Pruned is what pruning did, or would do.
type Pruned struct {
	Releases []digest.SHA256 `json:"releases"`
	Changes  []Change        `json:"changes"`
}

// Prune deletes all but the newest keep releases of each channel, and the newest images of each series.
// It deletes only what a signed release or the ledger names, and only after the feeds have stopped offering it.
func (r Rollout) Prune(ctx context.Context, keep int) (done Pruned, err error) {
	done.Changes, err = r.change(ctx, func(ctx context.Context, s *state) (work plan, err error) {
		files := r.site.files
		s.Prune(keep)
		done.Releases = s.Select(func(r ledger.Release) bool { return r.Files == ledger.Deleting })
		if err := r.reader().checkIntact(ctx, files, s.recent()); err != nil {
			return plan{}, err
		}
		if work.indexes, err = r.editor.indexes(ctx, files, s); err != nil {
			return plan{}, err
		}
		if work.deletions, err = r.deletions(ctx, s.Ledger, done.Releases); err != nil {
			return plan{}, err
		}
		if len(work.deletions) > 0 {
			work.warnings = []string{"user-data of a pruned release stops working: a new machine cannot fetch what that names, " +
				"and does not boot. Running nodes lose nothing"}
		}
		s.Pruned()
		work.closing, err = r.editor.indexes(ctx, preview{files, work.indexes}, s)
		return work, err
	})
	return done, err
}

// deletions returns the files that only the doomed releases need. Their own folders come last, since release.json is in them.
func (r Rollout) deletions(ctx context.Context, l ledger.Ledger, doomed []digest.SHA256) ([]Change, error) {
	shared := map[string]bool{}
	for path := range l.Images {
		shared[path] = true
	}
	var folders []Change
	for _, d := range doomed {
		folder := Change{Name: release.PublishedDir(d) + "/", Deleted: true}
		signed, err := r.reader().release(ctx, d)
		// A run that was killed has deleted the shared files before any of the folder.
		if err != nil && !errors.Is(err, errMissing) {
			return nil, err
		}
		for _, f := range signed.Files() {
			if name := f.Published(d); strings.HasPrefix(name, folder.Name) {
				folder.Size += f.Size
			} else {
				shared[name] = true
			}
		}
		folders = append(folders, folder)
	}
	if err := r.spare(ctx, l, shared); err != nil {
		return nil, err
	}
	files, err := r.sized(ctx, slices.Sorted(maps.Keys(shared)))
	return append(files, folders...), err
}

// spare removes from a set of files those that the ledger still needs.
func (r Rollout) spare(ctx context.Context, l ledger.Ledger, files map[string]bool) error {
	for _, o := range l.Offers() {
		delete(files, o.Path)
	}
	kept, err := readEach(ctx, l.Select(func(r ledger.Release) bool { return r.Files == ledger.Present }), r.reader().release)
	for _, signed := range kept {
		for _, f := range signed.Files() {
			delete(files, f.Published(signed.Digest))
		}
	}
	return err
}

// sized returns a deletion for each of some files that the site has.
func (r Rollout) sized(ctx context.Context, names []string) ([]Change, error) {
	changes := make([]Change, len(names))
	err := each(ctx, names, parallel, func(ctx context.Context, i int, name string) error {
		size, err := r.site.files.Size(ctx, name)
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		changes[i] = Change{Name: name, Size: size, Deleted: true}
		return err
	})
	return slices.DeleteFunc(changes, func(c Change) bool { return !c.Deleted }), err
}
