package ignition

import (
	"io"

	"github.com/imgctl/imgctl/internal/artifact/release"
	"github.com/imgctl/imgctl/internal/dist"
	"github.com/imgctl/imgctl/internal/format/tree"
)

// ConfigOf returns a node's config as it was built.
func ConfigOf(b dist.Build, n release.Node) (config Config, err error) {
	if config.Ignition, err = b.Read(n.Ignition); err != nil {
		return Config{}, err
	}
	config.Butane, err = b.Read(n.Butane)
	return config, err
}

// BakingOf divides a built node's config into what a disk image can hold and the rest. It reads no layer image.
func BakingOf(b dist.Build, n release.Node) (Baking, error) {
	config, err := b.Read(n.Ignition)
	if err != nil {
		return Baking{}, err
	}
	return Config{Ignition: config}.BakeLayersOf(b, n)
}

// BakeLayersOf is Bake for the config of a node whose layer images are at hand in a build.
func (c Config) BakeLayersOf(b dist.Build, n release.Node) (Baking, error) {
	downloads := map[string]tree.Content{}
	for _, l := range b.Release.LayersOf(n) {
		downloads[b.Release.URL+"/"+l.Image.Path] = tree.OnDisk{Path: b.Path(l.Image), Length: l.Image.Size, SHA256: l.Image.SHA256}
	}
	return c.Bake(downloads)
}

// CLCOf returns a built node's layers, its proxy and its CAs as a Container Linux Config.
// A machine that gets such a config is part of a cluster, whatever the node's mode says.
func CLCOf(b dist.Build, n release.Node) ([]byte, error) {
	reboots := n.OSUpdates == release.RebootUpdates && n.KubeletMode != release.Standalone
	whole, err := b.Config(n)
	if err != nil {
		return nil, err
	}
	site, err := appended(whole)
	if err != nil {
		return nil, err
	}
	var doc clcDocument
	if site != "" {
		doc.Ignition.Config.Append = []resource{{Source: site}}
	}
	return doc.with(b.Release.URL, layersForCLC(b, n), !reboots, func(f release.File) (io.ReadCloser, error) { return b.Open(f) })
}

// layersForCLC leaves out the settings, which such a machine has nothing to apply with.
func layersForCLC(b dist.Build, n release.Node) []release.Layer {
	return filter(b.Release.LayersOf(n), func(l release.Layer) bool { return l.ID != n.Settings })
}
