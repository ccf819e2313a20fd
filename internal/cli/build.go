package cli

import (
	"fmt"
	"path/filepath"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"github.com/imgctl/imgctl/internal/artifact/release"
	"github.com/imgctl/imgctl/internal/base/progress"
	"github.com/imgctl/imgctl/internal/dist"
	"github.com/imgctl/imgctl/internal/pipeline"
	"github.com/imgctl/imgctl/internal/project"
)

func (a *app) buildCommand() *cobra.Command {
	var overrides project.Overrides
	options := pipeline.BuildOptions{Note: a.note}
	cmd := &cobra.Command{
		Use:     "build",
		Short:   "Build the layers and the Ignition configs into dist/",
		Long:    "Builds what imgctl.yaml describes, from the inputs in imgctl.lock. It first pins those that the lock lacks.",
		Example: "  imgctl build\n  imgctl build --locked --json",
		Args:    cobra.NoArgs,
	}
	overrideFlags(cmd, &overrides)
	cmd.Flags().BoolVar(&options.Locked, "locked", false, "fail rather than change imgctl.lock")
	offline, asJSON := offlineFlag(cmd), jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		p, err := a.project(overrides)
		if err != nil {
			return err
		}
		env, err := a.env(*offline)
		if err != nil {
			return err
		}
		if options.Time, err = buildTime(); err != nil {
			return err
		}
		build, changed, err := pipeline.Build(cmd.Context(), env, p, options)
		if err != nil {
			return a.printRefusal(*asJSON, err)
		}
		if changed {
			a.log.Stepf("%s is written", build.Dir)
		} else {
			a.log.Stepf("%s is up to date", build.Dir)
		}
		if *asJSON {
			return printJSON(a.stdout, struct {
				release.Release
				withFindings
			}{build.Release, a.found()})
		}
		defer a.log.Stepf("next: %s", nextCommand(a.dir, build.Release))
		return a.printBuild(build)
	}
	return cmd
}

func (a *app) printBuild(build dist.Build) error {
	table := newTable(a.stdout)
	row := func(kind, name string, f release.File) {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", kind, name, build.Path(f), progress.Size(f.Size))
	}
	for _, l := range build.Release.Layers {
		row("layer", l.ID, l.Image)
	}
	for _, n := range build.Release.Nodes {
		row("node", n.Name, n.Ignition)
		if n.Kubelet != nil && n.Kubelet.Pod != nil {
			row("daemonset", n.Name, n.Kubelet.Pod.DaemonSet)
		}
	}
	if count := len(build.Release.Machines); count > 0 {
		fmt.Fprintf(table, "machines\t%d\t%s\t\n", count, filepath.Dir(build.Path(build.Release.Machines[0].Ignition)))
	}
	return table.Flush()
}

// nextCommand returns the command that usually follows a build.
func nextCommand(dir string, r release.Release) string {
	command := "imgctl "
	if dir != "." {
		command += "-C " + shellescape.Quote(dir) + " "
	}
	if len(r.Nodes) == 0 {
		return command + "publish DEST"
	}
	return command + "test smoke"
}
