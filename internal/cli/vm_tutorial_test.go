//go:build vm

package cli_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/imgctl/imgctl/internal/base/command"
	"github.com/imgctl/imgctl/internal/testenv"
)

// tutorialStep is a block of commands, and the block after it with lines that they print, if there is one.
var tutorialStep = regexp.MustCompile("(?s)```sh\n(.*?)```\n(?:\n```text\n(.*?)```)?")

func TestVMTutorial(t *testing.T) {
	p := testenv.NewSharedProject(t)
	imgctl := p.Command()
	steps := tutorialStep.FindAllStringSubmatch(read(t, repository+"/docs/tutorial.md"), -1)
	if len(steps) < 5 {
		t.Fatalf("only %d steps were found", len(steps))
	}
	for _, step := range steps {
		cmd := command.New(t.Context(), "bash", "-euc", `imgctl() { "$0" "$@"; }; exec 2>&1; `+step[1], imgctl.Path)
		cmd.Dir, cmd.Env = p.Dir, imgctl.Env
		printed := strings.Join(strings.Fields(p.Finish(cmd, 0).Stdout), " ")
		for line := range strings.Lines(step[2]) {
			testenv.Contains(t, printed, strings.Join(strings.Fields(line), " "))
		}
	}
}

func TestVMTheFirstLayerOfInitPassesItsTest(t *testing.T) {
	p := testenv.NewSharedProject(t)
	p.Run("init --layer mine", 0)
	p.Write("imgctl.yaml", "os: reference\nurl: https://nodes.example.com\nlayers: {mine: {path: mine}}\n")
	p.Run("build", 0)
	p.Run("test layers --layer mine", 0, "it runs")
}
