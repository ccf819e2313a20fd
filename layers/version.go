package layers

import (
	"fmt"
	"regexp"
	"strings"

	"pault.ag/go/debian/version"
)

var (
	// versionForm has the characters that systemd-sysupdate accepts in a version, less the comma.
	versionForm = regexp.MustCompile(`^[0-9A-Za-z][0-9A-Za-z._+-]{0,63}$`)
	leadingV    = regexp.MustCompile(`^[vV]([0-9])`)
	partialForm = regexp.MustCompile(`^[0-9]+(\.[0-9]+)?$`)
	upstreamEnd = regexp.MustCompile(`[^0-9A-Za-z._-].*`)
)

// Version is a layer's version, without a leading v.
type Version string

// UnmarshalText implements encoding.TextUnmarshaler.
func (v *Version) UnmarshalText(text []byte) error {
	plain := leadingV.ReplaceAll(text, []byte("$1"))
	if !versionForm.Match(plain) {
		return fmt.Errorf(`%.80q is not a version; use letters, digits and . _ + -, as in "1.2.3"`, text)
	}
	*v = Version(plain)
	return nil
}

// partial reports whether v can stand for the newest full version that starts with it.
func (v Version) partial() bool { return partialForm.MatchString(string(v)) }

// covers reports whether other is v, or a fuller version that starts with the partial v. An empty v covers all.
func (v Version) covers(other Version) bool {
	return v == "" || v == other || v.partial() && strings.HasPrefix(string(other), string(v)+".")
}

// older compares versions of layers and of packages alike. A pre-release is older than its final release.
func older(a, b string) bool {
	x, errX := version.Parse(asDebian(a))
	y, errY := version.Parse(asDebian(b))
	return errX == nil && errY == nil && version.Compare(x, y) < 0
}

// preReleaseStart matches what follows the numbers of a pre-release, or of Go's pseudo-version of a commit.
var preReleaseStart = regexp.MustCompile(`(?i)^(\d[\d.]*?)[-._]?((?:alpha|beta|rc|pre|dev|snapshot|nightly|0\.\d{14}-).*)`)

// asDebian returns a version in Debian's form, in which a tilde starts what comes before the final release.
func asDebian(v string) string {
	return preReleaseStart.ReplaceAllString(strings.TrimPrefix(v, "v"), "$1~$2")
}

// upstreamVersion turns a package's version into a layer's: 1:2.4.1+dfsg-3 gives 2.4.1.
func upstreamVersion(packaged string) Version {
	if parsed, err := version.Parse(packaged); err == nil {
		packaged = parsed.Version
	}
	return Version(upstreamEnd.ReplaceAllString(strings.TrimPrefix(packaged, "v"), ""))
}
