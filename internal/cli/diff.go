package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/imgctl/imgctl/internal/format/tree"
	"github.com/imgctl/imgctl/internal/inspect"
)

func (a *app) diffCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "diff A B",
		Short:   "Show the components, files and configs that differ between two releases or layer images",
		Long:    "A and B are each what `imgctl inspect` takes. The exit code is 0 whether or not they differ.",
		Example: "  imgctl diff old/dist dist\n  imgctl diff tool-v1.raw tool-v2.raw --json",
		Args:    cobra.ExactArgs(2),
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		var sides [2]*inspect.Contents
		for i, arg := range args {
			contents, err := inspect.Open(a.path(arg))
			if err != nil {
				return err
			}
			contents.Close()
			sides[i] = contents
		}
		difference := inspect.Diff(sides[0], sides[1])
		if *asJSON {
			return printJSON(a.stdout, difference)
		}
		_, err := fmt.Fprint(a.stdout, describeDifference(difference))
		return err
	}
	return cmd
}

func describeDifference(d inspect.Difference) string {
	var out strings.Builder
	if d.OS != nil {
		fmt.Fprintln(&out, describeChange(*d.OS))
	}
	for _, l := range d.Layers {
		fmt.Fprintln(&out, strings.TrimSpace(string(l.Arch)+" layer"), describeChange(l.Change))
		for _, c := range l.Components {
			fmt.Fprintln(&out, "  component", describeChange(c))
		}
		for _, f := range l.Files {
			fmt.Fprintf(&out, "  %-7s %s", f.Kind, tree.Printable(f.Path))
			if f.Kind == inspect.Changed && f.From.Mode != f.To.Mode {
				fmt.Fprintf(&out, " (mode %s -> %s)", f.From.Mode, f.To.Mode)
			}
			fmt.Fprintln(&out)
		}
	}
	for _, c := range d.Configs {
		out.WriteString(c.Diff)
		if len(c.NewMachinesOnly) > 0 {
			fmt.Fprintf(&out, "only new machines get the change of %s\n", strings.Join(c.NewMachinesOnly, ", "))
		}
	}
	if out.Len() == 0 {
		return "no differences\n"
	}
	return out.String()
}

func describeChange(c inspect.Change) string {
	if c.Kind == inspect.Changed && c.From != c.To {
		return tree.Printable(c.Name + ": " + c.From + " -> " + c.To)
	}
	return tree.Printable(strings.TrimSpace(fmt.Sprintf("%s: %s %s", c.Name, c.Kind, cmp.Or(c.To, c.From))))
}
