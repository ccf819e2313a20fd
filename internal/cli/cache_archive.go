package cli

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/base/suggest"
	"github.com/imgctl/imgctl/internal/pipeline"
	"github.com/imgctl/imgctl/internal/project"
)

func (a *app) cacheExportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "export FILE",
		Short:   "Write what the lock needs of the cache into a file, for a host with no network",
		Long:    "Fetches and builds what the cache lacks first. `test` covers the suites smoke and layers.",
		Example: "  imgctl cache export inputs.tar.zst\n  imgctl cache export inputs.tar.zst --for build",
		Args:    cobra.ExactArgs(1),
	}
	var overrides project.Overrides
	overrideFlags(cmd, &overrides)
	offline := offlineFlag(cmd)
	known := []string{"build", "image", "test"}
	commands := cmd.Flags().StringSlice("for", known, "the `COMMANDS` that the other host will run")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		for _, name := range *commands {
			if !slices.Contains(known, name) {
				return fault.Input.Errorf("--for: nothing can be exported for %q; %s", name, suggest.Hint(name, known))
			}
		}
		p, err := a.project(overrides)
		if err != nil {
			return err
		}
		env, err := a.env(*offline)
		if err != nil {
			return err
		}
		uses := pipeline.Uses{Image: slices.Contains(*commands, "image"), Test: slices.Contains(*commands, "test")}
		count, err := pipeline.ExportCache(cmd.Context(), env, p, a.path(args[0]), uses)
		if err == nil {
			_, err = fmt.Fprintf(a.stdout, "%s has %d entries\n", args[0], count)
		}
		return err
	}
	return cmd
}

func (a *app) cacheImportCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "import FILE",
		Short:   "Add a file from `cache export` to the cache",
		Long:    "A file that is damaged, or is for another lock than the project's, is refused and changes nothing.",
		Example: "  imgctl cache import inputs.tar.zst",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			env, err := a.env(true)
			if err != nil {
				return err
			}
			added, err := pipeline.ImportCache(cmd.Context(), env, a.path("."), a.path(args[0]))
			if err == nil {
				_, err = fmt.Fprintf(a.stdout, "%d entries were new\n", added)
			}
			return err
		},
	}
}
