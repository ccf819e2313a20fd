package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/imgctl/imgctl/internal/artifact/evidence"
)

// Schedule says how to run specs.
type Schedule struct {
	// Lanes is how many specs may run side by side.
	Lanes int
	// Batch is the number of specs that share a process, which takes seconds to start. Slow and serial specs get a third.
	Batch int
	// Timeout is for each spec.
	Timeout time.Duration
	// Log gets all that the program prints.
	Log io.Writer
	// WaitUntilIdle is called before specs that need the cluster to themselves.
	WaitUntilIdle func() error
	// Each gets the results of a process that started at a time. Calls do not overlap.
	Each func(started time.Time, results []Result) error
}

// Run runs each spec once. An error means that some have no result.
func (p Program) Run(ctx context.Context, specs []Spec, s Schedule) error {
	var mu sync.Mutex
	run := func(ctx context.Context, batch []Spec) error {
		started := time.Now()
		output, results, err := p.batch(ctx, batch, s.Timeout)
		mu.Lock()
		defer mu.Unlock()
		_, logErr := io.WriteString(s.Log, output)
		return errors.Join(err, logErr, s.Each(started, results))
	}
	side, alone := batches(specs, s.Lanes, max(s.Batch, 1))
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(s.Lanes)
	for _, batch := range side {
		group.Go(func() error {
			if groupCtx.Err() != nil {
				return context.Cause(groupCtx)
			}
			return run(groupCtx, batch)
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for _, batch := range alone {
		if err := s.WaitUntilIdle(); err != nil {
			return err
		}
		if err := run(ctx, batch); err != nil {
			return err
		}
	}
	return nil
}

// batches returns those that may run side by side, with the slow specs first, and those that must run alone.
func batches(specs []Spec, lanes, size int) (side, alone [][]Spec) {
	var serial, slow, short []Spec
	for _, s := range specs {
		switch {
		case s.serial(), s.starves():
			serial = append(serial, s)
		case s.slow():
			slow = append(slow, s)
		default:
			short = append(short, s)
		}
	}
	small := max(size/3, 1)
	// The last short specs go in small batches too, so that the lanes end together.
	last := max(len(short)-size*lanes, 0)
	return slices.Concat(deal(slow, small), deal(short[:last], size), deal(short[last:], small)), deal(serial, small)
}

// deal hands out specs like cards, since neighbours strain the same part of a cluster.
func deal(specs []Spec, size int) [][]Spec {
	hands := make([][]Spec, (len(specs)+size-1)/size)
	for i, s := range specs {
		hands[i%len(hands)] = append(hands[i%len(hands)], s)
	}
	return hands
}

// batch has Ginkgo end specs that take too long, since Ginkgo then reports them and cleans up.
func (p Program) batch(ctx context.Context, specs []Spec, timeout time.Duration) (string, []Result, error) {
	limit := timeout * time.Duration(len(specs))
	ctx, cancel := context.WithTimeoutCause(ctx, limit+5*time.Minute, errors.New("e2e.test did not end at its time-out"))
	defer cancel()
	output, results, err := p.ginkgo(ctx, "--ginkgo.timeout="+limit.String(), "--ginkgo.focus="+pattern(specs))
	results = slices.DeleteFunc(results, func(r Result) bool { return !slices.Contains(specs, r.Spec) })
	failed := anyFailed(results)
	for _, s := range specs {
		switch {
		case err != nil || slices.ContainsFunc(results, func(r Result) bool { return r.Spec == s }):
		case failed:
			results = append(results, Result{Spec: s, Outcome: evidence.Skipped, Reason: "a spec before it used up its time"})
		default:
			err = fmt.Errorf("e2e.test's report has no result for %s", s)
		}
	}
	return output, results, err
}
