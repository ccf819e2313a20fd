package qemutests

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/imgctl/imgctl/internal/artifact/release"
	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/lab/guest"
	"github.com/imgctl/imgctl/internal/lab/vm"
)

// memoryOfAJob is room for the two or three guests of the larger scenarios.
const memoryOfAJob = 8 << 30

// jobs returns how many scenarios run side by side.
func (s *suiteRun) jobs() int {
	if s.request.Debug != nil {
		return 1
	}
	cores := 2
	if s.suite.light {
		cores = 1
	}
	return cmp.Or(s.request.Jobs, max(1, min(runtime.GOMAXPROCS(0)/cores, int(vm.HostMemory()/memoryOfAJob))))
}

// runScenarios returns an error only for what kept some scenario from running. It calls prepare only if a guest has to boot.
func runScenarios(ctx context.Context, run *suiteRun, nodes []release.Node, prepare func() (*guest.Lab, error)) error {
	a, err := run.agendaFor(nodes)
	if err != nil {
		return err
	}
	var lab *guest.Lab
	if len(a.left) > 0 {
		if lab, err = prepare(); err != nil {
			return err
		}
		a.conditions.Accelerator = lab.Host.Accelerator
	}
	if err := run.begin(nodes, a.conditions, a.checks); err != nil {
		return err
	}
	jobs := jobsOf(a.left)
	run.interleaved = min(len(jobs), run.jobs()) > 1
	// An emulated processor that waits for one which the host has put aside does so by spinning.
	if run.suite.light && len(jobs) > run.jobs() && 2*run.jobs() > runtime.GOMAXPROCS(0) && run.interleaved {
		lab.Crowded = true
	}

	// After an error no job starts, but those that run are left to end. A node whose workers fail a check stops no other.
	var group errgroup.Group
	var stopped, setupFailed atomic.Bool
	places := semaphore.NewWeighted(int64(run.jobs()))
	for _, job := range jobs {
		takes := int64(1)
		if job[0].scenario.heavy {
			takes = int64(min(2, run.jobs()))
		}
		// Each job ends with the context, so this wait does too.
		_ = places.Acquire(context.WithoutCancel(ctx), takes)
		group.Go(func() error {
			defer places.Release(takes)
			if stopped.Load() {
				return nil
			}
			err := playJob(ctx, run, lab, job)
			if errors.Is(err, errCheckFailed) {
				setupFailed.Store(true)
				err = ctx.Err()
			}
			stopped.CompareAndSwap(false, err != nil)
			return err
		})
	}
	if err := group.Wait(); err != nil || !setupFailed.Load() {
		return err
	}
	return errCheckFailed
}

// playJob plays some turns of one node in order, after it has started the workers that they share.
func playJob(ctx context.Context, run *suiteRun, lab *guest.Lab, turns []turn) (err error) {
	node := turns[0].node
	var shared *workers
	if turns[0].scenario.onWorkers != nil {
		setup := run.setupRig(lab, node, run.sharedLimit(len(turns)))
		defer setup.end()
		run.env.Log.Stepf("%s: starting the guests of node %s, on %s", run.request.Suite, node.Name, lab)
		if shared, err = run.suite.workers(ctx, setup); err != nil {
			return err
		}
	}
	for _, t := range turns {
		if shared != nil && shared.site.Clock.Err() != nil {
			return fault.Failed.Errorf("%w", shared.site.Clock.Err())
		}
		run.env.Log.Stepf("%s: scenario %s of node %s, on %s", run.request.Suite, t.scenario.name, node.Name, lab)
		if err := play(ctx, run.rigFor(lab, node, t.scenario.name), t.scenario, shared); err != nil {
			return err
		}
	}
	return nil
}

// play runs one scenario, and ends its rig. A failed check is in the record, and is no error here.
func play(ctx context.Context, r *rig, s scenario, shared *workers) (err error) {
	if s.onWorkers != nil {
		err = s.onWorkers(ctx, r, shared)
	} else {
		err = s.run(ctx, r)
	}
	if _, timedOut := errors.AsType[guest.TimeoutError](err); timedOut {
		timeout := err
		err = r.checks.see(that("the scenario starts", func() error { return timeout }))
	}
	if errors.Is(err, errCheckFailed) {
		err = ctx.Err()
		if s.onWorkers != nil {
			r.checks.logs = append(r.checks.logs, shared.saveJournals(s.name, time.Time{})...)
		}
	}
	r.end()
	if err == nil {
		r.checks.dropPlaceholder()
	}
	return err
}
