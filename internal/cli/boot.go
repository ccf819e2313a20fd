package cli

import (
	"context"
	"encoding/json"
	"errors"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"github.com/imgctl/imgctl/ignition"
	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/lab/vm"
	"github.com/imgctl/imgctl/internal/pipeline"
	"github.com/imgctl/imgctl/internal/publish"
	qemutests "github.com/imgctl/imgctl/qemu-tests"
)

func (a *app) bootCommand() *cobra.Command {
	var options pipeline.BootOptions
	cmd := &cobra.Command{
		Use:   "boot [NODE] [-- COMMAND...]",
		Short: "Open root's shell in a throw-away VM, or run one command there",
		Long:  "Boots a node of the last build as the tests do. The exit code is that of the shell or the command.",
		Example: "  imgctl boot worker\n  imgctl boot worker --platform aws -- systemd-sysext status\n" +
			"  imgctl boot --machine m11 -- ip address\n" +
			"  imgctl boot worker --user-data old.json --published public -- bash /etc/imgctl/update",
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
	textFlag(cmd, &options.Start.Platform, "platform", "start from the node's baked image for this `PLATFORM`")
	cmd.Flags().StringVar(&options.Machine, "machine", "", "in place of NODE, boot the machine with this `NAME`, with its network cards")
	userData := cmd.Flags().String("user-data", "", "boot the config in `FILE`, such as one that an earlier build printed")
	published := cmd.Flags().String("published", "", "serve this `DIR` of imgctl publish at the project's url, so that the node can update")
	for _, other := range []string{"platform", "machine"} {
		cmd.MarkFlagsMutuallyExclusive("user-data", other)
		cmd.MarkFlagsMutuallyExclusive("published", other)
	}
	cmd.MarkFlagsMutuallyExclusive("os", "platform")
	cmd.MarkFlagsMutuallyExclusive("arch", "machine")
	offline := offlineFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		env, err := a.env(*offline)
		if err != nil {
			return err
		}
		if err := a.readEarlier(&options.Start, *userData, *published); err != nil {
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

// readEarlier gives a start the user-data in a file, and a destination. Either name may be empty.
func (a *app) readEarlier(start *qemutests.Start, userData, published string) error {
	if published != "" {
		if start.Published = a.path(published); !publish.IsSite(start.Published) {
			return fault.Input.Errorf("nothing is published in %s; name a directory that `imgctl publish` wrote to", published)
		}
	}
	if userData == "" {
		return nil
	}
	snippet, err := ignition.Load(a.dir, userData)
	if err == nil {
		start.UserData, err = json.Marshal(snippet.Config)
	}
	return err
}
