package cli

import (
	"github.com/spf13/cobra"

	"github.com/imgctl/imgctl/internal/arch"
	"github.com/imgctl/imgctl/internal/fault"
	"github.com/imgctl/imgctl/internal/pipeline"
	"github.com/imgctl/imgctl/internal/release"
)

func (a *app) ignitionCommand() *cobra.Command {
	var architecture arch.Arch
	cmd := &cobra.Command{
		Use:     "ignition NODE",
		Short:   "Print one node's user-data",
		Long:    "Prints the config that the last build made for a node.",
		Example: "  imgctl ignition worker > user-data.json\n  imgctl ignition worker --arch arm64 --butane",
		Args:    cobra.ExactArgs(1),
	}
	butane := cmd.Flags().Bool("butane", false, "print Butane, not Ignition's JSON")
	textFlag(cmd, &architecture, "arch", "the node's `ARCH`, if the project has several")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		dist := pipeline.Dist(a.dir)
		r, err := release.Read(dist)
		if err != nil {
			return err
		}
		// The host's architecture says nothing about that of the machine that will get this config.
		if architecture == "" && len(r.Nodes) > 0 && r.Nodes[0].Arch != r.Nodes[len(r.Nodes)-1].Arch {
			return fault.Input.Errorf("the project has several architectures; choose one with --arch")
		}
		nodes, err := r.Select(args[0], architecture)
		if err != nil {
			return err
		}
		file := nodes[0].Ignition
		if *butane {
			file = nodes[0].Butane
		}
		data, err := file.Read(dist)
		if err == nil {
			_, err = a.stdout.Write(data)
		}
		return err
	}
	return cmd
}
