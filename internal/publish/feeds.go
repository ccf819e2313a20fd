package publish

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/imgctl/imgctl/internal/artifact/feed"
	"github.com/imgctl/imgctl/internal/artifact/ledger"
	"github.com/imgctl/imgctl/internal/publish/store"
)

// manifestName is the path of the manifest of a layer's feed.
func manifestName(layer string) string { return feed.Dir(layer) + "/" + feed.ManifestName }

// layerFeed is all that stable nodes can update to under one layer's name.
type layerFeed struct {
	name string
	// url is the address in the newest stable release that has the layer. It is empty if there is none.
	url      string
	manifest feed.Manifest
	// series has those of the manifest's versions.
	series map[string]bool
}

// feedsOf returns a feed for each layer of a ledger, sorted by name. A layer that only other channels have gets an empty one,
// since their nodes ask for it too.
func feedsOf(l ledger.Ledger) []*layerFeed {
	byName := map[string]*layerFeed{}
	for _, image := range l.Images {
		if byName[image.Name] == nil && !feed.PreRelease(image.Version) {
			byName[image.Name] = &layerFeed{name: image.Name, manifest: feed.Manifest{}, series: map[string]bool{}}
		}
	}
	offered := map[string]*layerFeed{}
	for _, o := range l.Offers() {
		if f := byName[o.Name]; slices.Contains(o.Channels, feed.Stable) {
			f.manifest[path.Base(o.Path)] = o.SHA256
			f.series[feed.Series(o.Version)] = true
			offered[o.Path] = f
		}
	}
	for _, r := range slices.Backward(l.Releases) {
		for _, image := range r.Images {
			if f := offered[image]; f != nil && r.In(feed.Stable) {
				f.url = r.URL
			}
		}
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b *layerFeed) int { return strings.Compare(a.name, b.name) })
}

// feeds returns the indexes of the feeds. Of the transfers, it has those for the recent releases, or all if the address is new.
func (e Editor) feeds(ctx context.Context, in store.Store, l ledger.Ledger, recent []ledger.Release) (indexes []store.Object, _ error) {
	for _, f := range feedsOf(l) {
		signed, err := e.signManifest(ctx, in, l, f)
		if err != nil {
			return nil, err
		}
		indexes = append(indexes, signed...)
		general := f.transfer("")
		there, err := readIfThere(ctx, in, general.Name)
		if err != nil {
			return nil, err
		}
		series := f.series
		if bytes.Equal(there, general.Data) {
			series = f.seriesIn(l, recent)
		}
		indexes = append(indexes, f.transfers(series)...)
	}
	return indexes, nil
}

// seriesIn returns the feed's series that some releases have.
func (f layerFeed) seriesIn(l ledger.Ledger, releases []ledger.Release) map[string]bool {
	found := map[string]bool{}
	for _, r := range releases {
		for _, image := range r.Images {
			if series := feed.Series(l.Images[image].Version); l.Images[image].Name == f.name && f.series[series] {
				found[series] = true
			}
		}
	}
	return found
}

// transfers returns the files for sysext-bakery's users: noop.conf, one for each of some series, and one for all versions.
// That one comes last, so that it has a new address only when all others do.
func (f layerFeed) transfers(series map[string]bool) []store.Object {
	objects := []store.Object{store.Text(feed.Dir(f.name)+"/"+feed.NoopName, []byte(feed.Noop))}
	if f.url == "" {
		return objects
	}
	for _, s := range slices.Sorted(maps.Keys(series)) {
		if s != "" {
			objects = append(objects, f.transfer(s))
		}
	}
	return append(objects, f.transfer(""))
}

func (f layerFeed) transfer(series string) store.Object {
	transfer := feed.Transfer{URL: f.url, ID: f.name, Series: series}
	return store.Text(feed.Dir(f.name)+"/"+transfer.FileName(), []byte(transfer.ForBakeryUsers()))
}

// signManifest returns a manifest and its signature. The signature in the store serves if the publisher's key made it.
func (e Editor) signManifest(ctx context.Context, in store.Store, l ledger.Ledger, f *layerFeed) ([]store.Object, error) {
	name := manifestName(f.name)
	old, err := readIfThere(ctx, in, name)
	if err != nil {
		return nil, err
	}
	if err := f.knows(l, old); err != nil {
		return nil, damage{name, err}
	}
	signature, err := readIfThere(ctx, in, name+signatureSuffix)
	if err != nil {
		return nil, err
	}
	text := f.manifest.Encode()
	signer, _ := e.Trusted.Verify(text, signature) // A bad signature has no signer, and is replaced.
	if signer != e.Key.Fingerprint() || !bytes.Equal(old, text) {
		if signature, err = e.Key.Sign(text); err != nil {
			return nil, err
		}
	}
	return []store.Object{store.Text(name, text), store.Text(name+signatureSuffix, signature)}, nil
}

// knows checks that a ledger accounts for each entry of the feed's old manifest, so that none is lost by mistake.
func (f layerFeed) knows(l ledger.Ledger, old []byte) error {
	entries, err := feed.ParseManifest(old)
	if err != nil {
		return err
	}
	for name, sum := range entries {
		if l.Images[feed.Dir(f.name)+"/"+name].SHA256 != sum {
			return fmt.Errorf("no signed release has its entry for %s", name)
		}
	}
	return nil
}
