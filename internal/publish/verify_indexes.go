package publish

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"al.essio.dev/pkg/shellescape"

	"github.com/imgctl/imgctl/internal/artifact/feed"
	"github.com/imgctl/imgctl/internal/artifact/ledger"
	"github.com/imgctl/imgctl/internal/artifact/sign"
	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/publish/store"
)

var errNotDerived = errors.New("it is not what the signed releases give; publish again, or rerun the last `imgctl release`")

// checkIndexes checks what nodes and people follow at a site: the ledger, the list, the feeds, the iPXE script and the page.
// They have no digests in a release, so they are made again from the ledger and the releases.
func (v Verifier) checkIndexes(ctx context.Context, files store.Source) error {
	signed := reader{from: files, keys: v.Keys}
	s, err := signed.state(ctx)
	if err != nil {
		return err
	}
	if s.list.Serial != 0 && s.file.Serial == 0 {
		return damage{ledger.Name, errMissing}
	}
	if !s.Binding {
		// Until the ledger is binding, the releases speak for themselves.
		s.Ledger = ledger.Ledger{}
	}
	var unvouched sync.Map
	read := func(ctx context.Context, d digest.SHA256) (signedRelease, error) {
		r, err := v.earlierRelease(ctx, signed, d)
		if err == nil && r.Signer == "" {
			unvouched.Store(d, true)
		}
		return r, err
	}
	if s.Binding {
		_, err = readEach(ctx, s.Select(func(r ledger.Release) bool { return r.Files == ledger.Present }), read)
	} else {
		err = s.catchUp(ctx, read)
	}
	if err != nil {
		return err
	}
	wrong := []error{checkList(s), signed.checkPage(ctx, s), signed.checkNetbootIndex(ctx, s.Ledger)}
	if !s.Binding {
		s.Narrow(s.Select(func(r ledger.Release) bool {
			_, found := unvouched.Load(r.Digest)
			return !found
		}))
	}
	for _, f := range feedsOf(s.Ledger) {
		wrong = append(wrong, signed.checkFeed(ctx, f, s.Binding))
	}
	return errors.Join(wrong...)
}

// checkList compares latest.json with a binding ledger.
func checkList(s state) error {
	if s.Binding && (s.list.Format != bindingFormat || !slices.Equal(s.list.Releases, s.In(feed.Stable))) {
		return damage{latestName, errNotDerived}
	}
	return nil
}

// checkFeed compares a feed's files with what they should be. Unless exact is set, the manifest may have further entries,
// of releases that nothing vouches for.
func (r reader) checkFeed(ctx context.Context, f *layerFeed, exact bool) error {
	manifest, err := r.feedManifest(ctx, f.name)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(f.manifest)) {
		if manifest[name] != f.manifest[name] {
			return damage{manifestName(f.name), fmt.Errorf("it lacks the release's %s", name)}
		}
	}
	if exact && len(manifest) != len(f.manifest) {
		return damage{manifestName(f.name), errNotDerived}
	}
	var wrong []error
	for _, transfer := range f.transfers(f.series) {
		_, err := r.checked(ctx, transfer.Name, transfer.SHA256)
		wrong = append(wrong, err)
	}
	return errors.Join(wrong...)
}

// earlierRelease is reader.release, but takes a release that another key has signed, with a warning and no Signer.
// Whoever has only today's key can still check today's release.
func (v Verifier) earlierRelease(ctx context.Context, signed reader, d digest.SHA256) (signedRelease, error) {
	r, err := signed.release(ctx, d)
	if !errors.Is(err, sign.ErrUnknownKey) {
		return r, err
	}
	v.Log.Warnf("the earlier release %.12s is signed by a key that was not given, so nothing vouches for its files", d)
	return reader{from: signed.from, unchecked: true}.release(ctx, d)
}

// checkPage compares index.html with the page for a state. The first release of imgctl left the address unquoted.
func (r reader) checkPage(ctx context.Context, s state) error {
	there, err := store.Read(ctx, r.from, pageName)
	if err != nil {
		return damageIfMissing(pageName, err)
	}
	for _, quote := range []func(string) string{shellescape.Quote, strings.Clone} {
		if page, err := r.page(ctx, s, quote); err != nil || bytes.Equal(page, there) {
			return err
		}
	}
	return damage{pageName, errNotDerived}
}
