package pipeline

import (
	"context"

	"github.com/imgctl/imgctl/ignition"
	"github.com/imgctl/imgctl/images"
	"github.com/imgctl/imgctl/internal/artifact/feed"
	"github.com/imgctl/imgctl/internal/kube/join"
	"github.com/imgctl/imgctl/internal/project/nodeconfig"
	"github.com/imgctl/imgctl/internal/source"
)

// Launch is what is known only when a machine is started. The zero value gives the node's config as it was built.
type Launch struct {
	// Merge has the files of snippets, relative to the project.
	Merge   []string
	Cluster join.Request
	// ProxyCredentials is USER:PASSWORD, or nil.
	ProxyCredentials []byte
	// Channel is empty for the stable one.
	Channel feed.Channel
	// Baked is set if the machine starts from a disk image of the node.
	Baked    bool
	Platform images.Platform
}

// UserData returns a node's config for a launch. That config may hold secrets, so it is never stored.
func UserData(ctx context.Context, env source.Env, b nodeconfig.Built, launch Launch) (ignition.Config, error) {
	built, err := ignition.ConfigOf(b.Build, b.Node)
	if err != nil {
		return ignition.Config{}, err
	}
	config, err := launch.addTo(ctx, env, b, built)
	if err != nil {
		return ignition.Config{}, err
	}
	if launch.Baked {
		config, err = b.Unbaked(config)
	} else {
		config, err = b.Fit(env.Log, config, built, launch.Platform)
	}
	if err != nil {
		return ignition.Config{}, err
	}
	return config.InASCII(), nodeconfig.CheckSize(config, launch.Platform)
}

// addTo adds the launch's files and snippets to the node's config.
func (l Launch) addTo(ctx context.Context, env source.Env, b nodeconfig.Built, built ignition.Config) (ignition.Config, error) {
	config, err := b.Join(env.Log, built, l.Cluster)
	if err != nil {
		return ignition.Config{}, err
	}
	if config, err = b.Merge(ctx, env, config, l.Merge); err != nil {
		return ignition.Config{}, err
	}
	if config, err = b.AddProxyLogin(config, l.ProxyCredentials); err != nil {
		return ignition.Config{}, err
	}
	return b.Follow(config, l.Channel)
}
