package release

import (
	"strings"

	"github.com/imgctl/imgctl/internal/artifact/feed"
)

// Series says which newer versions of a layer a node takes by itself. The zero value is PatchSeries.
type Series string

// The choices.
const (
	PatchSeries Series = "patch"
	MinorSeries Series = "minor"
	AnySeries   Series = "any"
)

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Series) UnmarshalText(text []byte) error {
	return choose(s, "series", text, PatchSeries, MinorSeries, AnySeries)
}

// Of returns the numbers that all versions in the series of a version start with: 1.34, 1 or none for 1.34.3.
func (s Series) Of(version string) string {
	switch s {
	case AnySeries:
		return ""
	case MinorSeries:
		major, _, _ := strings.Cut(feed.Series(version), ".")
		return major
	default:
		return feed.Series(version)
	}
}

// Takes reports whether a node that started with one version updates to another.
func (s Series) Takes(from, to string) bool {
	start := s.Of(from)
	return (start == "" || strings.HasPrefix(to, start+".")) && feed.Compare(to, from) > 0 && !feed.PreRelease(to)
}
