package pipeline

import (
	"context"
	"errors"
	"path"
	"slices"

	"github.com/imgctl/imgctl/internal/artifact/release"
	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/check"
	"github.com/imgctl/imgctl/internal/format/sysext"
	"github.com/imgctl/imgctl/internal/format/tree"
	"github.com/imgctl/imgctl/internal/project"
	"github.com/imgctl/imgctl/internal/project/nodeconfig"
	"github.com/imgctl/imgctl/internal/source"
)

// A plan is a project whose layers have been assembled and checked. Nothing of it has been packed or written.
type plan struct {
	env     source.Env
	project *project.Project
	judge   check.Judge
	pins    *project.Pins
	// assembled includes the generated layers.
	assembled []project.Assembled
	nodes     []project.PlannedNode
}

// newPlan also brings the pins of the generated layers up to date.
func newPlan(ctx context.Context, env source.Env, p *project.Project, judge check.Judge, pins *project.Pins) (_ plan, err error) {
	planned := plan{env: env, project: p, judge: judge, pins: pins}
	if planned.assembled, err = p.Assemble(ctx, env, p.OSRequest().System(pins.OS), pins.File); err != nil {
		return plan{}, err
	}
	if err := p.CheckLayers(judge, planned.assembled); err != nil {
		return plan{}, err
	}
	if planned.nodes, err = p.PlanNodes(judge, planned.assembled, pins.File); err != nil {
		return plan{}, err
	}
	var errs []error
	for _, n := range planned.nodes {
		errs = append(errs, planned.generate(ctx, n))
	}
	return planned, errors.Join(errs...)
}

// generate adds the layers that are made for a node. The settings come last, since they list the others.
func (p plan) generate(ctx context.Context, n project.PlannedNode) error {
	if len(n.Preload) > 0 {
		made, err := p.project.Preload(ctx, p.env, n, p.pins)
		if err != nil {
			return err
		}
		p.add(made)
	}
	if !n.UpdateSettings {
		return nil
	}
	files := map[arch.Arch]*tree.Tree{}
	for _, assembled := range p.assembled {
		unpacked := release.Release{URL: p.project.URL}
		for _, l := range assembled.Layers {
			if slices.Contains(n.Layers, l.ID) || l.ID == n.PreloadID() {
				unpacked.Layers = append(unpacked.Layers, p.entryOf(l, assembled))
			}
		}
		var err error
		if files[assembled.Arch], err = p.builder(assembled, unpacked).Settings(n); err != nil {
			return err
		}
	}
	made, err := p.pins.Settings(p.env, n, files)
	p.add(made)
	return err
}

func (p plan) add(layers []sysext.Layer) {
	for _, l := range layers {
		to := &p.assembled[slices.Index(p.project.Arch, l.Arch)]
		to.Layers = append(to.Layers, l)
	}
}

// entryOf returns what release.json says of a layer before it is packed.
func (p plan) entryOf(l sysext.Layer, in project.Assembled) release.Layer {
	entry := release.LayerOf(l, p.pins.Layers[l.ID])
	entry.Series = p.project.SeriesOf(l.ID)
	entry.Masks = check.Masked(in.OS, l)
	entry.Allow = p.project.AllowedIn(l.ID).Entries()
	entry.Image.Path = stemOf(l) + ".raw"
	return entry
}

// stemOf starts the paths of a layer's files in dist/.
func stemOf(l sysext.Layer) string { return path.Join("layers", l.Extension(), l.Stem()) }

// builder returns what makes the nodes' files from the layers in r. It has no place to put them yet.
func (p plan) builder(assembled project.Assembled, r release.Release) nodeconfig.Builder {
	return nodeconfig.Builder{Env: p.env, Project: p.project, Judge: p.judge, Assembled: assembled, Release: r, Locked: p.pins.File}
}

// podTools returns the tools of a self-hosted kubelet's container image, if a node has such a kubelet.
func (p plan) podTools(ctx context.Context, a arch.Arch) (sysext.Layer, error) {
	tools := p.project.PodTools
	if tools == nil {
		return sysext.Layer{}, nil
	}
	return tools.Assemble(ctx, p.env, a, p.pins.Layers[tools.ID])
}
