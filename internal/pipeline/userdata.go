package pipeline

import (
	"context"
	"os"
	"path"
	"slices"

	"github.com/imgctl/imgctl/ignition"
	"github.com/imgctl/imgctl/images"
	"github.com/imgctl/imgctl/internal/fault"
	"github.com/imgctl/imgctl/internal/hostpath"
	"github.com/imgctl/imgctl/internal/join"
	"github.com/imgctl/imgctl/internal/kubelet"
	"github.com/imgctl/imgctl/internal/project"
	"github.com/imgctl/imgctl/internal/release"
	"github.com/imgctl/imgctl/internal/source"
	"github.com/imgctl/imgctl/internal/squashfs/reader"
	"github.com/imgctl/imgctl/internal/sysext"
)

// Built is a node of the last build.
type Built struct {
	// Dir is the project's.
	Dir     string
	Release release.Release
	Node    release.Node
	// Project is called only where the node's kubelet settings are needed.
	Project func() (*project.Project, error)
}

// UserData returns a node's config with what is added at launch. That may hold secrets, so it is never stored.
// merge has files relative to the project.
func UserData(ctx context.Context, env source.Env, b Built, merge []string, cluster join.Request) (config ignition.Config, err error) {
	if config.Ignition, err = b.Node.Ignition.Read(Dist(b.Dir)); err != nil {
		return config, err
	}
	if config.Butane, err = b.Node.Butane.Read(Dist(b.Dir)); err != nil {
		return config, err
	}
	if !cluster.IsZero() {
		if config, err = b.join(env, config, cluster); err != nil {
			return config, err
		}
	}
	if len(merge) == 0 {
		return config, nil
	}
	facts, done, err := b.facts(ctx, env)
	defer done()
	if err != nil {
		return config, err
	}
	return mergeAtLaunch(env, b.Dir, merge, facts, config)
}

func (b Built) join(env source.Env, config ignition.Config, cluster join.Request) (ignition.Config, error) {
	plan, err := b.plan()
	if err != nil {
		return config, err
	}
	files, warnings, err := cluster.Files(join.Node{Name: b.Node.Name, Version: b.Node.Kubelet.Version, Plan: plan})
	for _, warning := range warnings {
		env.Log.Warnf("%s", warning)
	}
	for _, f := range files {
		if err == nil {
			config, err = config.WithFile(f.Path, f.Mode, f.Text)
		}
	}
	return config, err
}

// plan returns the node's kubelet settings, if the project still has those that were built.
func (b Built) plan() (kubelet.Plan, error) {
	if b.Node.Kubelet == nil {
		return kubelet.Plan{}, fault.Input.Errorf("node %s has no kubelet, so it cannot join a cluster; add the kubernetes layer to it", b.Node.Name)
	}
	p, err := b.Project()
	if err != nil {
		return kubelet.Plan{}, err
	}
	if i := slices.IndexFunc(p.Nodes, func(n project.Node) bool { return n.Name == b.Node.Name }); i >= 0 {
		if plan, _, err := resolve(p.Nodes[i], b.Node.Kubelet.Version); err != nil || fingerprint(plan) == b.Node.Kubelet.Settings {
			return plan, err
		}
	}
	return kubelet.Plan{}, fault.Input.Errorf("the kubelet settings of node %s in %s are not those that were built; run `imgctl build`", b.Node.Name, project.Name)
}

// facts reads the node's layers from their images, so that it needs none of their inputs. They are open until done.
func (b Built) facts(ctx context.Context, env source.Env) (facts nodeFacts, done func(), err error) {
	var open []*os.File
	done = func() {
		for _, f := range open {
			f.Close()
		}
	}
	facts = nodeFacts{name: b.Node.Name, mode: b.Node.KubeletMode, pluginDir: hostpath.FlexVolume}
	if b.Node.Kubelet != nil {
		facts.pluginDir = b.Node.Kubelet.PluginDir
	}
	for _, l := range b.Release.LayersOf(b.Node) {
		f, err := l.Image.Open(Dist(b.Dir))
		if err != nil {
			return facts, done, err
		}
		open = append(open, f)
		t, err := reader.Read(f, l.Image.Size, func(string, bool) {})
		if err != nil {
			return facts, done, err
		}
		layer, err := sysext.Describe(t, path.Base(l.Image.Path))
		if err != nil {
			return facts, done, err
		}
		facts.layers = append(facts.layers, layer)
	}
	base, err := images.BaseOf(b.Release)
	if err == nil {
		facts.os, err = base.Profile(ctx, env, b.Node.Arch)
	}
	return facts, done, err
}
