// Package ignition describes a node in Butane, and has Butane's and Ignition's own libraries translate and validate it.
package ignition

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"

	butane "github.com/coreos/butane/config"
	"github.com/coreos/butane/config/common"
	"github.com/coreos/ignition/v2/config/v3_4"

	"github.com/imgctl/imgctl/internal/artifact/release"
	"github.com/imgctl/imgctl/internal/artifact/sign"
	"github.com/imgctl/imgctl/internal/base/hostpath"
	"github.com/imgctl/imgctl/internal/base/yamlfile"
	"github.com/imgctl/imgctl/internal/kube/kubelet"
)

// Config is one config in both forms.
type Config struct{ Butane, Ignition []byte }

// Node is all that a config is made from.
type Node struct {
	Name string
	// URL is where the paths of the layers start.
	URL    string
	Layers []release.Layer
	// Kubelet is nil for a node without Kubernetes.
	Kubelet *kubelet.Plan
	// StaticPods has manifests by file name.
	StaticPods map[string]string
	OSUpdates  release.OSUpdates
	// Updates is empty for a node whose layers never change. Any other node takes updates that are signed by Keys.
	Updates release.Updates
	Keys    sign.Keyring
	// RollBack has the node go back from a generation of layers that fails.
	RollBack bool
	// Settings, if set, is the ID of the layer that brings later versions of this config. Together has the IDs that share its series.
	Settings string
	Together []string
	Proxy    Proxy
	// Authorities has one certificate each, as PEM.
	Authorities []string
	// Containerd, if set, is the config that containerd reads in place of its own.
	Containerd string
	// Files are further texts that all may read, by path.
	Files map[string]string
}

// Render returns a node's config.
func Render(node Node) (Config, error) {
	doc := newDocument()
	for _, layer := range node.Layers {
		doc.addLayer(node.URL, layer)
	}
	if node.Kubelet != nil {
		doc.addKubelet(*node.Kubelet, node.StaticPods)
	}
	// On a node of a cluster, a config of ours would race the network add-on's. A runtime takes the first file,
	// so the bridge's file is named to come last.
	if node.Kubelet != nil && node.Kubelet.Mode == release.Standalone {
		doc.addText(hostpath.CNIConfig+"/99-imgctl-bridge.conflist", 0o644, kubelet.BridgeConfig)
	}
	if node.Containerd != "" {
		doc.addText(hostpath.ContainerdConfig, 0o644, node.Containerd)
		doc.addToUnit(hostpath.ContainerdUnit, dropInName, "[Service]\nEnvironment=CONTAINERD_CONFIG="+hostpath.ContainerdConfig+"\n")
	}
	for _, name := range slices.Sorted(maps.Keys(node.Files)) {
		doc.addText(name, 0o644, node.Files[name])
	}
	if node.Updates != "" {
		doc.addUpdates(node)
	}
	doc.addSite(node.Proxy, node.Authorities, node.clients())
	// A mask leaves update.conf to the user. update-engine is never masked, since it also marks a boot as good.
	if node.OSUpdates != release.RebootUpdates {
		doc.Systemd.Units = append(doc.Systemd.Units, unit{Name: hostpath.RebootUnit, Mask: true})
	}
	if node.OSUpdates == release.NoUpdates {
		doc.addText(hostpath.OSUpdateConfig, 0o644, "SERVER=disabled\nREBOOT_STRATEGY=off\n")
	}
	return doc.render(fmt.Sprintf("# The node %s, as `imgctl build` made it. Change imgctl.yaml, not this file.\n", node.Name))
}

// Snippet returns Butane that adds one layer to a config that a user already has.
func Snippet(url string, layer release.Layer) ([]byte, error) {
	doc := newDocument()
	doc.addLayer(url, layer)
	config, err := doc.render(fmt.Sprintf("# Adds %s %s to a Flatcar node. Paste the entries into your config's lists.\n"+
		"# The layer starts its own units, so there is nothing to enable.\n", layer.Extension(), layer.Version))
	return config.Butane, err
}

// addLayer downloads a layer image, has it merged, and masks the OS's extensions that the layer replaces.
func (d *document) addLayer(url string, layer release.Layer) {
	image := hostpath.ExtensionImage(layer.Extension(), path.Base(layer.Image.Path))
	download := resource{
		Source:       url + "/" + layer.Image.Path,
		Verification: verification{Hash: "sha256-" + layer.Image.SHA256.String()},
	}
	d.Storage.Files = append(d.Storage.Files, file{Path: image, Mode: 0o644, Overwrite: true, Contents: download})
	d.Storage.Links = append(d.Storage.Links, link{Path: hostpath.ExtensionLink(layer.Extension()), Target: image, Overwrite: true})
	for _, name := range layer.Masks {
		mask := link{Path: hostpath.ExtensionLink(name), Target: "/dev/null", Overwrite: true}
		if !slices.Contains(d.Storage.Links, mask) {
			d.Storage.Links = append(d.Storage.Links, mask)
		}
	}
}

// render returns the document in both forms. A warning is an error, since all of the document is ours.
func (d *document) render(comment string) (Config, error) {
	body, err := yamlfile.Encode(d)
	if err != nil {
		return Config{}, err
	}
	source := append([]byte(comment), body...)
	translated, report, err := butane.TranslateBytes(source, common.TranslateBytesOptions{})
	if err == nil && len(problems(report)) == 0 {
		_, report, err = v3_4.Parse(translated)
	}
	if err != nil || len(problems(report)) > 0 {
		return Config{}, errors.Join(fmt.Errorf("the generated config is not valid: %s", report), err)
	}
	return Config{Butane: source, Ignition: append(translated, '\n')}, nil
}
