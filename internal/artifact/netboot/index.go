package netboot

import (
	"fmt"
	"slices"
	"strings"

	"github.com/imgctl/imgctl/internal/artifact/feed"
	"github.com/imgctl/imgctl/internal/artifact/release"
	"github.com/imgctl/imgctl/internal/base/digest"
)

// IndexName is that of a destination's script.
const IndexName = "boot.ipxe"

// Head is the newest release of some channels.
type Head struct {
	Digest   digest.SHA256
	Channels []feed.Channel
	Release  release.Release
}

const indexStart = `#!ipxe
# Sends each machine to the release of its channel. Any other machine boots from its next device.
` + pick

// An iPXE from before 2024 does not tell where its script came from, and so cannot use a copy of the destination.
const chain = `isset ${cwduri} && set imgctl-release ${cwduri}%[2]s || set imgctl-release %[1]s/%[2]s
chain ${imgctl-release}/` + ScriptPath + `
exit 1
`

// Index returns a destination's script. A machine gets the first of the heads that lists it, and that is stable or
// is in the machine's channel.
func Index(heads []Head) []byte {
	var script strings.Builder
	script.WriteString(indexStart)
	sent := map[string]bool{}
	for _, head := range heads {
		var macs []string
		for _, m := range head.Release.Machines {
			if m.Netboot && (slices.Contains(head.Channels, feed.Stable) || slices.Contains(head.Channels, feed.Channel(m.Channel))) {
				macs = append(macs, m.MACs...)
			}
		}
		macs = slices.DeleteFunc(macs, func(mac string) bool { return sent[mac] })
		for _, mac := range macs {
			sent[mac] = true
		}
		if len(macs) > 0 {
			script.WriteString("\n")
			writeLabels(&script, macs)
			fmt.Fprintf(&script, chain, head.Release.URL, release.PublishedDir(head.Digest))
		}
	}
	return []byte(script.String())
}
