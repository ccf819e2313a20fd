//go:build mage

// The targets for working on imgctl, and the targets that imgctl's users import.
package main

import (
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/magefile/mage/sh"

	// mage:import
	_ "github.com/imgctl/imgctl/magefiles/targets"
)

// Test runs the tests that boot no VM.
func Test() error { return goTest("-timeout=25m", "./...") }

// goTest is `go test` with a summary, which lists each skipped test with its reason.
func goTest(args ...string) error {
	runner, err := tool("gotestsum")
	if err != nil {
		return err
	}
	return sh.RunV(runner, append([]string{"--format-hide-empty-pkg", "--"}, args...)...)
}

// tool returns the path of a program of the module in tools/, which keeps its dependencies out of our go.mod.
func tool(name string) (string, error) { return sh.Output("go", "-C", "tools", "tool", "-n", name) }

// Race runs the quick tests under the race detector, which needs a C compiler.
func Race() error { return race("./...") }

// QuickRace is Race without the tests of each command, which take most of its time. The golden project still runs the main ones.
func QuickRace() error {
	all, err := sh.Output("go", "list", "./...")
	if err != nil {
		return err
	}
	return race(slices.DeleteFunc(strings.Fields(all), func(name string) bool { return strings.HasSuffix(name, "/internal/cli") })...)
}

func race(packages ...string) error {
	env := map[string]string{
		"CGO_ENABLED": "1",
		// The tests start imgctl hundreds of times. By default, the detector delays each exit by a second,
		// and lets a race pass in a process that was about to fail anyway.
		"GORACE": "atexit_sleep_ms=0 halt_on_error=1",
	}
	return sh.RunWithV(env, "go", append([]string{"test", "-race", "-short", "-vet=off", "-timeout=25m"}, packages...)...)
}

// VMTest runs the slow tests of imgctl: its controls in guests, the path for Flatcar, real kubelets and storage servers.
func VMTest() error {
	return goTest("-tags=vm", "-p=1", "-count=1", "-timeout=3h", "-run=^TestVM", "./...")
}

// Lint runs go vet and golangci-lint on all code, and compiles the program for macOS.
func Lint() error {
	linter, err := tool("golangci-lint")
	if err != nil {
		return err
	}
	return errors.Join(
		sh.RunV("go", "vet", "-tags=mage,vm", "./..."),
		sh.RunV(linter, "run", "./..."),
		// Only Lint and Package compile the files that stand in for Linux's on macOS.
		compileFor("darwin", "arm64", "-o", os.DevNull),
	)
}

// Bench measures packing and building beside mksquashfs, and fails if a target is missed.
func Bench() error {
	return sh.RunV("go", "test", "-run=^$", "-bench=.", "-benchtime=1x", "-timeout=1h", "./internal/testenv/bench")
}
