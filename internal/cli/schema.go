package cli

import (
	"github.com/spf13/cobra"

	"github.com/imgctl/imgctl/internal/project"
	"github.com/imgctl/imgctl/layers"
)

func (a *app) schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:       "schema project|layer",
		Short:     "Print the JSON schema of imgctl.yaml or of layer.yaml",
		Long:      "`imgctl init` writes the schema beside the file, for editors. Print it again after you have upgraded imgctl.",
		Example:   "  imgctl schema project > imgctl.schema.json",
		ValidArgs: []string{"project", "layer"},
		Args:      cobra.MatchAll(cobra.ExactArgs(1), cobra.OnlyValidArgs),
		RunE: func(_ *cobra.Command, args []string) error {
			schema := project.Schema
			if args[0] == "layer" {
				schema = layers.Schema
			}
			_, err := a.stdout.Write(schema().JSON())
			return err
		},
	}
}
