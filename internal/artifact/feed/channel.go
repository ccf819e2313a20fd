package feed

import (
	"fmt"
	"regexp"
)

// Channel names the nodes that a release is for. The nodes of every channel also take what Stable has.
type Channel string

// Stable is the channel of the feeds' manifests, and of every node that was given no other.
const Stable Channel = "stable"

// The updater on a node has the same pattern.
var channelName = regexp.MustCompile(`^[a-z][a-z0-9-]{0,31}$`)

// UnmarshalText implements encoding.TextUnmarshaler.
func (c *Channel) UnmarshalText(text []byte) error {
	if !channelName.Match(text) {
		return fmt.Errorf("%q cannot be a channel's name; use up to 32 lower-case letters, digits and -, as in canary or wave-2", text)
	}
	*c = Channel(text)
	return nil
}
