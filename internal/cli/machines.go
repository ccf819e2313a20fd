package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/imgctl/imgctl/ignition"
	"github.com/imgctl/imgctl/internal/artifact/release"
	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/pipeline"
	"github.com/imgctl/imgctl/internal/project/nodeconfig"
	"github.com/imgctl/imgctl/internal/source"
)

// machineFlags choose the machines that `ignition` is about.
type machineFlags struct {
	name   string
	all    bool
	output string
	// node and arch, if set, narrow the choice.
	node string
	arch arch.Arch
}

func (f *machineFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.name, "machine", "", "print the user-data of the machine with this `NAME`")
	cmd.Flags().BoolVar(&f.all, "all-machines", false, "write the user-data of every machine, or of every machine of NODE")
	cmd.Flags().StringVarP(&f.output, "output", "o", "", "the `DIR` for --all-machines, outside of all that is published")
	cmd.MarkFlagsMutuallyExclusive("machine", "all-machines")
	cmd.MarkFlagsRequiredTogether("all-machines", "output")
}

func (f *machineFlags) given() bool { return f.name != "" || f.all }

// selection returns the flags, narrowed by the command's argument and by --arch.
func (f *machineFlags) selection(args []string, a arch.Arch) *machineFlags {
	if len(args) > 0 {
		f.node = args[0]
	}
	f.arch = a
	return f
}

// of returns the chosen machines of a release, of which there is at least one.
func (f *machineFlags) of(r release.Release) ([]release.Machine, error) {
	chosen := slices.Clone(r.Machines)
	if f.name != "" || len(chosen) == 0 {
		named, err := r.Machine(f.name)
		if err != nil {
			return nil, err
		}
		chosen = []release.Machine{named}
	}
	chosen = slices.DeleteFunc(chosen, func(m release.Machine) bool {
		return f.node != "" && m.Node != f.node || f.arch != "" && m.Arch != f.arch
	})
	if len(chosen) == 0 {
		return nil, fault.Input.Errorf("no such machine is of that node and architecture; leave out NODE and --arch, or correct them")
	}
	return chosen, nil
}

// machineUserData returns the config of the one machine. With --all-machines it writes files, and returns nothing to print.
func (a *app) machineUserData(
	ctx context.Context, env source.Env, b nodeconfig.Built, flags *machineFlags, launch pipeline.Launch,
) (ignition.Config, error) {
	machines, err := flags.of(b.Build.Release)
	if err != nil {
		return ignition.Config{}, err
	}
	if flags.all {
		if err = pipeline.WriteUserData(ctx, env, b, machines, launch, a.path(flags.output)); err == nil {
			a.log.Stepf("wrote the user-data of each machine into %s, %d in all", flags.output, len(machines))
		}
		return ignition.Config{}, err
	}
	return pipeline.MachineUserData(ctx, env, b, machines[0], launch)
}
