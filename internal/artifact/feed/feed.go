// Package feed has the files through which systemd-sysupdate finds a layer's versions: the manifest beside the layer images,
// and the transfer file on a node.
package feed

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/imgctl/imgctl/internal/base/digest"
)

// The names of a feed's manifest and of its signature.
const (
	ManifestName  = "SHA256SUMS"
	SignatureName = ManifestName + ".gpg"
)

// Dir is the path of a layer's feed, below a project's address.
func Dir(id string) string { return "layers/" + id }

// Manifest has digests by bare file names.
type Manifest map[string]digest.SHA256

// Encode returns the manifest as sha256sum would print it. systemd takes an empty file for a broken download, so a manifest
// without entries lists the feed's NoopName, which ParseManifest leaves out again.
func (m Manifest) Encode() (text []byte) {
	if len(m) == 0 {
		m = Manifest{NoopName: digest.Of([]byte(Noop))}
	}
	for _, name := range slices.Sorted(maps.Keys(m)) {
		text = fmt.Appendf(text, "%s  %s\n", m[name], name)
	}
	return text
}

var manifestLine = regexp.MustCompile(`^([0-9a-f]{64}) [ *]([^/\r\n]+)\n$`)

// ParseManifest is as strict as systemd, which rejects the whole file for one bad line.
func ParseManifest(text []byte) (Manifest, error) {
	m := Manifest{}
	for line := range strings.Lines(string(text)) {
		match := manifestLine.FindStringSubmatch(line)
		if match == nil {
			return nil, fmt.Errorf("its line %.100q is not a digest and a bare file name", line)
		}
		m[match[2]], _ = digest.Parse(match[1]) // The pattern has checked the digest.
	}
	delete(m, NoopName)
	return m, nil
}

// preRelease also matches Go's pseudo-version of a commit, which has the commit's date and hash.
var preRelease = regexp.MustCompile(`(?i)(^|[^a-z])(alpha|beta|rc|pre|preview|dev|snapshot|nightly)([^a-z]|$)|[-.][0-9]{14}-[0-9a-f]{12}`)

// PreRelease reports whether a version must stay out of manifests. systemd would take 1.2.0-rc.1 for newer than 1.2.0.
func PreRelease(version string) bool { return preRelease.MatchString(version) }

var series = regexp.MustCompile(`^([0-9]+(?:\.[0-9]+)?)\.[0-9]`)

// Series is the part of a version that its patch versions share: 1.34 of 1.34.3, and 11 of 11.1. A version of one
// number has none.
func Series(version string) string {
	if match := series.FindStringSubmatch(version); match != nil {
		return match[1]
	}
	return ""
}
