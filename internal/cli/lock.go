package cli

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/pipeline"
	"github.com/imgctl/imgctl/internal/project"
)

// allLayers is what --update means without a value. No layer can have this name.
const allLayers = "*"

func (a *app) lockCommand() *cobra.Command {
	var overrides project.Overrides
	var options project.LockOptions
	var update []string
	var offline *bool
	cmd := &cobra.Command{
		Use:     "lock [--update [ID...]] [--revise ID]",
		Short:   "Pin every input in imgctl.lock",
		Long:    "Pins what is not pinned yet. --update takes the newest inputs, keeps each layer's origin and never lowers a version.",
		Example: "  imgctl lock\n  imgctl lock --update kubernetes\n  imgctl lock --revise mytool",
		RunE: func(cmd *cobra.Command, ids []string) error {
			if len(ids) > 0 && len(update) == 0 {
				return fault.Input.Errorf("say what to do with %s: --update %[1]s, or --revise %[1]s", ids[0])
			}
			named := slices.DeleteFunc(slices.Clone(update), func(id string) bool { return id == allLayers })
			options.Update = slices.Concat(named, ids)
			options.UpdateAll = len(update) > 0 && len(options.Update) == 0
			p, err := a.project(overrides)
			if err != nil {
				return err
			}
			env, err := a.env(*offline)
			if err != nil {
				return err
			}
			locked, err := pipeline.Lock(cmd.Context(), env, p, options)
			if err != nil {
				return err
			}
			for _, id := range p.LayerIDs() {
				if _, err := fmt.Fprintf(a.stdout, "%s: %s\n", id, locked.Layers[id]); err != nil {
					return err
				}
			}
			return nil
		},
	}
	overrideFlags(cmd, &overrides)
	offline = offlineFlag(cmd)
	cmd.Flags().StringSliceVar(&update, "update", nil,
		"take the newest inputs of the layers with these `ID`s, or of all; the ID os is the OS")
	cmd.Flags().Lookup("update").NoOptDefVal = allLayers
	cmd.Flags().StringSliceVar(&options.Revise, "revise", nil,
		"raise the revision of the layer `ID`, for a change that the lock cannot see")
	return cmd
}
