package nodeconfig

import (
	"github.com/imgctl/imgctl/ignition"
	"github.com/imgctl/imgctl/internal/artifact/feed"
	"github.com/imgctl/imgctl/internal/base/fault"
)

// Follow returns a config of the node that follows a channel. The stable one needs nothing.
func (b Built) Follow(config ignition.Config, channel feed.Channel) (ignition.Config, error) {
	if channel == "" || channel == feed.Stable {
		return config, nil
	}
	if b.Node.Updates == "" {
		return ignition.Config{}, fault.Input.Errorf("node %s takes no updates, so it cannot follow the channel %s; "+
			"give it `updates: stage` or `updates: kured`", b.Node.Name, channel)
	}
	return config.WithChannel(channel)
}
