// Package pipeline has the steps of each command, in order.
package pipeline

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	"github.com/imgctl/imgctl/ignition"
	"github.com/imgctl/imgctl/internal/arch"
	"github.com/imgctl/imgctl/internal/check"
	"github.com/imgctl/imgctl/internal/component"
	"github.com/imgctl/imgctl/internal/hostpath"
	"github.com/imgctl/imgctl/internal/lock"
	"github.com/imgctl/imgctl/internal/project"
	"github.com/imgctl/imgctl/internal/release"
	"github.com/imgctl/imgctl/internal/source"
	"github.com/imgctl/imgctl/internal/tree"
	"github.com/imgctl/imgctl/layers"
)

// BuildOptions are the choices for a build.
type BuildOptions struct {
	// Locked forbids changing the lock.
	Locked bool
	// Time is that of the files in the layers, in seconds since 1970.
	Time uint32
}

// Build makes the project's layers and configs, and replaces dist/ with them all at once. It reports whether that
// changed anything.
func Build(ctx context.Context, env source.Env, p *project.Project, options BuildOptions) (_ release.Release, changed bool, err error) {
	unlock, err := claim(ctx, env, p.Dir)
	if err != nil {
		return release.Release{}, false, err
	}
	defer unlock()
	locked, err := ensureLock(ctx, env, p, LockOptions{Frozen: options.Locked})
	if err != nil {
		return release.Release{}, false, err
	}
	assembled, err := assemble(ctx, env, p, locked)
	if err != nil {
		return release.Release{}, false, err
	}
	if err := checkProject(env, p, assembled); err != nil {
		return release.Release{}, false, err
	}
	r, out := release.Release{Format: release.Format, OS: p.OS.String(), URL: p.URL, Nodes: []release.Node{}}, &dist{}
	for _, l := range assembled {
		layer, err := packLayer(ctx, env, out, p.URL, l, locked.Layers[l.ID], options.Time)
		if err != nil {
			return release.Release{}, false, err
		}
		r.Layers = append(r.Layers, layer)
	}
	for _, a := range p.Arch {
		for _, n := range p.Nodes {
			node, err := renderNode(out, r, n, a)
			if err != nil {
				return release.Release{}, false, err
			}
			r.Nodes = append(r.Nodes, node)
		}
	}
	index, err := r.Encode()
	if err != nil {
		return release.Release{}, false, err
	}
	out.add(release.Name, index)
	changed, err = out.commit(ctx, Dist(p.Dir))
	return r, changed, err
}

func assemble(ctx context.Context, env source.Env, p *project.Project, locked lock.File) (all []check.Layer, err error) {
	for _, a := range p.Arch {
		for _, l := range p.Layers {
			assembled, err := l.Assemble(ctx, env, a, locked.Layers[l.ID])
			if err != nil {
				return nil, err
			}
			all = append(all, assembled)
		}
	}
	return all, nil
}

func packLayer(ctx context.Context, env source.Env, out *dist, url string, l check.Layer, locked lock.Layer, time uint32) (release.Layer, error) {
	stem := path.Join("layers", l.ID, layers.Stem(l.ID, locked, l.Arch))
	image, err := layers.Cached(ctx, env, path.Base(stem)+".raw", l.Tree, time)
	if err != nil {
		return release.Layer{}, err
	}
	layer := release.Layer{
		ID: l.ID, Version: locked.Version, Revision: locked.Revision, Arch: l.Arch, Origin: locked.Origin,
		Image: out.addImage(stem+".raw", image), Commands: commands(l.Tree), Components: components(l.Tree),
	}
	snippet, err := ignition.Snippet(url, layer)
	layer.Snippet = out.add(stem+".bu", snippet)
	return layer, err
}

func commands(t *tree.Tree) []string {
	names := []string{}
	for name := range t.Get("/usr/bin").Children() {
		if _, node := t.Resolve("/usr/bin/" + name); node.Executable() {
			names = append(names, name)
		}
	}
	return names
}

func components(t *tree.Tree) []component.Component {
	all := []component.Component{}
	for _, node := range t.All() {
		if node.From != nil && !slices.Contains(all, *node.From) {
			all = append(all, *node.From)
		}
	}
	slices.SortFunc(all, func(a, b component.Component) int { return strings.Compare(a.PURL, b.PURL) })
	return all
}

func renderNode(out *dist, r release.Release, n project.Node, a arch.Arch) (release.Node, error) {
	node := release.Node{Name: n.Name, Arch: a, Layers: n.Layers}
	its := r.LayersOf(node)
	if slices.ContainsFunc(its, func(l release.Layer) bool { return slices.Contains(l.Commands, path.Base(hostpath.Kubelet)) }) {
		node.KubeletMode = cmp.Or(n.KubeletMode, release.Standalone)
	} else if n.KubeletMode != "" {
		return node, n.At.Key("kubelet").Errorf("none of the node's layers has a kubelet; add the kubernetes layer, or remove this")
	}
	config, err := ignition.Render(ignition.Node{Name: n.Name, URL: r.URL, Layers: its, KubeletMode: node.KubeletMode})
	stem := path.Join("ignition", n.Name+"-"+a.Systemd())
	node.Butane, node.Ignition = out.add(stem+".bu", config.Butane), out.add(stem+".ign", config.Ignition)
	return node, err
}
