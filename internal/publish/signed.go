package publish

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/imgctl/imgctl/internal/artifact/evidence"
	"github.com/imgctl/imgctl/internal/artifact/feed"
	"github.com/imgctl/imgctl/internal/artifact/release"
	"github.com/imgctl/imgctl/internal/artifact/sign"
	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/publish/store"
)

// reader takes nothing from a destination that one of its keys has not signed.
type reader struct {
	from store.Source
	keys sign.Keyring
	// unchecked passes over signatures. It is for reports on which nothing is built.
	unchecked bool
}

// signedRelease is a release at a destination, whose signature has been checked.
type signedRelease struct {
	release.Release
	Digest digest.SHA256
	// Signer is the fingerprint of the key.
	Signer string
}

// checked returns a small file, which must have the digest want.
func (r reader) checked(ctx context.Context, name string, want digest.SHA256) ([]byte, error) {
	data, err := store.Read(ctx, r.from, name)
	if err != nil {
		return nil, damageIfMissing(name, err)
	}
	if digest.Of(data) != want {
		return nil, damage{name, errOtherBytes}
	}
	return data, nil
}

// signer checks a file's data against the signature beside the file, and returns the fingerprint of the key.
func (r reader) signer(ctx context.Context, name string, data []byte) (string, error) {
	if r.unchecked {
		return "", nil
	}
	signature, err := store.Read(ctx, r.from, name+signatureSuffix)
	if err != nil {
		return "", damageIfMissing(name+signatureSuffix, err)
	}
	signer, err := r.keys.Verify(data, signature)
	if err != nil {
		return "", damage{name, err}
	}
	return signer, nil
}

// manifest checks the signature of a SHA256SUMS with the given text, and parses the text.
func (r reader) manifest(ctx context.Context, name string, text []byte) (feed.Manifest, error) {
	if _, err := r.signer(ctx, name, text); err != nil {
		return nil, err
	}
	manifest, err := feed.ParseManifest(text)
	if err != nil {
		return nil, damage{name, err}
	}
	return manifest, nil
}

func (r reader) release(ctx context.Context, d digest.SHA256) (signedRelease, error) {
	name := releaseName(d)
	data, err := r.checked(ctx, name, d)
	if err != nil {
		return signedRelease{}, err
	}
	signer, err := r.signer(ctx, name, data)
	if err != nil {
		return signedRelease{}, err
	}
	parsed, err := release.Parse(data)
	if err != nil {
		return signedRelease{}, damage{name, fmt.Errorf("it %w", err)}
	}
	return signedRelease{Release: parsed, Digest: d, Signer: signer}, nil
}

// releaseReader returns the release with a digest.
type releaseReader func(context.Context, digest.SHA256) (signedRelease, error)

// readEach returns the releases with some digests, in their order.
func readEach(ctx context.Context, digests []digest.SHA256, read releaseReader) ([]signedRelease, error) {
	releases := make([]signedRelease, len(digests))
	err := each(ctx, digests, parallel, func(ctx context.Context, i int, d digest.SHA256) (err error) {
		releases[i], err = read(ctx, d)
		return err
	})
	return releases, err
}

// results checks a release's test runs, and merges them.
func (r reader) results(ctx context.Context, of signedRelease, digests []digest.SHA256) ([]evidence.Result, error) {
	byID := map[string]*evidence.Run{}
	for _, d := range digests {
		run, err := r.run(ctx, of, d)
		if err != nil {
			return nil, err
		}
		// A run may have been published while it went on, and again at its end.
		if other := byID[run.ID]; other == nil || run.Seconds >= other.Seconds {
			byID[run.ID] = run
		}
	}
	runs := slices.SortedFunc(maps.Values(byID), func(a, b *evidence.Run) int { return strings.Compare(a.ID, b.ID) })
	return evidence.Results(runs, of.Release), nil
}

// run checks all records of the test run whose manifest has the digest d.
func (r reader) run(ctx context.Context, of signedRelease, d digest.SHA256) (*evidence.Run, error) {
	dir := runDir(of.Digest, d) + "/"
	text, err := r.checked(ctx, dir+feed.ManifestName, d)
	if err != nil {
		return nil, err
	}
	manifest, err := r.manifest(ctx, dir+feed.ManifestName, text)
	if err != nil {
		return nil, err
	}
	records := map[string][]byte{}
	for name, sum := range manifest {
		if records[name], err = r.checked(ctx, dir+name, sum); err != nil {
			return nil, err
		}
	}
	run, err := evidence.Parse(records[evidence.ResultName])
	if err != nil {
		return nil, damage{dir + evidence.ResultName, err}
	}
	if !run.Of(of.Release) {
		return nil, damage{dir + evidence.ResultName, errors.New("it is evidence for other bytes than the release's")}
	}
	return run, nil
}

// checkFile reads a whole file of any size, which must have the digest want.
func (r reader) checkFile(ctx context.Context, name string, want digest.SHA256) error {
	sum, err := store.Hash(ctx, r.from, name)
	if err == nil && sum != want {
		return damage{name, errOtherBytes}
	}
	return damageIfMissing(name, err)
}

// feedManifest returns the signed manifest of a layer's feed.
func (r reader) feedManifest(ctx context.Context, layer string) (feed.Manifest, error) {
	name := manifestName(layer)
	text, err := store.Read(ctx, r.from, name)
	if err != nil {
		return nil, damageIfMissing(name, err)
	}
	return r.manifest(ctx, name, text)
}

// checkOffered returns an error unless a layer's image is in the signed manifest of its feed.
func (r reader) checkOffered(ctx context.Context, l release.Layer) error {
	manifest, err := r.feedManifest(ctx, l.Extension())
	if layerImage := path.Base(l.Image.Path); err == nil && manifest[layerImage] != l.Image.SHA256 {
		return damage{manifestName(l.Extension()), fmt.Errorf("it lacks the release's %s", layerImage)}
	}
	return err
}
