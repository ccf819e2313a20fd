package cli

import (
	"context"
	"errors"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"github.com/imgctl/imgctl/internal/lab/vm"
	"github.com/imgctl/imgctl/internal/pipeline"
)

func (a *app) bootCommand() *cobra.Command {
	var options pipeline.BootOptions
	cmd := &cobra.Command{
		Use:   "boot [NODE] [-- COMMAND...]",
		Short: "Open root's shell in a throw-away VM, or run one command there",
		Long:  "Boots a node of the last build as the tests do. The exit code is that of the shell or the command.",
		Example: "  imgctl boot worker\n  imgctl boot worker --platform aws -- systemd-sysext status\n" +
			"  imgctl boot --machine m11 -- ip address",
		Args: func(cmd *cobra.Command, args []string) error {
			if options.Machine == "" {
				return cobra.MinimumNArgs(1)(cmd, args)
			}
			if len(args) > 0 && cmd.ArgsLenAtDash() != 0 {
				return errors.New("the machine decides the node; leave NODE out, and put a command after --")
			}
			return nil
		},
	}
	textFlag(cmd, &options.OS, "os", "boot this `OS`, not the one that was built for")
	textFlag(cmd, &options.Arch, "arch", "boot this `ARCH` (default: the host's, if it was built)")
	textFlag(cmd, &options.Platform, "platform", "start from the node's baked image for this `PLATFORM`")
	cmd.Flags().StringVar(&options.Machine, "machine", "", "in place of NODE, boot the machine with this `NAME`, with its network cards")
	cmd.MarkFlagsMutuallyExclusive("os", "platform")
	cmd.MarkFlagsMutuallyExclusive("arch", "machine")
	offline := offlineFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		env, err := a.env(*offline)
		if err != nil {
			return err
		}
		if options.Machine == "" {
			options.Node, args = args[0], args[1:]
		}
		return pipeline.Boot(cmd.Context(), env, a.dir, options, func(ctx context.Context, shell *vm.Shell) error {
			status, err := shell.Attach(ctx, shellescape.QuoteCommand(args), cmd.InOrStdin(), a.stdout, cmd.ErrOrStderr())
			if status != 0 {
				return exitError(status)
			}
			return err
		})
	}
	return cmd
}
