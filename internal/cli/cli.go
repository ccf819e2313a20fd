// Package cli has the commands. Results go to standard output; progress, warnings and errors to standard error.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/imgctl/imgctl/internal/base/cache"
	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/base/progress"
	"github.com/imgctl/imgctl/internal/check"
	"github.com/imgctl/imgctl/internal/project"
	"github.com/imgctl/imgctl/internal/source"
)

// interrupted is the exit code that shells give a command that Ctrl-C ended.
const interrupted = 130

// exitError passes on another program's status, with no word of ours.
type exitError int

func (e exitError) Error() string { return fmt.Sprint("exit status ", int(e)) }

// app is what all commands share.
type app struct {
	dir    string
	stdout io.Writer
	log    *progress.Log
	// started is set once the arguments have been accepted.
	started bool
	// release, if set, lets the cache be pruned again.
	release func()
	// findings are those that were reported, for --json.
	findings []check.Finding
}

// Run carries out a command line, and returns the exit code.
func Run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)

	a := &app{stdout: stdout, log: progress.New(stderr)}
	root := a.root()
	root.SetArgs(append([]string{}, args...))
	root.SetOut(stdout)
	root.SetErr(stderr)
	cmd, err := root.ExecuteContextC(ctx)
	if a.release != nil {
		a.release()
	}
	var status exitError
	switch {
	case err == nil:
		return 0
	case ctx.Err() != nil:
		fmt.Fprintln(stderr, "imgctl: interrupted")
		return interrupted
	case errors.As(err, &status):
		return int(status)
	case !a.started:
		fmt.Fprintf(stderr, "imgctl: %v\nsee `%s --help`\n", err, cmd.CommandPath())
		return int(fault.Input)
	}
	fmt.Fprintf(stderr, "imgctl: %v\n", err)
	if fault.DiskFull(err) {
		fmt.Fprintln(stderr, "the disk is full: free some space, or move the cache with IMGCTL_CACHE. Nothing was left half written")
	}
	return int(fault.ClassOf(err))
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "imgctl",
		Short: "Build Kubernetes nodes for Flatcar, and test them in QEMU",
		Long: "imgctl builds systemd-sysext layers and the Ignition configs that wire them up, and boots them in QEMU.\n\n" +
			"Exit codes: 0 done, 1 a test or a verification failed, 2 bad input, 3 the host lacks something, 4 a download failed.",
		Example:       "  imgctl init && imgctl build && imgctl test smoke",
		Version:       version(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.PersistentFlags().StringVarP(&a.dir, "directory", "C", ".", "work in `DIR`")
	addGroup := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range commands {
			cmd.GroupID = title
			a.guard(cmd)
			root.AddCommand(cmd)
		}
	}
	addGroup("Set up a project", a.initCommand(), a.listCommand(), a.schemaCommand(), a.kubeEnvCommand())
	addGroup("Build", a.lockCommand(), a.buildCommand(), a.imageCommand(), a.packCommand())
	addGroup("Test and look inside", a.testCommand(), a.bootCommand(), a.inspectCommand(), a.diffCommand())
	addGroup("Publish and roll out", a.keygenCommand(), a.publishCommand(), a.releaseCommand(), a.verifyCommand())
	addGroup("Start machines", a.ignitionCommand())
	addGroup("Look after this host", a.doctorCommand(), a.cacheCommand(), a.versionCommand())
	a.addCompletion(root)
	return root
}

// guard has a command and those below it note that they have started, and check -C.
func (a *app) guard(cmd *cobra.Command) {
	run := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		a.started = true
		info, err := os.Stat(a.dir)
		exists := err == nil && info.IsDir()
		if !exists && cmd.Name() != "init" {
			return fault.Input.Errorf("-C %s: there is no such directory; correct the path", a.dir)
		}
		return run(cmd, args)
	}
	for _, below := range cmd.Commands() {
		a.guard(below)
	}
}

// path resolves a path from the command line.
func (a *app) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(a.dir, name)
}

func (a *app) env(offline bool) (source.Env, error) {
	c, err := cache.Default()
	if err == nil && a.release == nil {
		a.release = c.Hold()
	}
	return source.Env{Cache: c, Log: a.log, Offline: offline}, err
}

func (a *app) project(overrides project.Overrides) (*project.Project, error) {
	p, err := project.Load(a.dir, overrides)
	if err == nil && p.Default {
		a.log.Stepf("there is no %s here, so the built-in project applies; `imgctl init` writes one for production", project.Name)
	}
	return p, err
}

// buildTime returns the time of all files in a layer.
func buildTime() (uint32, error) {
	text := os.Getenv("SOURCE_DATE_EPOCH")
	if text == "" {
		return 0, nil
	}
	seconds, err := strconv.ParseUint(text, 10, 32)
	if err != nil {
		return 0, fault.Input.Errorf("SOURCE_DATE_EPOCH is %q; set it to seconds since 1970, as `date +%%s` prints, or leave it out", text)
	}
	return uint32(seconds), nil
}
