package tree

import (
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Matches reports whether a pattern of path.Match matches the clean path name or one of its parents.
func Matches(pattern, name string) bool {
	if pattern = Clean(pattern); pattern == "/" {
		return true
	}
	// Only the parent that is as deep as the pattern can match.
	for range strings.Count(name, "/") - strings.Count(pattern, "/") {
		name = name[:strings.LastIndex(name, "/")]
	}
	ok, _ := path.Match(pattern, name)
	return ok
}

// MatchesAny is Matches for a list of patterns.
func MatchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return Matches(pattern, name) })
}

// Printable returns a path or a message as it is, or quoted if it has characters that a terminal would act on.
func Printable(name string) string {
	if strings.ContainsFunc(name, func(r rune) bool { return !strconv.IsPrint(r) || r == utf8.RuneError }) {
		return strconv.Quote(name)
	}
	return name
}
