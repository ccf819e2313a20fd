package qemutests

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/imgctl/imgctl/internal/artifact/evidence"
	"github.com/imgctl/imgctl/internal/base/command"
	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/base/fault/faulttest"
	"github.com/imgctl/imgctl/internal/lab/e2e"
	"github.com/imgctl/imgctl/internal/testenv"
)

// fakeE2E reports on every spec, of which the runner takes those that it asked for. %s is the status of spec-b.
const fakeE2E = `#!/bin/sh
echo '<testsuites><testsuite>
<testcase name="[It] spec-a" status="passed"/>
<testcase name="[It] spec-b" status="%s"/>
<testcase name="[It] spec-c" status="skipped"><skipped message="skipped - no driver"/></testcase>
<testcase name="[It] spec-d" status="passed"/>
</testsuite></testsuites>' >junit_01.xml
`

// playSpecs runs the specs of fakeE2E, and also returns those that were chosen to run.
func playSpecs(t *testing.T, request Request, options SpecOptions, statusOfB string) (_ *evidence.Run, played string, _ error) {
	t.Helper()
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "e2e.test"), fmt.Appendf(nil, fakeE2E, statusOfB), 0o755))
	request.SpecOptions = options
	run := &suiteRun{env: testenv.Private(t, io.Discard), request: request, suite: suite{name: "fake", specs: &specSet{batch: 3}}}
	specs := &specRun{run: run, node: request.Nodes[0], all: []e2e.Spec{"spec-a", "spec-b", "spec-c", "spec-d"}}
	chosen, err := specs.choose(evidence.Conditions{OS: request.Target.OS.String()})
	if err == nil && len(chosen) > 0 {
		bed := testbed{ctx: t.Context(), launch: command.Launch, saveLogs: func(string, time.Time) []string { return nil }}
		err = specs.play(e2e.Program{Dir: dir, Scratch: dir}, bed, chosen)
	}
	record, err := run.conclude(err)
	// The IDs of runs sort by the millisecond in which they began.
	time.Sleep(2 * time.Millisecond)
	return record, fmt.Sprint(chosen), err
}

func wantPlayed(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("the run played %s, want %s", got, want)
	}
}

func TestResumeRunsWhatHasNotPassedOnTheSameBytes(t *testing.T) {
	request := fakeRequest(t)
	resume := SpecOptions{Resume: true}
	_, _, err := playSpecs(t, request, SpecOptions{Skip: "spec-d"}, "failed")
	faulttest.Check(t, err, fault.Failed, "a/spec-b")

	run, played, err := playSpecs(t, request, resume, "passed")
	must(t, err)
	wantPlayed(t, played, "[spec-b spec-d]")
	wantChecks(t, run, "spec-a passed", "spec-b passed", "spec-c skipped (skipped - no driver)", "spec-d passed")
	if retried := run.Retried(); len(retried) != 1 || retried[0].Scenario != "spec-b" {
		t.Errorf("the record names %v as retried, want spec-b", retried)
	}

	_, played, err = playSpecs(t, request, resume, "failed")
	must(t, err)
	wantPlayed(t, played, "[]")

	const all = "[spec-a spec-b spec-c spec-d]"
	_, played, _ = playSpecs(t, request, SpecOptions{}, "passed")
	wantPlayed(t, played, all)
	request.Build.Release.Layers[0].Image.SHA256 = digest.Of([]byte("other bytes"))
	_, played, _ = playSpecs(t, request, resume, "passed")
	wantPlayed(t, played, all)
}

func TestMergeNeedsEveryShardAndKeepsFailures(t *testing.T) {
	request := fakeRequest(t)
	merge := SpecOptions{Merge: true}
	run, played, err := playSpecs(t, request, SpecOptions{Shard: e2e.Shard{Index: 2, Count: 2}}, "failed")
	faulttest.Check(t, err, fault.Failed, "a/spec-b")
	wantPlayed(t, played, "[spec-b spec-d]")
	if want := (evidence.Counts{Expected: 4, Run: 2, Passed: 1, Failed: 1, Skipped: 2}); run.Counts != want {
		t.Errorf("a shard has %s, want %s", run.Counts, want)
	}
	_, _, err = playSpecs(t, request, merge, "passed")
	faulttest.Check(t, err, fault.Failed, "2 specs have no result")

	_, played, err = playSpecs(t, request, SpecOptions{Shard: e2e.Shard{Index: 1, Count: 2}}, "failed")
	must(t, err)
	wantPlayed(t, played, "[spec-a spec-c]")
	run, played, err = playSpecs(t, request, merge, "passed")
	faulttest.Check(t, err, fault.Failed, "a/spec-b")
	wantPlayed(t, played, "[]")
	if want := (evidence.Counts{Expected: 4, Run: 3, Passed: 2, Failed: 1, Skipped: 1}); run.Counts != want {
		t.Errorf("the merged run has %s, want %s", run.Counts, want)
	}
}

func TestSpecThatSkippedItselfOutlastsLaterShards(t *testing.T) {
	request := fakeRequest(t)
	for index := 1; index <= 2; index++ {
		_, _, err := playSpecs(t, request, SpecOptions{Shard: e2e.Shard{Index: index, Count: 2}}, "passed")
		must(t, err)
	}
	run, _, err := playSpecs(t, request, SpecOptions{Merge: true}, "failed")
	must(t, err)
	wantChecks(t, run, "spec-a passed", "spec-b passed", "spec-c skipped (skipped - no driver)", "spec-d passed")
}

func TestChoiceOfNoSpecLeavesNoRecord(t *testing.T) {
	run, _, err := playSpecs(t, fakeRequest(t), SpecOptions{Skip: "spec"}, "passed")
	faulttest.Check(t, err, fault.Input, "nothing would run")
	if run != nil {
		t.Errorf("there is a record: %v", run)
	}
}

func TestSlowerGuestsGetFewerSpecsSideBySide(t *testing.T) {
	for starts, want := range map[int]int{0: 2, 3*startsForALane + 1: 3, 5000: 6} {
		if got := lanesFor(starts); got != want {
			t.Errorf("lanesFor(%d) = %d, want %d", starts, got, want)
		}
	}
}
