package publish

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"
	"time"

	"al.essio.dev/pkg/shellescape"

	"github.com/imgctl/imgctl/internal/artifact/ledger"
	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/base/progress"
	"github.com/imgctl/imgctl/internal/publish/store"
)

// plan has the changes to a site, in their order.
type plan struct {
	// bundle, if one is published, has the release under the names that it takes at the site.
	bundle *Bundle
	// files never change once they are there, and are sent in any order.
	files []store.Object
	// indexes name the files, and are written in their order.
	indexes []store.Object
	// deletions are files that the indexes no longer name. closing has the indexes that say that they are gone.
	deletions []Change
	closing   []store.Object
	// warnings are for the user, once the plan is applied.
	warnings []string
}

func (p plan) empty() bool { return len(p.changes()) == 0 }

func (p plan) changes() []Change {
	return append(append(changesOf(slices.Concat(p.files, p.indexes)), p.deletions...), changesOf(p.closing)...)
}

// changesOf never returns nil, so that JSON has a list.
func changesOf(objects []store.Object) []Change {
	changes := []Change{}
	for _, o := range objects {
		changes = append(changes, Change{Name: o.Name, Size: o.Size})
	}
	return changes
}

// finishLimit is the time that the indexes may still take after an interrupt.
const finishLimit = time.Minute

// apply writes what the plan has. held is the context of the store's lock, which ends with ctx or when the lock is lost.
// Once the first index is written, an interrupt lets the others follow, so that no manifest is left without its signature.
func (p plan) apply(ctx, held context.Context, log *progress.Log, to store.Store) error {
	if err := cmp.Or(send(held, log, p.files, parallel, to.Put), context.Cause(held)); err != nil {
		return err
	}
	finishing, stop := context.WithCancelCause(context.WithoutCancel(held))
	defer stop(nil)
	defer context.AfterFunc(held, func() {
		if ctx.Err() == nil {
			stop(context.Cause(held))
			return
		}
		log.Stepf("finishing the feeds first, so that their signatures hold")
		time.AfterFunc(finishLimit, func() { stop(context.Cause(held)) })
	})()
	if err := send(finishing, log, p.indexes, 1, to.Put); err != nil || len(p.deletions)+len(p.closing) == 0 {
		return err
	}
	if err := each(held, p.deletions, 1, func(ctx context.Context, _ int, c Change) error { return to.Delete(ctx, c.Name) }); err != nil {
		return err
	}
	return send(finishing, log, p.closing, 1, to.Put)
}

// missingFrom returns the objects that a store lacks, and refuses other bytes under an object's name.
func missingFrom(ctx context.Context, in store.Store, objects []store.Object) ([]store.Object, error) {
	return filter(ctx, objects, func(ctx context.Context, o store.Object) (bool, error) {
		sum, err := in.Digest(ctx, o.Name)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return true, nil
		case err != nil:
			return false, err
		case !sameContent(o, sum):
			return false, conflict(o.Name)
		}
		return false, nil
	})
}

// indexes returns what a store lacks of all that it derives from a state, in the order of writing: the ledger, the list,
// the feeds, the iPXE script, the page. touched has the releases whose channels have changed. The state gets the ledger's new file.
func (e Editor) indexes(ctx context.Context, in store.Store, s *state, touched ...digest.SHA256) ([]store.Object, error) {
	file, err := s.file.Next(s.Ledger, e.Key, s.signer != e.Key.Fingerprint())
	if err != nil {
		return nil, err
	}
	var indexes []store.Object
	if file.Serial != s.file.Serial {
		indexes = append(indexes, store.Text(ledger.Name, file.Encode()))
	}
	s.file, s.signer = file, e.Key.Fingerprint()
	list, listErr := s.list.derived(s.Ledger, file.Serial).encode()
	feeds, feedErr := e.feeds(ctx, in, s.Ledger, s.recent(touched...))
	page, pageErr := e.reader(in).page(ctx, *s, shellescape.Quote)
	script, scriptErr := e.reader(in).netbootIndex(ctx, s.Ledger)
	if err := errors.Join(listErr, feedErr, pageErr, scriptErr); err != nil {
		return nil, err
	}
	derived := slices.Concat([]store.Object{store.Text(latestName, list)}, feeds, script, []store.Object{store.Text(pageName, page)})
	stale, err := filter(ctx, derived, func(ctx context.Context, index store.Object) (bool, error) {
		there, err := readIfThere(ctx, in, index.Name)
		return there == nil || !bytes.Equal(there, index.Data), err
	})
	indexes = append(indexes, stale...)
	for i := range indexes {
		indexes[i].Index = true
	}
	return indexes, err
}

// preview is a store as it will be once the pending objects have been put.
type preview struct {
	store.Store
	pending []store.Object
}

func (v preview) Open(ctx context.Context, name string) (io.ReadCloser, error) {
	if o, found := findObject(v.pending, name); found {
		return o.Open()
	}
	return v.Store.Open(ctx, name)
}

func (v preview) Size(ctx context.Context, name string) (int64, error) {
	if o, found := findObject(v.pending, name); found {
		return o.Size, nil
	}
	return v.Store.Size(ctx, name)
}

func findObject(objects []store.Object, name string) (store.Object, bool) {
	if i := slices.IndexFunc(objects, func(o store.Object) bool { return o.Name == name }); i >= 0 {
		return objects[i], true
	}
	return store.Object{}, false
}
