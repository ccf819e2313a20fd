package qemutests

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/imgctl/imgctl/internal/artifact/evidence"
	"github.com/imgctl/imgctl/internal/artifact/release"
	"github.com/imgctl/imgctl/internal/base/command"
	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/lab/e2e"
)

// specChoice returns the specs that the options choose.
func (o Options) specChoice() (e2e.Choice, error) {
	focus, focusErr := optionalPattern("focus", o.Focus)
	skip, skipErr := optionalPattern("skip", o.Skip)
	return e2e.Choice{Focus: focus, Skip: skip, Quick: o.Quick, Shard: o.Shard}, errors.Join(focusErr, skipErr)
}

// optionalPattern compiles a flag's value. It returns nil for an empty value.
func optionalPattern(flag, text string) (*regexp.Regexp, error) {
	if text == "" {
		return nil, nil
	}
	pattern, err := regexp.Compile(text)
	if err != nil {
		return nil, fault.Input.Errorf(`--%s is not a regular expression: %w; write \[ and \( for brackets`, flag, err)
	}
	return pattern, nil
}

// A testbed is a cluster that specs run against.
type testbed struct {
	// ctx ends if the cluster does.
	ctx    context.Context
	launch command.Launcher
	// flags are added to each command line of e2e.test.
	flags []string
	// lanes is how many specs the nodes can take side by side, or 0 if their speed is not known.
	lanes int
	// waitUntilIdle returns once the pods of earlier specs have left.
	waitUntilIdle func() error
	// saveLogs saves what the nodes have logged since a time, and returns the files' names.
	saveLogs func(stem string, since time.Time) []string
}

// A specRun is a run of upstream's specs.
type specRun struct {
	run  *suiteRun
	node release.Node
	// all is sorted. The record has a check for each of these specs, in the same order.
	all []e2e.Spec
	// standIns is set if the pods' container images are not upstream's.
	standIns bool
	// earlierFailures counts those of each spec on the same bytes.
	earlierFailures map[e2e.Spec]int
	// left is the number of chosen specs without a result.
	left int
}

func runSpecs(ctx context.Context, run *suiteRun, node release.Node) error {
	kubeconfig := run.request.Kubeconfig
	conditions := evidence.Conditions{OS: run.request.Target.OS.String(), ControlPlane: evidence.Native}
	if kubeconfig != "" {
		conditions.ControlPlane = evidence.External
		if _, err := os.Stat(kubeconfig); err != nil {
			return fault.Input.Errorf("%w; --kubeconfig names the file with which kubectl reaches the cluster", err)
		}
	}
	scratch, remove, err := run.env.Cache.Scratch()
	if err != nil {
		return err
	}
	defer remove()
	kubernetes := kubernetesOf(run.request.Build.Release, node)
	program := e2e.Program{Scratch: scratch, Launch: command.Launch}
	if program.Dir, err = kubernetes.E2E(ctx, run.env); err != nil {
		return err
	}
	specs := &specRun{run: run, node: node, standIns: kubeconfig == "" && !kubernetes.Upstream()}
	if specs.all, err = program.List(ctx, run.suite.specs.focus); err != nil {
		return fault.Failed.Errorf("listing the specs: %w", err)
	}
	chosen, err := specs.choose(conditions)
	if err != nil || len(chosen) == 0 {
		return err
	}

	setup := run.setupRig(nil, node, run.sharedLimit(len(chosen)))
	defer setup.end()
	var bed testbed
	if kubeconfig != "" {
		bed, err = openUsersCluster(ctx, run.request, setup, program)
	} else {
		bed, err = openGuestCluster(ctx, run, setup)
	}
	if err != nil {
		return err
	}
	return specs.play(program, bed, chosen)
}

// choose begins the record, and returns the specs that are left to run.
func (r *specRun) choose(conditions evidence.Conditions) ([]e2e.Spec, error) {
	request := r.run.request
	choice, err := request.specChoice()
	if err != nil {
		return nil, err
	}
	possible := slices.DeleteFunc(slices.Clone(r.all), func(s e2e.Spec) bool { return r.obstacle(s) != "" })
	chosen := choice.Of(possible)
	if len(chosen) == 0 {
		return nil, fault.Input.Errorf("nothing would run: none of the %d specs is left by --focus, --skip and --shard; "+
			`they are regular expressions, so write \[ for a bracket`, len(possible))
	}
	placeholders := make([]evidence.Check, len(r.all))
	for i, spec := range r.all {
		reason := cmp.Or(r.obstacle(spec), notChosen)
		if slices.Contains(chosen, spec) {
			reason = notReached
		}
		placeholders[i] = evidence.Check{Node: r.node.Name, Scenario: string(spec), Outcome: evidence.Skipped, Reason: reason}
	}
	if err := r.run.begin([]release.Node{r.node}, conditions, placeholders); err != nil {
		return nil, err
	}
	if err := r.takeEarlier(); err != nil {
		return nil, err
	}
	chosen = slices.DeleteFunc(chosen, func(s e2e.Spec) bool { return r.entry(s).From != "" })
	if request.Merge && len(chosen) > 0 {
		return nil, r.run.notAllRun(len(chosen), "specs", string(chosen[0]))
	}
	return chosen, nil
}

var needsProvisioner = regexp.MustCompile(`\[Driver: nfs\] \[Testpattern: (Dynamic PV|Generic Ephemeral-volume)`)

// obstacle says why a spec cannot pass with stand-in container images, or is empty.
func (r *specRun) obstacle(s e2e.Spec) string {
	if r.standIns && needsProvisioner.MatchString(string(s)) {
		return "it needs a volume from upstream's nfs-provisioner, whose stand-in only waits"
	}
	return ""
}

// entry returns a spec's place in the record.
func (r *specRun) entry(s e2e.Spec) *evidence.Check {
	i, _ := slices.BinarySearch(r.all, s)
	return &r.run.record.Checks[i]
}

// takeEarlier notes the failures of earlier runs on the same bytes, and takes over the results that the request asks for.
func (r *specRun) takeEarlier() error {
	log, record := r.run.env.Log, r.run.record
	runs, err := r.run.request.Build.Runs(log)
	if err != nil {
		return err
	}
	earlier := record.Earlier(runs)
	r.earlierFailures = map[e2e.Spec]int{}
	sameHarness := map[string]bool{}
	for _, run := range runs {
		if run.Harness != record.Harness {
			continue
		}
		for _, c := range run.Checks {
			sameHarness[cmp.Or(c.From, run.ID)] = true
		}
	}
	taken := 0
	for _, c := range withOwnSkips(earlier.Checks, record, runs) {
		spec := e2e.Spec(c.Scenario)
		if !slices.Contains(r.all, spec) {
			continue
		}
		r.earlierFailures[spec] = c.EarlierFailures
		if c.Outcome == evidence.Failed {
			r.earlierFailures[spec]++
		}
		if r.run.request.keeps(c) && (r.run.request.Merge || sameHarness[c.From]) {
			*r.entry(spec) = c
			taken++
		}
	}
	if taken > 0 {
		record.Inherit(earlier.Conditions)
		log.Stepf("keeping %d results of %d earlier runs on the same bytes", taken, len(earlier.Runs))
	}
	return nil
}

// skippedItself starts the reason of a spec that found that it does not apply.
const skippedItself = "skipped - "

// withOwnSkips puts back into merged results each spec that skipped itself. Merging takes any skip for no result, so
// the placeholder of a later shard hides such a spec.
func withOwnSkips(merged []evidence.Check, record *evidence.Run, runs []*evidence.Run) []evidence.Check {
	ownSkips := map[string]evidence.Check{}
	for _, run := range runs {
		for _, c := range record.Earlier([]*evidence.Run{run}).Checks {
			if strings.HasPrefix(c.Reason, skippedItself) {
				ownSkips[c.Scenario] = c
			}
		}
	}
	for i, c := range merged {
		if own, found := ownSkips[c.Scenario]; found && c.Outcome == evidence.Skipped {
			merged[i] = own
		}
	}
	return merged
}

// keeps reports whether an earlier result takes the place of a new one.
func (o SpecOptions) keeps(earlier evidence.Check) bool {
	if earlier.Outcome == evidence.Passed || strings.HasPrefix(earlier.Reason, skippedItself) {
		return o.Resume || o.Merge
	}
	return o.Merge && earlier.Outcome == evidence.Failed
}

// play runs specs, and saves the record whenever some have ended.
func (r *specRun) play(program e2e.Program, bed testbed, specs []e2e.Spec) error {
	log, err := os.Create(r.run.record.Path(evidence.SpecLog))
	if err != nil {
		return err
	}
	program.Launch = bed.launch
	program.Flags = bed.flags
	r.left = len(specs)
	lanes := cmp.Or(r.run.request.Parallel, r.run.request.Jobs, bed.lanes, mostLanes)
	r.run.env.Log.Stepf("running %d of %d specs, %d side by side", len(specs), len(r.all), lanes)
	err = program.Run(bed.ctx, specs, e2e.Schedule{
		Lanes:         lanes,
		Batch:         r.run.suite.specs.batch,
		Timeout:       r.run.request.Timeout,
		Log:           log,
		WaitUntilIdle: bed.waitUntilIdle,
		Each: func(started time.Time, results []e2e.Result) (err error) {
			for _, result := range results {
				err = errors.Join(err, r.note(bed, started, result))
			}
			return errors.Join(err, r.run.record.Save())
		},
	})
	if err != nil {
		err = fault.Failed.Errorf("%w\nthe results so far are kept; go on with --resume", cmp.Or(context.Cause(bed.ctx), err))
	}
	return errors.Join(err, log.Close())
}

// note records the result of a spec whose process started at a time. A failure gets logs.
func (r *specRun) note(bed testbed, started time.Time, result e2e.Result) (err error) {
	c := r.entry(result.Spec)
	c.Outcome = result.Outcome
	c.Reason = result.Reason
	c.EarlierFailures = r.earlierFailures[result.Spec]
	c.Seconds = evidence.Seconds(time.Duration(result.Seconds * float64(time.Second)))
	if c.Outcome == evidence.Failed {
		stem := fmt.Sprintf("spec-%04d", slices.Index(r.all, result.Spec)+1)
		c.Logs = append([]string{stem + ".log"}, bed.saveLogs(stem, started)...)
		err = os.WriteFile(r.run.record.Path(c.Logs[0]), []byte(c.Scenario+"\n\n"+result.Output), 0o644)
	}
	r.left--
	if c.Outcome != evidence.Skipped {
		counts := evidence.Count(r.run.record.Checks)
		r.run.env.Log.Stepf("  %s [%d passed, %d failed, %d left] %s (%.0fs)",
			outcomeWords[c.Outcome], counts.Passed, counts.Failed, r.left, c.Scenario, c.Seconds)
	}
	return err
}
