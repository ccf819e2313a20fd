package ledger

import (
	"errors"
	"maps"
	"slices"

	"github.com/imgctl/imgctl/internal/artifact/feed"
	"github.com/imgctl/imgctl/internal/artifact/release"
	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/base/fault"
)

// Taken is the error for publishing other bytes under the name of a layer image. id is the layer's.
func Taken(path, id string) error {
	return fault.Input.Errorf("%s is published already, with other bytes: the layer's files or inputs have changed, "+
		"or this imgctl builds the layer otherwise than the imgctl that published it.\n"+
		"To nodes, a layer image's name is its version, so those that have it would never fetch the new bytes; "+
		"run `imgctl lock --revise %s`, then build and publish again", path, id)
}

// Admit returns an error if the release r, with the digest d, would bring back what was withdrawn, or change a layer image.
func (l Ledger) Admit(d digest.SHA256, r release.Release) error {
	var errs []error
	for _, layer := range r.Layers {
		switch known, listed := l.Images[layer.Image.Path]; {
		case known.Withdrawn:
			errs = append(errs, fault.Input.Errorf("%s was withdrawn, and nodes never take that version again; "+
				"mend the layer, run `imgctl lock --revise %s`, then build and publish again", layer.Image.Path, layer.ID))
		case listed && known.SHA256 != layer.Image.SHA256:
			errs = append(errs, Taken(layer.Image.Path, layer.ID))
		}
	}
	if i := l.index(d); len(errs) == 0 && i >= 0 && l.Releases[i].Withdrawn {
		return fault.Input.Errorf("release %.12s was withdrawn, and never returns; "+
			"change the project, or raise a layer's revision with `imgctl lock --revise`, then build and publish again", d)
	}
	return errors.Join(errs...)
}

// CheckURL returns an error if a new release is built for another address than the newest one here.
func (l Ledger) CheckURL(d digest.SHA256, r release.Release) error {
	if len(l.Releases) == 0 || l.Has(d) || l.Releases[0].URL == r.URL {
		return nil
	}
	return fault.Input.Errorf("this build is for %s, but the destination's releases are for %s, and its feeds would send nodes "+
		"to the other site; correct `url:` or the destination. If the site has really moved, add --move", r.URL, l.Releases[0].URL)
}

// Add puts a release into a channel, if Admit allows that. A release that is listed already keeps its place.
func (l *Ledger) Add(d digest.SHA256, r release.Release, to feed.Channel) error {
	if err := l.Admit(d, r); err != nil {
		return err
	}
	if l.Images == nil {
		l.Images = map[string]Image{}
	}
	entry := Release{Digest: d, System: r.System(), URL: r.URL, Netboot: r.NetbootScript != release.File{}}
	for _, layer := range r.Layers {
		entry.Images = append(entry.Images, layer.Image.Path)
		if _, listed := l.Images[layer.Image.Path]; !listed {
			l.Images[layer.Image.Path] = imageOf(layer)
		}
	}
	if !l.Has(d) {
		l.Releases = slices.Insert(l.Releases, 0, entry)
	}
	added := &l.Releases[l.index(d)]
	added.Channels = with(added.Channels, to)
	added.Files = Present
	l.Binding = l.Binding || to != feed.Stable
	return nil
}

// Narrow forgets all but some releases, and takes their order.
func (l *Ledger) Narrow(to []digest.SHA256) {
	known := map[digest.SHA256]Release{}
	for _, r := range l.Releases {
		known[r.Digest] = r
	}
	l.Releases = nil
	used := map[string]bool{}
	for _, d := range to {
		l.Releases = append(l.Releases, known[d])
		for _, path := range known[d].Images {
			used[path] = true
		}
	}
	maps.DeleteFunc(l.Images, func(path string, _ Image) bool { return !used[path] })
}

// Holders returns the releases that are in some channel and have an image.
func (l Ledger) Holders(path string) []digest.SHA256 {
	return l.Select(func(r Release) bool { return len(r.Channels) > 0 && slices.Contains(r.Images, path) })
}

// Withdraw takes a listed release out of all channels, with those of its images that no other release has.
func (l *Ledger) Withdraw(d digest.SHA256) {
	r := &l.Releases[l.index(d)]
	if r.Withdrawn {
		return
	}
	l.Binding = true
	r.Withdrawn = true
	r.Channels = nil
	for _, path := range r.Images {
		if len(l.Holders(path)) == 0 {
			image := l.Images[path]
			image.Withdrawn = true
			image.KeptFor = nil
			l.Images[path] = image
		}
	}
}

// keptImages is how many images of a series outlast their releases: the newest, and one to return to if that is withdrawn.
const keptImages = 2

// Prune marks as Deleting all but each channel's newest releases. The newest images of each series stay on offer.
func (l *Ledger) Prune(keep int) {
	keptFor := l.newestImages()
	count := map[feed.Channel]int{}
	for i := range l.Releases {
		r := &l.Releases[i]
		kept := false
		for _, c := range r.Channels {
			count[c]++
			kept = kept || count[c] <= keep
		}
		if !kept && r.Files == Present {
			l.Binding = true
			r.Files = Deleting
			r.Channels = nil
		}
	}
	if !l.Binding {
		return
	}
	for path, image := range l.Images {
		image.KeptFor = keptFor[path]
		l.Images[path] = image
	}
}

// newestImages returns, by path, the channels in which an image is among the newest of its series.
func (l Ledger) newestImages() map[string][]feed.Channel {
	type line struct {
		channel      feed.Channel
		name, series string
		arch         arch.Arch
	}
	count := map[line]int{}
	newestIn := map[string][]feed.Channel{}
	for _, o := range l.sortedOffers() {
		for _, c := range o.Channels {
			key := line{c, o.Name, o.Series.Of(o.Version), o.Arch}
			count[key]++
			if count[key] <= keptImages {
				newestIn[o.Path] = append(newestIn[o.Path], c)
			}
		}
	}
	return newestIn
}

// Pruned records that the files of the Deleting releases are gone.
func (l *Ledger) Pruned() {
	for i, r := range l.Releases {
		if r.Files == Deleting {
			l.Releases[i].Files = Deleted
		}
	}
	l.Releases = slices.DeleteFunc(l.Releases, func(r Release) bool { return r.Files == Deleted && !r.Withdrawn })
}
