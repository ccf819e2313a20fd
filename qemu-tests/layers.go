package qemutests

import (
	"context"
	"errors"
	"slices"

	"github.com/imgctl/imgctl/internal/artifact/owntests"
	"github.com/imgctl/imgctl/internal/artifact/release"
	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/lab/guest"
)

// LayersSuite is the name of the suite that runs the `tests:` of layers and nodes.
const LayersSuite = "layers"

// WithMinimalNodes adds a node to a release for each layer that has tests and is on no node. Such a node has no config.
func WithMinimalNodes(r release.Release) release.Release {
	r.Nodes = slices.Clone(r.Nodes)
	for _, l := range r.Layers {
		if l.HasTests() && !onAnyNode(l, r.Nodes) {
			// No node of a project can have an @ in its name.
			r.Nodes = append(r.Nodes, release.Node{Name: "minimal@" + l.ID, Arch: l.Arch, Layers: []string{l.ID}})
		}
	}
	return r
}

func onAnyNode(l release.Layer, nodes []release.Node) bool {
	return slices.ContainsFunc(nodes, func(n release.Node) bool { return n.Has(l) })
}

func isMinimal(n release.Node) bool { return n.Ignition == release.File{} }

func layerScenario(id string) string { return "layer-" + id }

// testScenarios returns one scenario for each of a node's layers that has tests, one for the node's own tests, and one for
// its runtimes.
func testScenarios(r release.Release, n release.Node) (all []scenario) {
	for _, l := range r.LayersOf(n) {
		if l.HasTests() {
			all = append(all, testScenario(layerScenario(l.ID), l.Tests, release.Node{Arch: n.Arch, Layers: []string{l.ID}}))
		}
	}
	if n.HasTests() {
		all = append(all, testScenario("node", n.Tests, n))
	}
	if len(n.Runtimes) > 0 && n.Kubelet != nil {
		all = append(all, scenario{name: "runtimes", tests: r.RuntimeClasses, run: layersRuntimes})
	}
	return all
}

// testScenario runs the tests in a file. A failure shows the journal of the units that subject brings.
func testScenario(name string, tests release.File, subject release.Node) scenario {
	return scenario{name: name, tests: tests, onWorkers: func(ctx context.Context, r *rig, w *workers) error {
		data, err := r.built.Dist.Read(tests)
		if err != nil {
			return err
		}
		all, err := owntests.Parse(data)
		if err != nil {
			return fault.Input.Errorf("%s: %w", tests.Path, err)
		}
		own, err := ownPartsOf(r.built.Dist, subject)
		if err != nil {
			return err
		}
		return r.seeTests(ctx, w.guests[0], all, own)
	}}
}

// seeTests runs each test whatever became of the others, and then again those that ask for a reboot.
func (r *rig) seeTests(ctx context.Context, g *guest.Guest, tests []owntests.Test, own ownParts) error {
	var first, again []check
	for _, t := range tests {
		run := func() error { return runTest(g, t, own) }
		first = append(first, that(t.Name, run))
		if t.AfterReboot {
			again = append(again, that(t.Name+", after a reboot", run))
		}
	}
	err := r.seeEach(ctx, g, first)
	if len(again) == 0 {
		return err
	}
	if rebootErr := r.seeEach(ctx, g, []check{that(reboots.name, g.Reboot, unitsUp(g))}); rebootErr != nil {
		r.checks.skip("a check before it failed", again...)
		return errors.Join(err, rebootErr)
	}
	return errors.Join(err, r.seeEach(ctx, g, again))
}

// seeEach makes checks that do not depend on each other. With --debug, the user gets a shell after each failure.
func (r *rig) seeEach(ctx context.Context, g *guest.Guest, checks []check) (failure error) {
	for i, c := range checks {
		if ended := g.Clock.Err(); ended != nil && failure != nil {
			r.checks.skip(ended.Error(), checks[i:]...)
			break
		}
		if err := r.checks.see(c); err != nil {
			failure = err
			r.offerShell(ctx, g)
		}
	}
	return failure
}

func (r *rig) offerShell(ctx context.Context, g *guest.Guest) {
	if r.debug == nil || g.Clock.Err() != nil {
		return
	}
	r.env.Log.Stepf("%s\nthis is root's shell in the guest, and the last test is in %s; leave the shell to go on",
		r.checks.lastReason(), testScript)
	shell, err := g.Connect(g.Clock.Context())
	if err == nil {
		defer shell.Close()
		err = r.debug(ctx, shell)
	}
	if err != nil {
		r.env.Log.Warnf("the shell: %v", err)
	}
}

// oneGuest boots the node under test, or a node with only its layer if it is minimal.
func oneGuest(ctx context.Context, r *rig) (*workers, error) {
	built, node := r.built, r.node
	if isMinimal(node) {
		var err error
		if built, err = r.build(ctx, sameLayers, map[string]string{"imgctl.yaml": "nodes: {minimal: {}}"}); err != nil {
			return nil, err
		}
		node = built.firstNode()
	}
	// The layer image is served from the user's build, whose bytes the results are for.
	site, err := r.openSite(ctx, serving(r.built, built))
	if err != nil {
		return nil, err
	}
	g, err := site.PowerOn(guest.Spec{Build: built.Dist, Node: node})
	if err != nil {
		return nil, err
	}
	if err = r.checks.see(boots.on(g), layersMerged.on(g), that("the node's units are up", unitsUp(g))); err != nil {
		r.offerShell(ctx, g)
	}
	return &workers{site: site, guests: []*guest.Guest{g}, setup: r.checks}, err
}

// unitsUp waits until systemd has nothing left to do for the units of a guest's layers and config. One that failed is left to the tests.
func unitsUp(g *guest.Guest) guest.Action {
	return func() error {
		own, err := ownPartsOf(g.Spec.Build, g.Spec.Node)
		if err != nil {
			return err
		}
		return g.Clock.Within(guest.Patience, func() error { return own.noUnitWaits(g) })()
	}
}
