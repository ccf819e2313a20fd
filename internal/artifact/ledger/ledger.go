// Package ledger is the one signed file that says what a destination has: each release with its channels, each layer image,
// and what was withdrawn. Nodes read their channel and recalls from it. A publisher reads it in place of every release.
package ledger

import (
	"slices"
	"strings"

	"github.com/imgctl/imgctl/internal/artifact/feed"
	"github.com/imgctl/imgctl/internal/artifact/release"
	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/base/fault"
)

// Ledger is the state of a destination.
type Ledger struct {
	// Binding is set from the first channel, withdrawal or pruning on. Until then the ledger only sums up the releases in
	// latest.json, which any imgctl may rewrite.
	Binding bool `json:"binding"`
	// Releases are newest first.
	Releases []Release `json:"releases"`
	// Images are by their paths. One whose file was deleted stays here, so that its name never gets other bytes.
	Images map[string]Image `json:"images"`
}

// Release is what is needed of a release to make the feeds and the page.
type Release struct {
	Digest digest.SHA256 `json:"digest"`
	System string        `json:"system"`
	URL    string        `json:"url"`
	// Images has keys of the ledger's Images.
	Images []string `json:"images"`
	// Channels is empty for a release that is withdrawn or pruned.
	Channels  []feed.Channel `json:"channels,omitempty"`
	Withdrawn bool           `json:"withdrawn,omitempty"`
	Files     Files          `json:"files,omitempty"`
	// Netboot is set if some of its machines boot by PXE.
	Netboot bool `json:"pxe,omitempty"`
}

// Files says whether a release's files are at the destination.
type Files string

// The states of a release's files. Only a withdrawn release stays in the ledger as Deleted.
const (
	Present  Files = ""
	Deleting Files = "deleting"
	Deleted  Files = "deleted"
)

// In reports whether a channel has the release.
func (r Release) In(c feed.Channel) bool { return slices.Contains(r.Channels, c) }

// Image is a layer image.
type Image struct {
	// Name is that of the extension, and Version has the revision.
	Name      string         `json:"name"`
	Version   string         `json:"version"`
	Arch      arch.Arch      `json:"arch"`
	Series    release.Series `json:"series,omitempty"`
	SHA256    digest.SHA256  `json:"sha256"`
	Withdrawn bool           `json:"withdrawn,omitempty"`
	// KeptFor has the channels that offer the image although pruning may have taken its releases.
	KeptFor []feed.Channel `json:"keptFor,omitempty"`
}

func imageOf(l release.Layer) Image {
	return Image{Name: l.Extension(), Version: l.FullVersion(), Arch: l.Arch, Series: l.Series, SHA256: l.Image.SHA256}
}

func (l Ledger) index(d digest.SHA256) int {
	return slices.IndexFunc(l.Releases, func(r Release) bool { return r.Digest == d })
}

// Has reports whether the ledger lists a release, in whatever state.
func (l Ledger) Has(d digest.SHA256) bool { return l.index(d) >= 0 }

// Select returns the digests of the releases that wanted accepts, newest first. The result is never nil.
func (l Ledger) Select(wanted func(Release) bool) []digest.SHA256 {
	digests := []digest.SHA256{}
	for _, r := range l.Releases {
		if wanted(r) {
			digests = append(digests, r.Digest)
		}
	}
	return digests
}

// In returns the releases of a channel, newest first.
func (l Ledger) In(c feed.Channel) []digest.SHA256 {
	return l.Select(func(r Release) bool { return r.In(c) })
}

// Heads returns the releases that machines start from, newest first: each channel's newest, as far as the stable one's.
// Each has only the channels that it is the newest of.
func (l Ledger) Heads() (heads []Release) {
	var seen []feed.Channel
	for _, r := range l.Releases {
		r.Channels = slices.DeleteFunc(slices.Clone(r.Channels), func(c feed.Channel) bool { return slices.Contains(seen, c) })
		seen = append(seen, r.Channels...)
		if len(r.Channels) > 0 {
			heads = append(heads, r)
		}
		if r.In(feed.Stable) {
			break
		}
	}
	return heads
}

// Channels returns the names of the channels that have a release, sorted.
func (l Ledger) Channels() (all []feed.Channel) {
	for _, r := range l.Releases {
		all = with(all, r.Channels...)
	}
	return all
}

// with returns the sorted union of some channels, and leaves them as they are.
func with(channels []feed.Channel, more ...feed.Channel) []feed.Channel {
	for _, c := range more {
		if i, found := slices.BinarySearch(channels, c); !found {
			channels = slices.Insert(slices.Clip(channels), i, c)
		}
	}
	return channels
}

// shortestPrefix keeps a slip of the hand from naming a release.
const shortestPrefix = 4

// Find returns the one release whose digest starts with prefix.
func (l Ledger) Find(prefix string) (Release, error) {
	start := strings.TrimPrefix(strings.ToLower(prefix), "sha256:")
	found := l.Select(func(r Release) bool { return strings.HasPrefix(r.Digest.String(), start) })
	switch {
	case len(found) == 0:
		return Release{}, fault.Input.Errorf("no release there has a digest that starts with %q; `imgctl release list` shows them", prefix)
	case len(found) > 1 || len(start) < shortestPrefix:
		return Release{}, fault.Input.Errorf("%q is too short to name one release; give more of its digest", prefix)
	}
	return l.Releases[l.index(found[0])], nil
}

// Offer is an image that nodes may update to.
type Offer struct {
	Image
	Path     string
	Channels []feed.Channel
}

// Reaches reports whether the nodes of a channel get the offer.
func (o Offer) Reaches(c feed.Channel) bool {
	return slices.Contains(o.Channels, c) || slices.Contains(o.Channels, feed.Stable)
}

// Offers returns the images that are in some channel, in no order. A pre-release is in none.
func (l Ledger) Offers() (offers []Offer) {
	channels := map[string][]feed.Channel{}
	for _, r := range l.Releases {
		for _, path := range r.Images {
			channels[path] = with(channels[path], r.Channels...)
		}
	}
	for path, image := range l.Images {
		if in := with(channels[path], image.KeptFor...); len(in) > 0 && !feed.PreRelease(image.Version) {
			offers = append(offers, Offer{image, path, in})
		}
	}
	return offers
}

// sortedOffers has the versions of each layer newest first.
func (l Ledger) sortedOffers() []Offer {
	offers := l.Offers()
	slices.SortFunc(offers, func(a, b Offer) int {
		if a.Name != b.Name {
			return strings.Compare(a.Name, b.Name)
		}
		if order := feed.Compare(b.Version, a.Version); order != 0 {
			return order
		}
		return strings.Compare(a.Path, b.Path)
	})
	return offers
}

// Recalled returns the paths of the images that are withdrawn, sorted.
func (l Ledger) Recalled() (paths []string) {
	for path, image := range l.Images {
		if image.Withdrawn {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return paths
}
