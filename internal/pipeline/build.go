// Package pipeline has the steps of each command, in order. The work of each step is in the packages below it.
package pipeline

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/imgctl/imgctl/ignition"
	"github.com/imgctl/imgctl/images"
	"github.com/imgctl/imgctl/internal/artifact/netboot"
	"github.com/imgctl/imgctl/internal/artifact/owntests"
	"github.com/imgctl/imgctl/internal/artifact/release"
	"github.com/imgctl/imgctl/internal/artifact/sbom"
	"github.com/imgctl/imgctl/internal/base/parallel"
	"github.com/imgctl/imgctl/internal/check"
	"github.com/imgctl/imgctl/internal/dist"
	"github.com/imgctl/imgctl/internal/format/sysext"
	"github.com/imgctl/imgctl/internal/kube/containerd"
	"github.com/imgctl/imgctl/internal/project"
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
	var r release.Release
	planned, err := newPlan(ctx, env, p, check.Judge{Log: env.Log, Note: options.Note}, &pinned)
	if err == nil {
		r, err = building{plan: planned, time: options.Time, out: out}.addAll(ctx)
	}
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

// addAll adds the artefacts of the layers and the nodes, and returns their release.
func (b building) addAll(ctx context.Context) (release.Release, error) {
	p := b.project
	r := release.Release{
		Format: release.Format,
		OS:     p.OS.String(),
		Base:   p.OSRequest().System(b.pins.OS).Pin(),
		URL:    p.URL,
		Nodes:  []release.Node{},
		Keys:   p.Signing.Keys.Fingerprints(),
	}
	for _, assembled := range b.assembled {
		added, err := b.addLayers(ctx, assembled)
		if err != nil {
			return r, err
		}
		r.Layers = append(r.Layers, added...)
	}
	for _, assembled := range b.assembled {
		if err := b.addNodes(ctx, assembled, &r); err != nil {
			return r, err
		}
	}
	slices.SortFunc(r.Machines, func(a, b release.Machine) int { return strings.Compare(a.Name, b.Name) })
	if script := p.NetbootScript(r.Machines); script != nil {
		r.NetbootScript = b.out.Add(netboot.ScriptPath, script)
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
	plan
	time uint32
	out  *dist.Next
}

// addLayers adds the layers of one architecture, side by side.
func (b building) addLayers(ctx context.Context, assembled project.Assembled) ([]release.Layer, error) {
	added, err := parallel.Map(ctx, assembled.Layers, func(ctx context.Context, l sysext.Layer) (release.Layer, error) {
		return b.addLayer(ctx, l, assembled)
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
func (b building) addLayer(ctx context.Context, l sysext.Layer, in project.Assembled) (release.Layer, error) {
	stem := stemOf(l)
	entry := b.entryOf(l, in)

	image, err := layers.Cached(ctx, b.env, l.Stem()+".raw", l.Tree, b.time)
	if err != nil {
		return release.Layer{}, err
	}
	entry.Image.SHA256, entry.Image.Size = image.SHA256, image.Size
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

// addNodes adds the nodes of one architecture and their machines to r, which has the layers. It reports the faults of all.
func (b building) addNodes(ctx context.Context, assembled project.Assembled, r *release.Release) (err error) {
	builder := b.builder(assembled, *r)
	builder.Out, builder.Time = b.out, b.time
	if builder.PodTools, err = b.podTools(ctx, assembled.Arch); err != nil {
		return err
	}
	var errs []error
	for _, n := range b.nodes {
		node, machines, err := builder.Add(ctx, n)
		r.Nodes = append(r.Nodes, node)
		r.Machines = append(r.Machines, machines...)
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// Clean removes a project's artefacts and test results. The lock and the cache stay.
func Clean(projectDir string) error { return dist.Clean(dist.Dir(projectDir)) }
