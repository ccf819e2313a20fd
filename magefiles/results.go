//go:build mage

package main

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/imgctl/imgctl/internal/artifact/evidence"
	"github.com/imgctl/imgctl/internal/base/progress"
	"github.com/imgctl/imgctl/internal/dist"
)

const (
	resultsPage = "docs/results.md"
	// resultsHead is followed by the rows, which end the page.
	resultsHead = "| Suite | Kubernetes | System | Verdict | Passed | Failed | Not run | Runs | Minutes | Harness |\n" +
		"| --- | --- | --- | --- | --- | --- | --- | --- | --- | --- |\n"
	// keyColumns is how many of the first columns tell one row from another.
	keyColumns = 3
)

// Results writes the evidence of a project's build into docs/results.md. The rows of other suites and versions stay.
func Results(projectDir string) error {
	page, err := os.ReadFile(resultsPage)
	if err != nil {
		return err
	}
	build, err := dist.Open(dist.Dir(projectDir))
	if err != nil {
		return err
	}
	runs, err := build.Runs(progress.New(os.Stderr))
	if err != nil {
		return err
	}
	text, table, _ := strings.Cut(string(page), resultsHead)
	lines := slices.Collect(strings.Lines(table))
	for _, result := range evidence.Results(runs, build.Release) {
		lines = append(lines, resultRow(result, runs))
	}
	rows := map[string]string{}
	for _, line := range lines {
		rows[strings.Join(strings.SplitN(line, " | ", keyColumns+1)[:keyColumns], " ")] = line
	}
	return os.WriteFile(resultsPage, []byte(text+resultsHead+strings.Join(slices.Sorted(maps.Values(rows)), "")), 0o644)
}

// resultRow leaves out the runs whose checks have all been run again.
func resultRow(r evidence.Result, runs []*evidence.Run) string {
	var seconds float64
	var harnesses []string
	for _, run := range runs {
		if slices.ContainsFunc(r.Checks, func(c evidence.Check) bool { return c.From == run.ID }) {
			seconds += run.Seconds
			harnesses = append(harnesses, fmt.Sprintf("%.8s", run.Harness))
		}
	}
	return fmt.Sprintf("| `%s` | %s | `%s`, %s, %s | %s | %d | %d | %d | %d | %.0f | %s |\n",
		r.Suite, strings.Join(r.Kubernetes, ", "), r.OS, r.Arch, r.Accelerator, r.Judged,
		r.Counts.Passed, r.Counts.Failed, r.Counts.Skipped, len(harnesses), seconds/60, strings.Join(slices.Compact(harnesses), ", "))
}
