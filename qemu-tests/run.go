// Package qemutests has the suites that boot a build's own bytes in QEMU. Each scenario is one file.
package qemutests

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/imgctl/imgctl/images"
	"github.com/imgctl/imgctl/internal/evidence"
	"github.com/imgctl/imgctl/internal/fault"
	"github.com/imgctl/imgctl/internal/release"
	"github.com/imgctl/imgctl/internal/source"
	"github.com/imgctl/imgctl/internal/suggest"
)

// A scenario boots its own guests. It records checks, and stops at the first that fails.
type scenario struct {
	name string
	run  func(context.Context, *rig) error
}

var suites = map[string][]scenario{
	"smoke": {{"boot", smokeBoot}, {"corrupt-layer", smokeCorruptLayer}},
}

// Plan says what to test.
type Plan struct {
	Suite string
	// Focus, if set, is the name of the one scenario to run.
	Focus   string
	Dist    string
	Release release.Release
	// Nodes are of one architecture.
	Nodes []release.Node
	Base  images.Base
	// Timeout is for each scenario, and does not count the time that fetching and building take.
	Timeout time.Duration
}

// Validate checks the names of the suite and the scenario.
func (p Plan) Validate() error {
	scenarios, known := suites[p.Suite]
	if !known {
		return fault.Input.Errorf("there is no suite %q; %s", p.Suite, suggest.Hint(p.Suite, slices.Collect(maps.Keys(suites))))
	}
	var names []string
	for _, s := range scenarios {
		names = append(names, s.name)
	}
	if p.Focus != "" && !slices.Contains(names, p.Focus) {
		return fault.Input.Errorf("nothing would run: the suite %s has no scenario %q; %s", p.Suite, p.Focus, suggest.Hint(p.Focus, names))
	}
	return nil
}

// Run runs a suite. Once a guest could have been started it returns the record, with an error unless all passed.
func Run(ctx context.Context, env source.Env, plan Plan) (*evidence.Run, error) {
	if err := plan.Validate(); err != nil {
		return nil, err
	}
	a := plan.Nodes[0].Arch
	fixtures, err := prepare(ctx, env, plan.Base, a)
	if err != nil {
		return nil, err
	}
	record, err := evidence.Begin(plan.Dist, evidence.Run{Suite: plan.Suite, OS: plan.Base.String(), Arch: a, Accelerator: fixtures.host.Accelerator})
	if err != nil {
		return nil, err
	}
	for _, node := range plan.Nodes {
		layers := plan.Release.LayersOf(node)
		record.Subjects = append(record.Subjects, node.Ignition)
		for _, l := range layers {
			if !slices.Contains(record.Subjects, l.Image) {
				record.Subjects = append(record.Subjects, l.Image)
			}
		}
		for _, s := range suites[plan.Suite] {
			if plan.Focus != "" && plan.Focus != s.name {
				continue
			}
			r := &rig{fixtures: fixtures, env: env, plan: plan, node: node, layers: layers, scenario: s.name, record: record}
			if err := r.play(ctx, s); err != nil {
				return record, err
			}
		}
	}
	record.Complete = true
	return record, errors.Join(record.Save(), verdict(record))
}

func verdict(record *evidence.Run) error {
	var lines []string
	for _, c := range record.Failures() {
		lines = append(lines, fmt.Sprintf("%s/%s: %s: %s", c.Node, c.Scenario, c.Name, c.Error))
	}
	switch {
	case len(record.Checks) == 0:
		return fault.Failed.Errorf("nothing ran")
	case len(lines) > 0:
		return fault.Failed.Errorf("the %s suite failed:\n%s\nthe logs are in %s", record.Suite, strings.Join(lines, "\n"), record.Path(""))
	}
	return nil
}

// rig is what one scenario works with.
type rig struct {
	*fixtures
	env      source.Env
	plan     Plan
	node     release.Node
	layers   []release.Layer
	scenario string
	record   *evidence.Run
}

// errCheckFailed ends a scenario, and lets the others run.
var errCheckFailed = errors.New("a check failed")

// play returns an error only for what ends the whole run.
func (r *rig) play(ctx context.Context, s scenario) error {
	r.env.Log.Stepf("%s: scenario %s of node %s, on %s (%s)", r.plan.Suite, s.name, r.node.Name, r.plan.Base, r.host.Accelerator)
	limited, cancel := context.WithTimeoutCause(ctx, r.plan.Timeout,
		fmt.Errorf("timed out after %s; on a slow host, raise --timeout", r.plan.Timeout))
	defer cancel()
	err := s.run(limited, r)
	if errors.Is(err, errCheckFailed) {
		return ctx.Err()
	}
	if err != nil && ctx.Err() == nil && limited.Err() != nil {
		_ = r.check("the scenario starts", func() error { return context.Cause(limited) })
		return nil
	}
	return err
}

// check records whether look passes.
func (r *rig) check(name string, look func() error) error {
	start := time.Now()
	err := look()
	c := evidence.Check{Node: r.node.Name, Scenario: r.scenario, Name: name, Passed: err == nil,
		Seconds: time.Since(start).Round(100 * time.Millisecond).Seconds()}
	word := "ok  "
	if err != nil {
		word, c.Error, err = "FAIL", err.Error(), errCheckFailed
	}
	r.env.Log.Stepf("  %s %s (%.1fs)", word, name, c.Seconds)
	r.record.Checks = append(r.record.Checks, c)
	if saveErr := r.record.Save(); saveErr != nil {
		return saveErr
	}
	return err
}

// A step is one check of a running guest.
type step struct {
	name string
	look func(*guest) error
}

// steps checks in order, up to the first failure.
func (r *rig) steps(g *guest, steps ...step) error {
	for _, s := range steps {
		if err := r.check(s.name, func() error { return s.look(g) }); err != nil {
			return err
		}
	}
	return nil
}
