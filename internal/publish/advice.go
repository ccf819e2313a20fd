package publish

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/imgctl/imgctl/internal/artifact/feed"
	"github.com/imgctl/imgctl/internal/artifact/ledger"
	"github.com/imgctl/imgctl/internal/artifact/release"
	"github.com/imgctl/imgctl/internal/base/digest"
)

// adviceOn returns warnings about the layers of a release that would not reach the nodes of a channel as their owner may expect.
// l is the ledger before the release is added.
func adviceOn(l ledger.Ledger, r release.Release, c feed.Channel) (warnings []string) {
	for i, outlook := range l.Outlooks(r.Layers, c) {
		layer := r.Layers[i]
		subject := "layer " + layer.ID + " " + layer.FullVersion()
		switch {
		case feed.PreRelease(layer.Version):
			warnings = append(warnings, subject+" is a pre-release, so it stays out of the feed and no node updates to it")
		case outlook.Newer != nil && !hasImage(r, outlook.Newer.Path):
			warnings = append(warnings, fmt.Sprintf("%s is older than %s, so nodes will keep or take that newer one; "+
				"to take them off it, run `imgctl release withdraw` on %s",
				subject, outlook.Newer.Version, named(l.Holders(outlook.Newer.Path))))
		case outlook.Stranded != nil && !hasImage(r, outlook.Stranded.Path):
			warnings = append(warnings, fmt.Sprintf("%s is outside the series of nodes that started with %s, so they will not take it; "+
				"move each with `/etc/imgctl/update follow %s %s`. The layer's `series:` says what new machines take",
				subject, outlook.Stranded.Version, layer.Extension(), cmp.Or(layer.Series.Of(layer.Version), string(release.AnySeries))))
		}
	}
	// Each architecture gives the same text.
	slices.Sort(warnings)
	return slices.Compact(warnings)
}

func hasImage(r release.Release, path string) bool {
	return slices.ContainsFunc(r.Layers, func(l release.Layer) bool { return l.Image.Path == path })
}

// named lists releases for a sentence.
func named(releases []digest.SHA256) string {
	const most = 5
	var short []string
	for _, d := range releases[:min(most, len(releases))] {
		short = append(short, fmt.Sprintf("%.12s", d))
	}
	switch {
	case len(releases) == 0:
		return "a release that has it, which was pruned and must be published again first"
	case len(releases) == 1:
		return "release " + short[0]
	case len(releases) > most:
		short = append(short, fmt.Sprintf("and %d more", len(releases)-most))
	}
	return "releases " + strings.Join(short, ", ")
}
