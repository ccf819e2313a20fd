package publish

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/imgctl/imgctl/internal/artifact/feed"
	"github.com/imgctl/imgctl/internal/artifact/ledger"
	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/publish/store"
)

// state is what a site says of itself. The zero value is that of a site without releases.
type state struct {
	ledger.Ledger
	list latest
	// file is the ledger as it is stored, and signer is the fingerprint of its key.
	file   ledger.File
	signer string
}

var errOutdated = errors.New("it is missing or older than " + latestName + ", and nothing else says what was withdrawn")

// state reads a site's list and ledger. Its error is fs.ErrNotExist only if nothing has been published.
// The ledger is written first and read last, so it is never behind a list of the same site.
func (r reader) state(ctx context.Context) (state, error) {
	list, listErr := readLatest(ctx, r.from)
	if listErr != nil && !errors.Is(listErr, fs.ErrNotExist) {
		return state{}, listErr
	}
	s := state{list: list}
	// A web server may answer in any way for a file that it lacks, so it is asked only for a ledger that the list names.
	files, writable := r.from.(store.Store)
	if writable || list.Serial != 0 {
		if err := r.readLedger(ctx, &s); err != nil {
			return state{}, err
		}
	}
	if listErr != nil && !s.Binding {
		return state{}, listErr
	}
	if listErr != nil {
		// The first publisher was killed between the two files, unless it got as far as the page.
		return s, refuseLostList(ctx, files)
	}
	if list.Format == bindingFormat && (!s.Binding || s.file.Serial < list.Serial) {
		return state{}, damage{ledger.Name, errOutdated}
	}
	return s, nil
}

// readLedger leaves s alone if there is no ledger.
func (r reader) readLedger(ctx context.Context, s *state) error {
	data, err := readIfThere(ctx, r.from, ledger.Name)
	if data == nil || err != nil {
		return damageIfMissing(ledger.Name, err)
	}
	s.file, s.Ledger, err = ledger.Parse(data)
	if errors.Is(err, ledger.ErrNewer) {
		return fault.Input.Errorf("%w", err)
	}
	if err == nil && !r.unchecked {
		s.signer, err = r.keys.Verify(s.file.Text, s.file.Signature)
	}
	if err != nil {
		return damage{ledger.Name, err}
	}
	return nil
}

// catchUp adds to the ledger what an imgctl that knows no ledger has published. A ledger that is not binding also forgets
// what the list lacks.
func (s *state) catchUp(ctx context.Context, read releaseReader) error {
	if s.list.Format == bindingFormat {
		return nil
	}
	known := map[digest.SHA256]bool{}
	for _, r := range s.Releases {
		known[r.Digest] = true
	}
	if !s.Binding {
		s.Narrow(slices.DeleteFunc(slices.Clone(s.list.Releases), func(d digest.SHA256) bool { return !known[d] }))
	}
	unknown, err := readEach(ctx, slices.DeleteFunc(slices.Clone(s.list.Releases), func(d digest.SHA256) bool { return known[d] }), read)
	if err != nil || len(unknown) == 0 {
		return err
	}
	for _, r := range slices.Backward(unknown) {
		if err := s.Add(r.Digest, r.Release, feed.Stable); err != nil {
			return damage{releaseName(r.Digest), fmt.Errorf("it cannot be listed in %s: %w", latestName, err)}
		}
	}
	if !s.Binding {
		s.Narrow(s.list.Releases)
	}
	return nil
}

// wholeState is state with catchUp.
func (r reader) wholeState(ctx context.Context) (state, error) {
	s, err := r.state(ctx)
	if err != nil {
		return state{}, err
	}
	return s, s.catchUp(ctx, r.release)
}

// recentCount is how many of the newest releases each change of a site looks at. `verify --all` looks at the rest.
const recentCount = 10

// recent returns the newest releases that are in some channel, and those named in also.
func (s state) recent(also ...digest.SHA256) (releases []ledger.Release) {
	for _, r := range s.Releases {
		if len(r.Channels) > 0 && (len(releases) < recentCount || slices.Contains(also, r.Digest)) {
			releases = append(releases, r)
		}
	}
	return releases
}

// checkIntact checks the signatures of some releases, and that a store has each of their layer images at its full size.
func (r reader) checkIntact(ctx context.Context, in store.Store, releases []ledger.Release) error {
	return each(ctx, releases, parallel, func(ctx context.Context, _ int, listed ledger.Release) error {
		signed, err := r.release(ctx, listed.Digest)
		if err != nil {
			return err
		}
		for _, l := range signed.Layers {
			size, err := in.Size(ctx, l.Image.Path)
			if err != nil {
				return damageIfMissing(l.Image.Path, err)
			}
			if size != l.Image.Size {
				return damage{l.Image.Path, errOtherBytes}
			}
		}
		return nil
	})
}

// isUnpublished reports whether the error of reader.state is that of a site without releases.
func isUnpublished(err error) bool { return errors.Is(err, fs.ErrNotExist) && !isDamage(err) }
