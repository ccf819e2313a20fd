package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/imgctl/imgctl/internal/project"
)

func (a *app) initCommand() *cobra.Command {
	var overrides project.Overrides
	cmd := &cobra.Command{
		Use:     "init",
		Short:   "Write a starting imgctl.yaml",
		Example: "  imgctl init\n  imgctl init --os reference --from conda-forge,source",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			if err := project.Init(a.dir, overrides); err != nil {
				return err
			}
			_, err := fmt.Fprintf(a.stdout, "Wrote %s. Set its url, then run `imgctl build`.\n", a.path(project.Name))
			return err
		},
	}
	overrideFlags(cmd, &overrides)
	return cmd
}
