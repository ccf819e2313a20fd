package dist

import (
	"path"
	"slices"

	"github.com/coreos/ignition/v2/config/v3_4"
	"github.com/coreos/ignition/v2/config/v3_4/types"

	"github.com/imgctl/imgctl/internal/artifact/release"
	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/format/squashfs/reader"
	"github.com/imgctl/imgctl/internal/format/sysext"
)

// Node returns the build's node with a name. The architecture may be empty if the build has only one.
func (b Build) Node(name string, a arch.Arch) (release.Node, error) {
	nodes := b.Release.Nodes
	// The host's architecture says nothing about that of the machine that will get the node's config.
	if a == "" && slices.ContainsFunc(nodes, func(n release.Node) bool { return n.Arch != nodes[0].Arch }) {
		return release.Node{}, fault.Input.Errorf("the project has several architectures; choose one with --arch")
	}
	selected, err := b.Release.Select(name, a)
	if err != nil {
		return release.Node{}, err
	}
	return selected[0], nil
}

// ReadLayers calls use with a node's layers as their images hold them, so that none of the layers' inputs is needed.
// The contents of their files can be read until use returns.
func (b Build) ReadLayers(n release.Node, use func([]sysext.Layer) error) error {
	var layers []sysext.Layer
	for _, l := range b.Release.LayersOf(n) {
		image, err := b.Open(l.Image)
		if err != nil {
			return err
		}
		defer image.Close()
		files, err := reader.Read(image, l.Image.Size, func(string, bool) {})
		if err != nil {
			return err
		}
		layer, err := sysext.Describe(files, path.Base(l.Image.Path))
		if err != nil {
			return err
		}
		layer.ID, layer.Name = l.ID, l.Name
		layers = append(layers, layer)
	}
	return use(layers)
}

// Config returns a node's Ignition config as it was built.
func (b Build) Config(n release.Node) (types.Config, error) {
	data, err := b.Read(n.Ignition)
	if err != nil {
		return types.Config{}, err
	}
	config, _, err := v3_4.Parse(data)
	return config, err
}
