package e2e

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/imgctl/imgctl/internal/base/command"
)

func manySpecs() (specs []Spec) {
	for i := range 200 {
		label := map[int]string{3: " [Serial]", 7: " [Slow]"}[i%10]
		specs = append(specs, Spec(fmt.Sprintf("[sig-%c] does (it) %03d%s", 'a'+i*i%7, i, label)))
	}
	return slices.Sorted(slices.Values(specs))
}

func TestShardsAndBatchesHaveEachSpecOnce(t *testing.T) {
	all := manySpecs()
	for count := 1; count < 9; count++ {
		var seen []Spec
		for index := 1; index <= count; index++ {
			side, alone := batches(Choice{Shard: Shard{index, count}}.Of(all), index, count)
			if slices.ContainsFunc(slices.Concat(side...), Spec.serial) {
				t.Errorf("a serial spec runs beside others: %v", side)
			}
			seen = slices.Concat(seen, slices.Concat(alone...), slices.Concat(side...))
		}
		slices.Sort(seen)
		if !slices.Equal(seen, all) {
			t.Errorf("%d shards run %d specs, want each of %d once", count, len(seen), len(all))
		}
	}
	for _, text := range []string{"", "1", "0/2", "3/2", "1/0", "1/2x", "-1/-1"} {
		if err := new(Shard).UnmarshalText([]byte(text)); err == nil {
			t.Errorf("%q is taken for a shard", text)
		}
	}
}

func TestTheSampleAPIServerRunsAlone(t *testing.T) {
	const aggregator = "[sig-api-machinery] Aggregator Should be able to support the 1.17 Sample API Server using the current Aggregator"
	_, alone := batches(append(manySpecs(), aggregator), 4, 6)
	if !slices.Contains(slices.Concat(alone...), aggregator) {
		t.Errorf("only these run alone: %v", alone)
	}
}

func TestQuickHasEverySIGAndNothingSlow(t *testing.T) {
	all := manySpecs()
	quick := Choice{Quick: true}.Of(all)
	for _, s := range all {
		if !slices.ContainsFunc(quick, func(chosen Spec) bool { return chosen.SIG() == s.SIG() }) {
			t.Fatalf("no spec of %s in %v", s.SIG(), quick)
		}
	}
	if len(quick) > len(all)/10 || slices.ContainsFunc(quick, Spec.serial) || slices.ContainsFunc(quick, Spec.slow) {
		t.Errorf("this is not quick: %v", quick)
	}
}

func TestPatternMatchesItsSpecsAlone(t *testing.T) {
	focus := regexp.MustCompile(pattern([]Spec{"[a] b (c)", "d|e"}))
	for name, want := range map[string]bool{
		"[a] b (c)":      true,
		"[a]  b (c) ":    true,
		"d|e":            true,
		"d":              false,
		"[a] b (c) more": false,
		"x [a] b (c)":    false,
	} {
		if focus.MatchString("Kubernetes e2e suite "+name) != want {
			t.Errorf("%q: want %t", name, want)
		}
	}
}

// Nothing that goes wrong with the program or its report may read as a pass. A script plays the program, since the
// real one cannot be made to fail in these ways.
func TestWhatIsNoPass(t *testing.T) {
	report := func(cases string) string { return "<testsuites><testsuite>" + cases + "</testsuite></testsuites>" }
	const passes = `<testcase name="[It] a" status="passed"/>`
	for _, c := range []struct {
		report string
		exit   int
		want   string
	}{
		{report(passes), 0, "[passed] <nil>"},
		{"", 0, "wrote no report"},
		{report(passes)[:50], 0, "cut off"},
		{report(""), 0, "no result for a"},
		{report(`<testcase name="[It] a" status="skipped"><skipped message="skipped"/></testcase>`), 0, "no result for a"},
		{report(`<testcase name="[It] a" status="skipped"><skipped message="skipped - no such driver"/></testcase>`), 0, "[skipped] <nil>"},
		{report(`<testcase name="[It] a" status="timedout"><failure>too slow</failure></testcase>`), 1, "[failed] <nil>"},
		{report(`<testcase name="[It] a" status="aborted"/>`), 1, "[failed] <nil>"},
		{report(`<testcase name="[SynchronizedBeforeSuite]" status="failed"><failure>no nodes</failure></testcase>`), 1, "no nodes"},
		{report(passes), 2, "reported no failure"},
	} {
		dir := t.TempDir()
		script := fmt.Sprintf("#!/bin/sh\ntest -z '%[1]s' || echo '%[1]s' >junit_01.xml\nexit %[2]d\n", c.report, c.exit)
		if err := os.WriteFile(filepath.Join(dir, "e2e.test"), []byte(script), 0o755); err != nil {
			t.Fatal(err)
		}
		var outcomes []string
		err := Program{Dir: dir, Scratch: dir, Launch: command.Launch}.Run(t.Context(), []Spec{"a"}, Schedule{
			Lanes:   2,
			Timeout: time.Hour,
			Log:     io.Discard,
			Each: func(_ time.Time, results []Result) error {
				for _, r := range results {
					outcomes = append(outcomes, string(r.Outcome))
				}
				return nil
			},
		})
		if got := fmt.Sprint(outcomes, err); !strings.Contains(got, c.want) {
			t.Errorf("%s, exit %d: got %s, want %s", c.report, c.exit, got, c.want)
		}
	}
}
