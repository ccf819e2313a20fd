package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/imgctl/imgctl/internal/artifact/feed"
	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/base/progress"
	"github.com/imgctl/imgctl/internal/baseos"
	"github.com/imgctl/imgctl/internal/format/tree"
	"github.com/imgctl/imgctl/internal/inspect"
	"github.com/imgctl/imgctl/internal/pipeline"
	"github.com/imgctl/imgctl/internal/publish"
	"github.com/imgctl/imgctl/internal/source"
)

func (a *app) inspectCommand() *cobra.Command {
	var system baseos.Name
	cmd := &cobra.Command{
		Use:   "inspect [RELEASE | IMAGE | PLACE]",
		Short: "Show what is inside a release or any squashfs sysext, check it, and say how it was tested",
		Long: "RELEASE is a release.json, its directory or a project; the default is this project. IMAGE is a .raw file.\n" +
			placeHelp + " Its signatures are not checked.\n" +
			"The exit code is 1 if the checks find what would stop a build.",
		Example: "  imgctl inspect --no-files\n  imgctl inspect kubernetes-v1.34.3-x86-64.raw --os flatcar:lts --json",
		Args:    cobra.MaximumNArgs(1),
	}
	textFlag(cmd, &system, "os", "check against the built-in profile of this `OS` (default: a release's own OS, else flatcar)")
	channel := feed.Stable
	textFlag(cmd, &channel, "channel", "show a place's newest release for this `CHANNEL`")
	prefix := cmd.Flags().String("release", "", "show the release of a place whose digest starts with `DIGEST`")
	noFiles := cmd.Flags().Bool("no-files", false, "leave the list of files out of the table")
	offline, asJSON := offlineFlag(cmd), jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		env, err := a.env(*offline)
		if err != nil {
			return err
		}
		contents, err := a.contents(cmd.Context(), env, cmp.Or(cmd.Flags().Arg(0), "."), channel, *prefix)
		if err != nil {
			return err
		}
		defer contents.Close()
		if err := errors.Join(contents.Check(cmd.Context(), env, system), contents.AddResults(a.log)); err != nil {
			return err
		}
		if *asJSON {
			return errors.Join(printJSON(a.stdout, contents), contents.Refused())
		}
		return errors.Join(printContents(a.stdout, contents, !*noFiles), contents.Refused())
	}
	return cmd
}

// contents opens what `inspect` takes. channel and prefix choose among the releases of a place.
func (a *app) contents(ctx context.Context, env source.Env, arg string, channel feed.Channel, prefix string) (*inspect.Contents, error) {
	if !publish.IsPlace(a.dir, arg) {
		if prefix != "" {
			return nil, fault.Input.Errorf("--release chooses among published releases, and %s has none; name a place", arg)
		}
		return inspect.Open(a.path(arg))
	}
	place, err := pipeline.OpenPlace(ctx, env, a.dir, arg, channel)
	if err != nil {
		return nil, err
	}
	return place.Contents(ctx, prefix)
}

// plain quotes what a layer image says of itself, if that text could act on a terminal.
func plain(text string) string { return tree.Printable(text) }

func printContents(w io.Writer, c *inspect.Contents, withFiles bool) error {
	table := newTable(w)
	for _, l := range c.Layers {
		printLayer(table, l)
		if withFiles {
			printFiles(table, l.Files)
		}
	}
	for _, n := range c.Nodes {
		fmt.Fprintf(table, "node %s for %s: %s\n", plain(n.Name), n.Arch, plain(strings.Join(n.Layers, ", ")))
	}
	fmt.Fprintf(table, "checks against %s: %d findings\n", c.CheckedAgainst, len(c.Findings))
	for _, f := range c.Findings {
		fmt.Fprintf(table, "  %s: %s\n", f.Severity, f)
	}
	if c.OS != "" {
		printResults(table, c)
	}
	return table.Flush()
}

func printLayer(table io.Writer, l inspect.Layer) {
	fmt.Fprintf(table, "layer %s %s for %s: %s, %d files, sha256 %s\n", plain(l.ID), plain(cmp.Or(l.Version, "(no version)")),
		cmp.Or(l.Arch, "any architecture"), progress.Size(l.Size), len(l.Files), l.SHA256)
	for _, component := range l.Components {
		license := cmp.Or(component.License, "-")
		if len(license) > 60 {
			license = fmt.Sprintf("%.57s...", license)
		}
		fmt.Fprintf(table, "  %s\t%s\t%s\n", plain(component.Name), plain(cmp.Or(component.Version, "-")), plain(license))
	}
	fmt.Fprintln(table)
}

func printFiles(table io.Writer, files []inspect.File) {
	for _, f := range files {
		if f.Target != "" {
			fmt.Fprintf(table, "  link\t\t%s -> %s\n", plain(f.Path), plain(f.Target))
		} else {
			fmt.Fprintf(table, "  %s\t%s\t%s\n", f.Mode, progress.Size(f.Size), plain(f.Path))
		}
	}
}

func printResults(table io.Writer, c *inspect.Contents) {
	if len(c.Results) == 0 {
		fmt.Fprintln(table, "no test has been run on these bytes")
		return
	}
	fmt.Fprintln(table, "\nSUITE\tOS\tRESULT\tCHECKS")
	for _, r := range c.Results {
		fmt.Fprintf(table, "%s\t%s, %s\t%s\t%s\n", plain(r.Suite), plain(r.OS), r.Arch, r.Judged, r.Summary())
	}
	fmt.Fprintln(table, "\nPACKAGE\tVERSION\tKUBERNETES\tOS\tRESULTS\tCOMMANDS")
	for _, t := range c.Tested {
		var suites []string
		for _, s := range t.Suites {
			suites = append(suites, s.String())
		}
		cells := []string{
			t.Package, t.Version, strings.Join(t.Kubernetes, ", "), t.OS, strings.Join(suites, ", "), strings.Join(t.Commands, " "),
		}
		for i, cell := range cells {
			cells[i] = plain(cmp.Or(cell, "-"))
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
}
