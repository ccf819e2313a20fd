package ledger

import (
	"slices"

	"github.com/imgctl/imgctl/internal/artifact/feed"
	"github.com/imgctl/imgctl/internal/artifact/release"
)

// Outlook is how a layer's version stands to those that a channel has.
type Outlook struct {
	// Newer is the version that a node with the layer's updates to, if there is one.
	Newer *Offer
	// Stranded is the version before the layer's, if some nodes of its series never update to the layer's.
	Stranded *Offer
}

// Outlooks returns an outlook for each of some layers, on the nodes of a channel.
func (l Ledger) Outlooks(layers []release.Layer, c feed.Channel) []Outlook {
	offers := l.Offers()
	outlooks := make([]Outlook, len(layers))
	for i, layer := range layers {
		outlooks[i] = outlookOf(imageOf(layer), offers, c)
	}
	return outlooks
}

func outlookOf(image Image, offers []Offer, c feed.Channel) (outlook Outlook) {
	var newer, older []Offer
	offered := false
	for _, o := range offers {
		switch {
		case o.Name != image.Name || o.Arch != image.Arch || !o.Reaches(c):
		case o.Version == image.Version:
			offered = true
		case image.Series.Takes(image.Version, o.Version):
			newer = append(newer, o)
		case feed.Compare(o.Version, image.Version) < 0:
			older = append(older, o)
		}
	}
	outlook.Newer = newest(newer)
	if before := newest(older); before != nil && !offered && !feed.PreRelease(image.Version) {
		outlook.Stranded = newest(slices.DeleteFunc(older, func(o Offer) bool {
			return o.Series.Takes(o.Version, image.Version) || feed.Series(o.Version) != feed.Series(before.Version)
		}))
	}
	return outlook
}

func newest(offers []Offer) *Offer {
	if len(offers) == 0 {
		return nil
	}
	return new(slices.MaxFunc(offers, func(a, b Offer) int { return feed.Compare(a.Version, b.Version) }))
}
