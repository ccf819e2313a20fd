// Package qemutests has the suites that boot a build's own bytes in QEMU. suites.go lists them, each scenario is one
// file, and the steps_ files have what several scenarios check.
package qemutests

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/imgctl/imgctl/internal/artifact/evidence"
	"github.com/imgctl/imgctl/internal/artifact/release"
	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/lab/guest"
	"github.com/imgctl/imgctl/internal/source"
)

// Run runs a suite. Once there could have been a result it returns the record, with an error unless all that was
// chosen passed.
func Run(ctx context.Context, env source.Env, request Request) (*evidence.Run, error) {
	s, err := request.suite()
	if err != nil {
		return nil, err
	}
	nodes, err := request.nodesFor(s)
	if err != nil {
		return nil, err
	}
	run := &suiteRun{env: env, request: request, suite: s}
	if run.harness, err = harnessFor(request.Build.Release); err != nil {
		return nil, err
	}
	if s.specs != nil {
		return run.conclude(runSpecs(ctx, run, nodes[0]))
	}
	prepare := func() (*guest.Lab, error) { return guest.Prepare(ctx, env, request.Target) }
	return run.conclude(runScenarios(ctx, run, nodes, prepare))
}

// A suiteRun is one run of one suite.
type suiteRun struct {
	env     source.Env
	request Request
	suite   suite
	harness digest.SHA256
	// interleaved is set if scenarios run side by side, so that each line of progress has to name its own.
	interleaved bool

	// mu guards the record while scenarios run.
	mu sync.Mutex
	// record is nil until begin.
	record *evidence.Run
}

// Reasons for which a check did not run.
const (
	notChosen  = "it was not chosen"
	notReached = "the run ended before it"
)

// begin starts the record. It gets an entry for all that the suite has, so that a run that is cut off never reads as a pass.
func (s *suiteRun) begin(nodes []release.Node, conditions evidence.Conditions, checks []evidence.Check) (err error) {
	run := evidence.Run{Suite: s.suite.name, Conditions: conditions, Harness: s.harness, Checks: checks}
	run.Arch = nodes[0].Arch
	for _, n := range nodes {
		if n.Kubelet != nil && !slices.Contains(run.Kubernetes, n.Kubelet.Version) {
			run.Kubernetes = append(run.Kubernetes, n.Kubelet.Version)
		}
		for _, l := range s.request.Build.Release.LayersOf(n) {
			if !slices.Contains(run.Subjects, l.Image) {
				run.Tools = append(run.Tools, l.Tools...)
			}
		}
		run.Subjects = append(run.Subjects, s.subjectsOf(n)...)
	}
	s.record, err = evidence.Begin(s.request.Build.Dir, run)
	return err
}

// subjectsOf returns the files that a node's results are tied to.
func (s *suiteRun) subjectsOf(n release.Node) (files []release.File) {
	r := s.request.Build.Release
	if s.suite.boots == layerImages {
		n.Layers = n.Named()
	}
	for _, l := range r.LayersOf(n) {
		files = append(files, l.Image)
	}
	if s.request.bootsConfigs(s.suite) && !isMinimal(n) {
		files = append(files, n.Ignition)
	}
	if s.suite.boots == diskImages {
		for _, disk := range disksOf(r, n) {
			files = append(files, disk.Disk)
		}
	}
	if s.suite.nodes == withTests {
		for _, one := range testScenarios(r, n) {
			files = append(files, one.tests)
		}
	}
	return files
}

// conclude finishes the record of a run that ended with err, and judges the run.
func (s *suiteRun) conclude(err error) (*evidence.Run, error) {
	if s.record == nil {
		return nil, err
	}
	s.record.Complete = err == nil
	if errors.Is(err, errCheckFailed) {
		err = nil // The record has the failure, so verdict names it.
	}
	if err != nil {
		s.record.Error = err.Error()
	}
	err = errors.Join(err, s.record.Finish())
	if err != nil && len(s.record.Failures()) == 0 {
		return s.record, err
	}
	return s.record, errors.Join(verdict(s.record), err)
}

func verdict(record *evidence.Run) error {
	const mostNamed = 20
	failures := record.Failures()
	var lines []string
	for _, c := range failures[:min(len(failures), mostNamed)] {
		lines = append(lines, fmt.Sprintf("%s/%s: %.5000s", c.Node, c.Title(), c.Reason))
	}
	if len(failures) > mostNamed {
		lines = append(lines, fmt.Sprintf("and %d more", len(failures)-mostNamed))
	}
	switch {
	case len(failures) > 0:
		return fault.Failed.Errorf("the %s suite failed:\n%s\nthe logs are in %s", record.Suite, strings.Join(lines, "\n"), record.Path(""))
	case record.Counts.Run == 0:
		return fault.Failed.Errorf("nothing ran; %s says why each check was skipped", record.Path(evidence.ResultName))
	}
	return nil
}

// rigFor returns the rig of one scenario. The caller must end it.
func (s *suiteRun) rigFor(lab *guest.Lab, node release.Node, scenario string) *rig {
	checks := &checklist{log: s.env.Log, mu: &s.mu, record: s.record, entries: &s.record.Checks, node: node.Name, scenario: scenario}
	if s.interleaved {
		checks.label = node.Name + "/" + scenario + ": "
	}
	return &rig{
		env:      s.env,
		pipeline: s.request.Pipeline,
		lab:      lab,
		built:    s.request.built(),
		node:     node,
		limit:    s.request.Timeout,
		scope:    guest.NewScope(s.env.Cache),
		checks:   checks,
		debug:    s.request.Debug,
	}
}

// setupRig returns a rig for what several scenarios or specs share. Its checks are not counted. The caller must end it.
func (s *suiteRun) setupRig(lab *guest.Lab, node release.Node, limit time.Duration) *rig {
	r := s.rigFor(lab, node, "setup")
	r.limit = limit
	r.checks.entries = &s.record.Setup
	return r
}

// sharedLimit is the time for a setup, and for some scenarios or specs after it. A user's shell has no limit.
func (s *suiteRun) sharedLimit(users int) time.Duration {
	if s.request.Debug != nil {
		return math.MaxInt64
	}
	return s.request.Timeout * time.Duration(users+1)
}
