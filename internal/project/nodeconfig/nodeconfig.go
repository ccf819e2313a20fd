// Package nodeconfig turns a project's node into its config, and adds to that config what is known only at launch.
// All that users wrote is checked against the node's layers and OS on the way.
package nodeconfig

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/imgctl/imgctl/ignition"
	"github.com/imgctl/imgctl/internal/artifact/feed"
	"github.com/imgctl/imgctl/internal/artifact/lock"
	"github.com/imgctl/imgctl/internal/artifact/owntests"
	"github.com/imgctl/imgctl/internal/artifact/release"
	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/base/hostpath"
	"github.com/imgctl/imgctl/internal/check"
	"github.com/imgctl/imgctl/internal/check/osprofile"
	"github.com/imgctl/imgctl/internal/dist"
	"github.com/imgctl/imgctl/internal/format/sysext"
	"github.com/imgctl/imgctl/internal/format/tree"
	"github.com/imgctl/imgctl/internal/kube/kubelet"
	"github.com/imgctl/imgctl/internal/project"
	"github.com/imgctl/imgctl/internal/project/preload"
	"github.com/imgctl/imgctl/internal/source"
)

// Builder makes the files of a project's nodes for one architecture.
type Builder struct {
	Env     source.Env
	Project *project.Project
	Judge   check.Judge
	Out     *dist.Next

	// Assembled has all of the project's layers for the architecture, and Release has their images.
	Assembled project.Assembled
	Release   release.Release
	Locked    lock.File
	// PodTools is set if a node is self-hosted.
	PodTools sysext.Layer
	// Time is that of the files in container images, in seconds since 1970.
	Time uint32
}

// Add adds the files of a node and of its machines to the next build, and returns their entries for release.json.
func (b Builder) Add(ctx context.Context, n project.PlannedNode) (release.Node, []release.Machine, error) {
	c := b.checker(n)
	node := c.node
	b.warnOfUpdates(n, b.Release.LayersOf(node))
	_, config, err := b.render(n, c)
	inTests := b.Project.Secrets().InTests(n.Tests, n.At.Key("tests").String())
	if err := errors.Join(err, c.decide(inTests)); err != nil {
		return node, nil, err
	}
	if len(n.Tests) > 0 {
		node.Tests = b.Out.Add("tests/nodes/"+node.Stem()+".json", owntests.Encode(n.Tests))
	}
	node.Butane = b.Out.Add("ignition/"+node.Stem()+".bu", config.Butane)
	node.Ignition = b.Out.Add("ignition/"+node.Stem()+".ign", config.Ignition)
	if node.KubeletMode == release.SelfHosted {
		node.Kubelet.Pod, err = b.addKubeletPod(ctx, n, c.layers, "self-hosted/"+node.Stem())
	}
	machines, machineErr := b.addMachines(c, node, config)
	return node, machines, errors.Join(err, machineErr)
}

// Settings returns the files of the layer with a node's settings. They do not depend on the bytes of any layer image.
func (b Builder) Settings(n project.PlannedNode) (*tree.Tree, error) {
	c := b.checker(n)
	ours, config, err := b.render(n, c)
	if err != nil {
		return nil, err
	}
	files, err := ignition.SettingsOf(ours, config, c.os.Base)
	return files, n.At.Key("updateSettings").Wrap(err)
}

func (b Builder) checker(n project.PlannedNode) checker {
	unused := func(l sysext.Layer) bool { return !slices.Contains(n.Layers, l.ID) }
	c := checker{
		node:    describe(n, b.Assembled.Arch),
		os:      b.Assembled.OS.With(n.FlatcarExtensions),
		layers:  slices.DeleteFunc(slices.Clone(b.Assembled.Layers), unused),
		judge:   b.Judge,
		allowed: n.Allowed,
	}
	if n.Kubernetes != nil {
		c.kubelet = &n.Kubernetes.Plan
	}
	return c
}

// checker has what a user's static pods and snippets are checked against.
type checker struct {
	node   release.Node
	os     osprofile.Profile
	layers []sysext.Layer
	// kubelet is nil if the node has none, or if its settings are not known.
	kubelet *kubelet.Plan

	judge   check.Judge
	allowed check.Allowances
}

// decide judges the findings that the node does not allow.
func (c checker) decide(findings []check.Finding) error {
	return c.judge.Decide(c.allowed.Sift(findings))
}

// describe returns a node's entry for release.json, without its files.
func describe(n project.PlannedNode, a arch.Arch) release.Node {
	// In a cluster, a reboot has to wait for a drain.
	osUpdates := release.RebootUpdates
	if n.InCluster() || n.Updates == release.Kured {
		osUpdates = release.StageUpdates
	}
	node := release.Node{Name: n.Name, Arch: a, Layers: n.Layers, OSUpdates: cmp.Or(n.OSUpdates, osUpdates), Updates: n.Updates}
	generated := n.Generated()
	node.Settings, node.Preload = generated["updateSettings"], generated["preload"]
	node.Layers = slices.Concat(n.Layers, slices.Sorted(maps.Values(generated)))
	node.RollBack = n.RollBack
	node.Allow = n.Allow
	node.Guest = n.Guest
	node.Proxied = !n.Site.Proxy.IsZero()
	node.Mirrors = n.Site.Mirrors
	node.FlatcarExtensions = n.FlatcarExtensions
	node.Runtimes = slices.Sorted(maps.Keys(n.Offers.Runtimes))
	for _, platform := range n.Platforms {
		node.Platforms = append(node.Platforms, string(platform))
	}
	if k := n.Kubernetes; k != nil {
		node.KubeletMode = k.Plan.Mode
		node.Kubelet = &release.Kubelet{
			Layer:          k.Layer,
			Version:        k.Version,
			Settings:       k.Fingerprint(),
			ManifestDir:    k.Plan.Paths.Manifests,
			PluginDir:      k.Plan.Paths.Plugins,
			CloudNames:     kubelet.Variables(k.Plan.NodeName, k.Plan.ProviderID),
			CloudAddresses: kubelet.Variables(k.Plan.NodeIP),
		}
	}
	return node
}

// render reports the faults of the node's static pods and those of its snippets together.
func (b Builder) render(n project.PlannedNode, c checker) (ignition.Node, ignition.Config, error) {
	manifests, podErr := c.loadStaticPods(b.Project, n.StaticPods, n.At.Key("staticPods"))
	ours := ignition.Node{
		Name:       n.Name,
		URL:        b.Release.URL,
		Layers:     b.Release.LayersOf(c.node),
		StaticPods: manifests,
		OSUpdates:  c.node.OSUpdates,
		Updates:    n.Updates,
		RollBack:   n.RollBack,
		Keys:       b.Project.Signing.Keys,
		Settings:   c.node.Settings,
		Kubelet:    c.kubelet,
		Files:      n.Site.Files(slices.ContainsFunc(c.layers, hasChrony)),

		Proxy:       n.Site.Proxy,
		Authorities: n.Site.Authorities,
	}
	if n.Kubernetes != nil {
		ours.Together = []string{n.Kubernetes.Layer, n.PreloadID(), n.SettingsID()}
	}
	if domain := n.Kubelet.Config["clusterDomain"].Text; domain != "" {
		ours.Proxy = ours.Proxy.Except("." + domain)
	}
	if len(n.FlatcarExtensions) > 0 {
		ours.Files[hostpath.OptionalExtensions] = strings.Join(n.FlatcarExtensions, "\n") + "\n"
	}
	sandbox := preload.Sandbox(b.Locked.Layers[c.node.Preload].Inputs[c.node.Arch])
	if err := c.addRuntime(n.Node, sandbox, &ours); err != nil {
		return ours, ignition.Config{}, errors.Join(podErr, err)
	}
	config, err := ignition.Render(ours)
	if err == nil {
		config, err = c.addSnippets(b.Project, n.Node, config)
	}
	return ours, config, errors.Join(podErr, err)
}

func hasChrony(l sysext.Layer) bool { return slices.Contains(l.Commands(), "chronyd") }

func (b Builder) warnOfUpdates(n project.PlannedNode, layers []release.Layer) {
	if n.Updates == "" {
		return
	}
	for _, key := range b.Project.Signing.Keys.Expiring() {
		b.Env.Log.Warnf("the signing key %s expires, and nodes that have only such keys will stop updating; "+
			"add one from `imgctl keygen`", key)
	}
	for _, l := range layers {
		if feed.PreRelease(l.Version) {
			b.Env.Log.Warnf("%sthe node starts on the pre-release %s of layer %s, which systemd takes for newer than its final release; "+
				"it will update to the patch after that", n.At.Key("updates"), l.Version, l.ID)
		}
	}
}
