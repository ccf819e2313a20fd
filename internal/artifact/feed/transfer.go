package feed

import (
	"fmt"
	"strings"

	"github.com/imgctl/imgctl/internal/base/hostpath"
)

// Transfer says which versions of a layer a node takes.
type Transfer struct {
	// URL is the project's address.
	URL string
	// ID is the layer's ID.
	ID string
	// Series is empty for all versions.
	Series string
}

// FileName is the name that sysext-bakery gives the transfer's file.
func (t Transfer) FileName() string {
	if t.Series == "" {
		return t.ID + ".conf"
	}
	return t.ID + "-v" + t.Series + ".conf"
}

// ForNode returns the file for a node of ours, which has the project's keys. sysupdate gets no limit worth the name,
// because it makes room before it downloads, even by deleting the version that is in use. The node's script prunes, and
// moves the link.
func (t Transfer) ForNode() string { return t.render("Verify=true", 1000) }

// ForBakeryUsers returns the file for a node that was set up by sysext-bakery's instructions.
func (t Transfer) ForBakeryUsers() string {
	verify := "# Set this to true once the feed's public key is in " + hostpath.UpdateKeyring + ".\nVerify=false"
	return t.render(verify, 3) + "CurrentSymlink=" + hostpath.ExtensionLink(t.ID) + "\n"
}

// render returns a transfer file that has the lines in verify, and keeps at most instances versions.
func (t Transfer) render(verify string, instances int) string {
	namePrefix := t.ID + "-v"
	if t.Series != "" {
		namePrefix += t.Series + "."
	}
	// sysupdate would take a lone % for a specifier.
	source := strings.ReplaceAll(t.URL, "%", "%%") + "/" + Dir(t.ID)
	target := hostpath.ExtensionImages + "/" + t.ID
	return fmt.Sprintf(`[Transfer]
%s

[Source]
Type=url-file
Path=%s/
MatchPattern=%s@v-%%a.raw

[Target]
Type=regular-file
Path=%s
InstancesMax=%d
`, verify, source, namePrefix, target, instances)
}

// NoopName is the name of the file with Noop, in each feed.
const NoopName = "noop.conf"

// Noop is a transfer that never matches. sysext-bakery's users need it, as systemd-sysupdate.service fails with no transfer.
const Noop = `[Source]
Type=regular-file
Path=/
MatchPattern=invalid@v.raw

[Target]
Type=regular-file
Path=/
`
