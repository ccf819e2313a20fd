package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/imgctl/imgctl/internal/lab/vm"
	"github.com/imgctl/imgctl/internal/pipeline"
)

func (a *app) testCommand() *cobra.Command {
	var options pipeline.TestOptions
	cmd := &cobra.Command{
		Use:   "test [SUITE...]",
		Short: "Boot the last build in QEMU and test it",
		Long: "Boots the very files in dist/, and keeps results, logs and a report in dist/evidence/.\n" +
			"The suites are smoke, the default, layers, node, volumes, conformance, images, update and site.",
		Example: "  imgctl test smoke --os reference --node worker\n  imgctl test layers --layer mytool --debug\n" +
			"  imgctl test conformance --shard 2/4 --resume\n  imgctl test volumes --upstream --focus 'Driver: nfs'",
	}
	flags := cmd.Flags()
	textFlag(cmd, &options.OS, "os", "boot this `OS`, not the one that was built for")
	textFlag(cmd, &options.Arch, "arch", "test this `ARCH` (default: the host's, if it was built)")
	flags.StringVar(&options.Node, "node", "", "test only this `NODE`")
	flags.StringVar(&options.Focus, "focus", "", "run only this `SCENARIO`, or upstream's specs that match this regular expression")
	flags.StringVar(&options.Layer, "layer", "", "for layers: run only the tests of the layer `ID`")
	debug := flags.Bool("debug", false, "for layers: open root's shell in the guest after each test that fails")
	flags.IntVar(&options.Jobs, "jobs", 0, "run `N` scenarios side by side (default: one for each 2 cores and 8 GiB)")
	flags.DurationVar(&options.Timeout, "timeout", 20*time.Minute, "the time that each scenario or spec may take")
	flags.BoolVar(&options.Upstream, "upstream", false, "for volumes: run upstream's specs in place of the scenarios")
	flags.StringVar(&options.Skip, "skip", "", "leave out the specs that match this `REGEXP`")
	flags.BoolVar(&options.Quick, "quick", false, "run a few specs of each SIG")
	textFlag(cmd, &options.Shard, "shard", "run part `I/N` of the scenarios or specs")
	flags.BoolVar(&options.Resume, "resume", false,
		"keep what has passed with this imgctl on the same bytes, and run the rest")
	flags.BoolVar(&options.Merge, "merge", false,
		"run nothing, and make one result of the runs in dist/evidence; fail unless all has run")
	flags.IntVar(&options.Parallel, "parallel", 0, "run `N` specs side by side (default: up to 6, by the guests' speed)")
	flags.StringVar(&options.Kubeconfig, "kubeconfig", "",
		"run the specs against the cluster in this `FILE`, which was booted from the build")
	offline, asJSON := offlineFlag(cmd), jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, suites []string) error {
		options.Suites = suites
		if len(suites) == 0 {
			options.Suites = []string{"smoke"}
		}
		env, err := a.env(*offline)
		if err != nil {
			return err
		}
		if options.Time, err = buildTime(); err != nil {
			return err
		}
		if options.Kubeconfig != "" {
			options.Kubeconfig = a.path(options.Kubeconfig)
		}
		if *debug {
			// Standard output is for the result.
			options.Debug = func(ctx context.Context, shell *vm.Shell) error {
				_, err := shell.Attach(ctx, "", cmd.InOrStdin(), cmd.ErrOrStderr(), cmd.ErrOrStderr())
				return err
			}
		}
		runs, err := pipeline.Test(cmd.Context(), env, a.dir, options)
		if *asJSON && len(runs) > 0 {
			return errors.Join(err, printJSON(a.stdout, runs))
		}
		for _, run := range runs {
			fmt.Fprintf(a.stdout, "%s: %s\n", run.Suite, run.Summary())
		}
		return err
	}
	return cmd
}
