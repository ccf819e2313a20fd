package qemutests

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/imgctl/imgctl/internal/artifact/owntests"
	"github.com/imgctl/imgctl/internal/base/command"
	"github.com/imgctl/imgctl/internal/lab/guest"
)

const (
	// testDir outlasts a reboot, and allows programs on all systems.
	testDir    = "/var/lib/imgctl-test"
	testScript = testDir + "/test"
	// shownLines is how much of a script, of its output and of the journal a failure has.
	shownLines = 15
	// timedOut stands for the exit status of a test that its time-out ended.
	timedOut = "timeout"
)

// testCommand returns the lines of bash that run a test in a directory. They print its exit status on a line, and then the last
// mebibyte of its output. The output goes through a file, so that a daemon that the test leaves behind holds nothing open.
func testCommand(t owntests.Test, dir string) string {
	script := path.Join(dir, path.Base(testScript))
	launch := "bash -e ./" + path.Base(script)
	if strings.HasPrefix(t.Script, "#!") {
		launch = "./" + path.Base(script)
	}
	return fmt.Sprintf(`mkdir -p %[1]s; cd %[1]s; rm -f %[2]s output
		%[3]s
		chmod +x %[2]s; status=0; SECONDS=0; export TEST_IMAGE=%[7]s
		timeout --kill-after=5 %[4]d %[5]s >output 2>&1 || status=$?
		if ((status != 0 && SECONDS >= %[4]d)); then status=%[6]s; fi
		echo $status; tail -c 1M output`,
		shellescape.Quote(dir), path.Base(script), guest.WriteFile(script, t.Script), int(t.Limit().Seconds()), launch, timedOut,
		guest.BusyboxImage)
}

// judgeTest returns nil if what testCommand printed shows a pass.
func judgeTest(t owntests.Test, printed string) error {
	status, output, _ := strings.Cut(printed, "\n")
	var verdict string
	switch {
	case status == timedOut:
		verdict = fmt.Sprintf("it did not end within %s; raise its `timeout:` if it is only slow", t.Limit())
	case status != "0":
		verdict = "it ended with status " + status
	case !t.Output.Matches(output):
		verdict = fmt.Sprintf("its output does not match `%s`", t.Output)
	default:
		return nil
	}
	return fmt.Errorf("%s\n%s\n%s", verdict, quoted("the test", cmp.Or(t.File, t.Script)), quoted("its output", output))
}

// quoted returns the end of a text, indented below a title.
func quoted(title, text string) string {
	return title + ":\n" + command.Tail(cmp.Or(strings.TrimSpace(text), "(none)"), shownLines)
}

func runTest(g *guest.Guest, t owntests.Test, own ownParts) error {
	printed, err := g.OutputWithin(t.Limit()+guest.Patience, testCommand(t, testDir))
	if err != nil {
		return err
	}
	failure := judgeTest(t, printed)
	if failure == nil || len(own.units) == 0 {
		return failure
	}
	read := []string{"journalctl", "--boot", "--no-pager", "--quiet", "--no-hostname", fmt.Sprint("--lines=", shownLines)}
	for _, unit := range slices.Sorted(maps.Keys(own.units)) {
		read = append(read, "--unit="+strings.Replace(unit, "@.", "@*.", 1))
	}
	journal, _ := g.Output(shellescape.QuoteCommand(read)) // The journal only adds detail.
	return fmt.Errorf("%w\n%s", failure, quoted("the journal of its units", journal))
}

// noUnitWaits fails while one of the own units is still to start, or the layers' units are yet to be loaded.
func (p ownParts) noUnitWaits(g *guest.Guest) error {
	jobs, err := g.Output("systemctl list-jobs --no-legend --full")
	for word := range strings.FieldsSeq(jobs) {
		if p.hasUnit(word) || word == "ensure-sysext.service" {
			return fmt.Errorf("%s has not started yet", word)
		}
	}
	return err
}
