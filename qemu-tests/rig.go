package qemutests

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/imgctl/imgctl/internal/evidence"
	"github.com/imgctl/imgctl/internal/release"
	"github.com/imgctl/imgctl/internal/source"
)

// rig is what one scenario works with.
type rig struct {
	*fixtures
	env  source.Env
	plan Plan
	// node is the project's, and layers are its.
	node     release.Node
	layers   []release.Layer
	scenario string
	record   *evidence.Run
	// cleanups run in reverse when the scenario ends.
	cleanups []func()
}

// errCheckFailed ends a scenario, and lets the others run.
var errCheckFailed = errors.New("a check failed")

// timeoutError is the cause with which a scenario's time ends.
type timeoutError struct{ limit time.Duration }

func (e timeoutError) Error() string {
	return fmt.Sprintf("timed out after %s; on a slow host, raise --timeout", e.limit)
}

// play returns an error only for what ends the whole run.
func (r *rig) play(ctx context.Context, s scenario) error {
	r.env.Log.Stepf("%s: scenario %s of node %s, on %s (%s)", r.plan.Suite, s.name, r.node.Name, r.plan.Base, r.host.Accelerator)
	err := s.run(ctx, r)
	for _, cleanup := range slices.Backward(r.cleanups) {
		cleanup()
	}
	if _, timedOut := errors.AsType[timeoutError](err); timedOut {
		cause := err
		err = r.check("the scenario starts", func() error { return cause })
	}
	if errors.Is(err, errCheckFailed) {
		return ctx.Err()
	}
	return err
}

func (r *rig) atEnd(cleanup func()) { r.cleanups = append(r.cleanups, cleanup) }

// scratch returns a directory that lasts as long as the scenario.
func (r *rig) scratch() (string, error) {
	dir, release, err := r.env.Cache.Scratch()
	if err == nil {
		r.atEnd(release)
	}
	return dir, err
}

func (r *rig) logPath(name string) string {
	return r.record.Path(fmt.Sprintf("%s-%s-%s.log", r.node.Name, r.scenario, name))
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

// An action does something or waits for it. It runs only when its turn comes.
type action func() error

// A claim is one check, which holds if all its actions succeed.
type claim struct {
	name    string
	actions []action
}

func that(name string, actions ...action) claim { return claim{name, actions} }

func inOrder(actions ...action) action {
	return func() error {
		for _, a := range actions {
			if err := a(); err != nil {
				return err
			}
		}
		return nil
	}
}

// see checks claims in order, up to the first failure.
func (r *rig) see(claims ...claim) error {
	for _, c := range claims {
		if err := r.check(c.name, inOrder(c.actions...)); err != nil {
			return err
		}
	}
	return nil
}

// A step is a claim about any one guest.
type step struct {
	name string
	look func(*guest) error
}

// script is a step that passes if a script does.
func script(name, text string) step { return step{name, func(g *guest) error { return g.run(text) }} }

func (g *guest) shows(steps ...step) (claims []claim) {
	for _, s := range steps {
		claims = append(claims, that(s.name, func() error { return s.look(g) }))
	}
	return claims
}
