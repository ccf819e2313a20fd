package release

import (
	"fmt"
	"slices"
	"strings"

	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/base/suggest"
)

// Node is one kind of node for one architecture.
type Node struct {
	Name   string    `json:"name"`
	Arch   arch.Arch `json:"arch"`
	Layers []string  `json:"layers"`
	// KubeletMode is empty, and Kubelet nil, for a node without Kubernetes.
	KubeletMode KubeletMode `json:"kubeletMode,omitempty"`
	Kubelet     *Kubelet    `json:"kubelet,omitempty"`
	OSUpdates   OSUpdates   `json:"osUpdates"`
	// Updates is empty for a node that keeps the layers that it started with.
	Updates  Updates `json:"updates,omitempty"`
	RollBack bool    `json:"rollBack,omitempty"`
	// Platforms names the platforms that the project wants disk images for.
	Platforms []string `json:"platforms,omitempty"`
	// Allow has the node's own entries of `allow:`.
	Allow    []Allowance `json:"allow,omitempty"`
	Butane   File        `json:"butane"`
	Ignition File        `json:"ignition"`
	// Tests holds the node's own `tests:`, if it has any.
	Tests File  `json:"tests,omitzero"`
	Guest Guest `json:"guest,omitzero"`
	// Proxied is set for a node with a proxy. Mirrors has the addresses of its mirrors of registries.
	Proxied bool     `json:"proxied,omitempty"`
	Mirrors []string `json:"mirrors,omitempty"`
	// Settings and Preload are those of Layers that the build made for this node, if it has them.
	Settings string `json:"settings,omitempty"`
	Preload  string `json:"preload,omitempty"`
	// Runtimes names those that the node's layers add to containerd.
	Runtimes          []string `json:"runtimes,omitempty"`
	FlatcarExtensions []string `json:"flatcarExtensions,omitempty"`
}

// Has reports whether the node boots a layer.
func (n Node) Has(l Layer) bool { return l.Arch == n.Arch && slices.Contains(n.Layers, l.ID) }

// Named returns the IDs of the layers that the project names for the node.
func (n Node) Named() []string {
	return slices.DeleteFunc(slices.Clone(n.Layers), func(id string) bool { return id == n.Settings || id == n.Preload })
}

// HasTests reports whether the node has a file of tests.
func (n Node) HasTests() bool { return n.Tests != File{} }

// Kubelet is what later steps need to know of a node's kubelet.
type Kubelet struct {
	// Layer is the ID of the layer that has kubelet.
	Layer   string `json:"layer"`
	Version string `json:"version"`
	// Settings is the digest of kubelet's settings, which tells whether a project still describes this build.
	Settings    digest.SHA256 `json:"settings"`
	ManifestDir string        `json:"manifestDir"`
	PluginDir   string        `json:"pluginDir"`
	// CloudNames and CloudAddresses are the cloud's values that the node needs.
	CloudNames     []string    `json:"cloudNames,omitempty"`
	CloudAddresses []string    `json:"cloudAddresses,omitempty"`
	Pod            *KubeletPod `json:"pod,omitempty"`
}

// KubeletPod is the kubelet that takes over on a self-hosted node.
type KubeletPod struct {
	// Image is the container image's reference in the DaemonSet, with tag and digest.
	Image     string `json:"image"`
	DaemonSet File   `json:"daemonSet"`
	// Layout is the directory of an OCI layout with the container image. Files lists all files of the layout.
	Layout string `json:"layout"`
	Files  []File `json:"files"`
}

// Stem starts the names of the node's files.
func (n Node) Stem() string { return n.Name + "-" + n.Arch.Systemd() }

func (n Node) files() []File {
	files := []File{n.Butane, n.Ignition}
	if n.HasTests() {
		files = append(files, n.Tests)
	}
	if n.Kubelet != nil && n.Kubelet.Pod != nil {
		files = append(files, n.Kubelet.Pod.DaemonSet)
		files = append(files, n.Kubelet.Pod.Files...)
	}
	return files
}

// KubeletMode says how a node's kubelet is meant to be used.
type KubeletMode string

// The modes.
const (
	Standalone KubeletMode = "standalone"
	Kubeadm    KubeletMode = "kubeadm"
	Bootstrap  KubeletMode = "bootstrap"
	SelfHosted KubeletMode = "self-hosted"
)

// UsesKubeadm reports whether the node takes kubeadm's settings once they exist. The other modes join by TLS bootstrap.
func (m KubeletMode) UsesKubeadm() bool { return m == Standalone || m == Kubeadm }

// UnmarshalText implements encoding.TextUnmarshaler.
func (m *KubeletMode) UnmarshalText(text []byte) error {
	return choose(m, "mode", text, Standalone, Kubeadm, Bootstrap, SelfHosted)
}

// OSUpdates says what a node does about a new version of its OS.
type OSUpdates string

// The choices.
const (
	// StageUpdates downloads the new version for the next boot.
	StageUpdates  OSUpdates = "stage"
	RebootUpdates OSUpdates = "reboot"
	NoUpdates     OSUpdates = "off"
)

// UnmarshalText implements encoding.TextUnmarshaler.
func (u *OSUpdates) UnmarshalText(text []byte) error {
	return choose(u, "choice", text, StageUpdates, RebootUpdates, NoUpdates)
}

// Updates says what a node does about a new patch version of a layer.
type Updates string

// The choices.
const (
	KeepLayers Updates = "off"
	// StageLayers downloads the new version for the next boot. Kured also asks for that boot.
	StageLayers Updates = "stage"
	Kured       Updates = "kured"
)

// UnmarshalText implements encoding.TextUnmarshaler.
func (u *Updates) UnmarshalText(text []byte) error {
	return choose(u, "choice", text, KeepLayers, StageLayers, Kured)
}

// choose sets target to the choice that text names, in any case. The error calls a choice what.
func choose[T ~string](target *T, what string, text []byte, choices ...T) error {
	*target = T(strings.ToLower(string(text)))
	// Tools that rewrite YAML by its older rules turn off into false.
	if *target == "false" {
		*target = "off"
	}
	if slices.Contains(choices, *target) {
		return nil
	}
	var known []string
	for _, choice := range choices {
		known = append(known, string(choice))
	}
	return fmt.Errorf("unknown %s %q; %s", what, text, suggest.Hint(string(text), known))
}
