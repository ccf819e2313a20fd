// Package pipeline has the steps of each command, in order. The work of each step is in the packages below it.
package pipeline

import (
	"context"
	"errors"
	"path"
	"time"

	"github.com/imgctl/imgctl/ignition"
	"github.com/imgctl/imgctl/images"
	"github.com/imgctl/imgctl/internal/artifact/lock"
	"github.com/imgctl/imgctl/internal/artifact/owntests"
	"github.com/imgctl/imgctl/internal/artifact/release"
	"github.com/imgctl/imgctl/internal/artifact/sbom"
	"github.com/imgctl/imgctl/internal/base/parallel"
	"github.com/imgctl/imgctl/internal/check"
	"github.com/imgctl/imgctl/internal/check/osprofile"
	"github.com/imgctl/imgctl/internal/dist"
	"github.com/imgctl/imgctl/internal/format/sysext"
	"github.com/imgctl/imgctl/internal/kube/containerd"
	"github.com/imgctl/imgctl/internal/project"
	"github.com/imgctl/imgctl/internal/project/nodeconfig"
	"github.com/imgctl/imgctl/internal/source"
	"github.com/imgctl/imgctl/layers"
)

// BuildOptions are the choices for a build.
type BuildOptions struct {
	// Locked forbids changing the lock.
	Locked bool
	// Time is that of the files in the layers, in seconds since 1970.
	Time uint32
	// Note, if set, gets each finding that is reported.
	Note func(check.Finding)
}

// Build makes the project's layers and configs, and replaces dist/ with them all at once.
// It reports whether that changed anything. Only a build that succeeds writes the lock, so that a failure raises no revision.
func Build(ctx context.Context, env source.Env, p *project.Project, options BuildOptions) (_ dist.Build, changed bool, _ error) {
	unlock, err := dist.LockProject(ctx, env.Log, p.Dir)
	if err != nil {
		return dist.Build{}, false, err
	}
	defer unlock()
	env.PublishedAt = p.URL
	out, err := dist.Begin(dist.Dir(p.Dir), images.BakeRevision)
	if err != nil {
		return dist.Build{}, false, err
	}
	pinned, err := p.Pin(ctx, env, project.LockOptions{Frozen: options.Locked})
	if err != nil {
		return dist.Build{}, false, err
	}
	judge := check.Judge{Log: env.Log, Note: options.Note}
	r, err := building{env: env, project: p, judge: judge, locked: pinned.File, time: options.Time, out: out}.addAll(ctx)
	p.WarnOfAllowances(env.Log, err == nil)
	if err != nil {
		return dist.Build{}, false, err
	}
	built, changed, err := out.Commit(ctx, r)
	if err != nil {
		return dist.Build{}, false, err
	}
	if err := pinned.Save(env.Log); err != nil {
		return dist.Build{}, false, err
	}
	noteInputs(ctx, env, p, built.Release)
	return built, changed, nil
}

// addAll checks the layers and the nodes, adds their artefacts, and returns their release.
func (b building) addAll(ctx context.Context) (release.Release, error) {
	p := b.project
	system := p.OSRequest().System(b.locked.OS)
	all, err := p.Assemble(ctx, b.env, system, b.locked)
	if err != nil {
		return release.Release{}, err
	}
	if err := p.CheckLayers(b.judge, all); err != nil {
		return release.Release{}, err
	}
	nodes, err := p.PlanNodes(b.judge, all, b.locked)
	if err != nil {
		return release.Release{}, err
	}
	r := release.Release{
		Format: release.Format,
		OS:     p.OS.String(),
		Base:   system.Pin(),
		URL:    p.URL,
		Nodes:  []release.Node{},
		Keys:   p.Signing.Keys.Fingerprints(),
	}
	for _, assembled := range all {
		added, err := b.addLayers(ctx, assembled)
		if err != nil {
			return r, err
		}
		r.Layers = append(r.Layers, added...)
	}
	for _, assembled := range all {
		added, err := b.addNodes(ctx, assembled, r, nodes)
		if err != nil {
			return r, err
		}
		r.Nodes = append(r.Nodes, added...)
	}
	var runtimes []string
	for _, n := range r.Nodes {
		runtimes = append(runtimes, n.Runtimes...)
	}
	if len(runtimes) > 0 {
		r.RuntimeClasses = b.out.Add("manifests/runtime-classes.yaml", containerd.Classes(runtimes))
	}
	return r, nil
}

// building is what the steps that add artefacts to a build share.
type building struct {
	env     source.Env
	project *project.Project
	judge   check.Judge
	locked  lock.File
	time    uint32
	out     *dist.Next
}

// addLayers adds the layers of one architecture, side by side.
func (b building) addLayers(ctx context.Context, assembled project.Assembled) ([]release.Layer, error) {
	added, err := parallel.Map(ctx, assembled.Layers, func(ctx context.Context, l sysext.Layer) (release.Layer, error) {
		return b.addLayer(ctx, l, assembled.OS)
	})
	if err != nil {
		return nil, err
	}
	for _, l := range added {
		if reason := b.out.WhyRebuilt(l); reason != "" {
			b.env.Log.Stepf("layer %s for %s was rebuilt: %s", l.ID, l.Arch, reason)
		}
	}
	return added, nil
}

// addLayer adds a layer's image, its Butane snippet, its SBOM and its tests.
func (b building) addLayer(ctx context.Context, l sysext.Layer, os osprofile.Profile) (release.Layer, error) {
	stem := path.Join("layers", l.ID, l.Stem())
	entry := release.LayerOf(l, b.locked.Layers[l.ID])
	entry.Masks = check.Masked(os, l)
	entry.Allow = b.project.AllowedIn(l.ID).Entries()

	image, err := layers.Cached(ctx, b.env, l.Stem()+".raw", l.Tree, b.time)
	if err != nil {
		return release.Layer{}, err
	}
	entry.Image = release.File{Path: stem + ".raw", SHA256: image.SHA256, Size: image.Size}
	b.out.AddLarge(entry.Image, image.CopyTo)

	snippet, err := ignition.Snippet(b.project.URL, entry)
	if err != nil {
		return release.Layer{}, err
	}
	entry.Snippet = b.out.Add(stem+".bu", snippet)

	document, err := sbom.Write(l, image.SHA256, time.Unix(int64(b.time), 0))
	if err != nil {
		return release.Layer{}, err
	}
	entry.SBOM = b.out.Add(stem+".spdx.json", document)
	if tests := b.project.TestsOf(l.ID); len(tests) > 0 {
		entry.Tests = b.out.Add("tests/layers/"+l.ID+"-"+entry.Arch.Systemd()+".json", owntests.Encode(tests))
	}
	return entry, nil
}

// addNodes adds the nodes of one architecture, and reports the faults of all of them. r has the layers.
func (b building) addNodes(
	ctx context.Context, assembled project.Assembled, r release.Release, nodes []project.PlannedNode,
) (added []release.Node, err error) {
	builder := nodeconfig.Builder{
		Env: b.env, Project: b.project, Judge: b.judge, Out: b.out, Assembled: assembled, Release: r, Time: b.time,
	}
	if tools := b.project.PodTools; tools != nil {
		if builder.PodTools, err = tools.Assemble(ctx, b.env, assembled.Arch, b.locked.Layers[tools.ID]); err != nil {
			return nil, err
		}
	}
	var errs []error
	for _, n := range nodes {
		node, err := builder.Add(ctx, n)
		added = append(added, node)
		errs = append(errs, err)
	}
	return added, errors.Join(errs...)
}

// Clean removes a project's artefacts and test results. The lock and the cache stay.
func Clean(projectDir string) error { return dist.Clean(dist.Dir(projectDir)) }
