package cli

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/imgctl/imgctl/internal/pipeline"
)

func (a *app) testCommand() *cobra.Command {
	var options pipeline.TestOptions
	cmd := &cobra.Command{
		Use:     "test [SUITE...]",
		Short:   "Boot the last build in QEMU and test it",
		Long:    "Boots the very files in dist/, and keeps results and logs in dist/evidence/. The suites are smoke, the default, and node.",
		Example: "  imgctl test smoke\n  imgctl test smoke --os reference --node worker --focus boot\n  imgctl test node --focus self-hosted",
	}
	textFlag(cmd, &options.OS, "os", "boot this `OS`, not the one that was built for")
	textFlag(cmd, &options.Arch, "arch", "test this `ARCH` (default: the host's, if it was built)")
	cmd.Flags().StringVar(&options.Node, "node", "", "test only this `NODE`")
	cmd.Flags().StringVar(&options.Focus, "focus", "", "run only this `SCENARIO`")
	cmd.Flags().DurationVar(&options.Timeout, "timeout", 20*time.Minute, "the time that each scenario may take")
	offline, asJSON := offlineFlag(cmd), jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, suites []string) error {
		if options.Suites = suites; len(suites) == 0 {
			options.Suites = []string{"smoke"}
		}
		env, err := a.env(*offline)
		if err != nil {
			return err
		}
		if options.Time, err = buildTime(); err != nil {
			return err
		}
		runs, err := pipeline.Test(cmd.Context(), env, a.dir, options)
		if *asJSON && len(runs) > 0 {
			return errors.Join(err, printJSON(a.stdout, runs))
		}
		for _, run := range runs {
			failed := len(run.Failures())
			a.log.Stepf("results and logs: %s", run.Path(""))
			if run.Complete {
				fmt.Fprintf(a.stdout, "%s: %d passed, %d failed\n", run.Suite, len(run.Checks)-failed, failed)
			}
		}
		return err
	}
	return cmd
}
