package cli

import (
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/imgctl/imgctl/internal/project"
)

func (a *app) initCommand() *cobra.Command {
	var overrides project.Overrides
	var layer string
	cmd := &cobra.Command{
		Use:     "init",
		Short:   "Write a starting imgctl.yaml, or a layer.yaml",
		Example: "  imgctl init\n  imgctl init --os reference --from conda-forge,source\n  imgctl init --layer mytool",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			if layer != "" {
				return a.initLayer(layer)
			}
			if err := project.Init(a.dir, overrides); err != nil {
				return err
			}
			_, err := fmt.Fprintf(a.stdout, "Wrote %s. Set its url, then run `imgctl build`.\n", a.path(project.Name))
			return err
		},
	}
	overrideFlags(cmd, &overrides)
	cmd.Flags().StringVar(&layer, "layer", "", "start a layer of your own in the folder `NAME`")
	return cmd
}

func (a *app) initLayer(name string) error {
	if err := project.InitLayer(a.path(name)); err != nil {
		return err
	}
	_, err := fmt.Fprintf(a.stdout, "Wrote %s. Edit it, and add `%s: {path: %s}` under `layers:` in %s.\n",
		filepath.Join(a.path(name), "layer.yaml"), filepath.Base(name), name, project.Name)
	return err
}
