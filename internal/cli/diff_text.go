package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/imgctl/imgctl/internal/format/tree"
	"github.com/imgctl/imgctl/internal/inspect"
)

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

// section is a part of a node's forecast.
type section struct {
	title string
	lines []string
}

func sectionsOf(n inspect.NodeForecast) []section {
	return slices.DeleteFunc([]section{
		{"running nodes take at their next boot", n.NextBoot},
		{"only new machines get", n.NewMachines},
		{"no node will take", n.Never},
	}, func(s section) bool { return len(s.lines) == 0 })
}

// describeForecast is what comes before the difference itself. It is empty unless a build was compared with a place.
func describeForecast(d inspect.Difference) string {
	var out strings.Builder
	for _, n := range d.Nodes {
		fmt.Fprintf(&out, "node %s for %s\n", plain(n.Name), n.Arch)
		sections := sectionsOf(n)
		for _, s := range sections {
			fmt.Fprintf(&out, "  %s:\n", s.title)
			for _, line := range s.lines {
				fmt.Fprintf(&out, "    %s\n", plain(line))
			}
		}
		if len(sections) == 0 {
			fmt.Fprintln(&out, "  nothing changes")
		}
	}
	if d.Refusal != "" {
		fmt.Fprintf(&out, "publish would refuse this build: %s\n", d.Refusal)
	}
	if out.Len() > 0 {
		fmt.Fprintln(&out)
	}
	return out.String()
}

// maxDetails keeps the text within the 65,536 characters that GitHub allows a comment.
const maxDetails = 48_000

// describeInMarkdown puts all that came from a project or a place into code, where no character has a meaning.
func describeInMarkdown(d inspect.Difference) string {
	var out strings.Builder
	for _, n := range d.Nodes {
		fmt.Fprintf(&out, "### Node `%s` for %s\n\n", n.Name, n.Arch)
		sections := sectionsOf(n)
		for _, s := range sections {
			fmt.Fprintf(&out, "**%s%s:**\n\n", strings.ToUpper(s.title[:1]), s.title[1:])
			for _, line := range s.lines {
				fmt.Fprintf(&out, "- %[1]s %[2]s %[1]s\n", fenceFor(line, 1), plain(line))
			}
			fmt.Fprintln(&out)
		}
		if len(sections) == 0 {
			fmt.Fprint(&out, "Nothing changes.\n\n")
		}
	}
	if d.Refusal != "" {
		fmt.Fprintf(&out, "### `publish` would refuse this build\n\n%[1]s\n%[2]s\n%[1]s\n\n", fenceFor(d.Refusal, 3), d.Refusal)
	}
	details := describeDifference(d)
	if len(details) > maxDetails {
		details = details[:strings.LastIndexByte(details[:maxDetails], '\n')+1] + "... cut off; leave out --markdown for the rest\n"
	}
	fmt.Fprintf(&out, "<details><summary>All differences</summary>\n\n%[1]sdiff\n%[2]s%[1]s\n\n</details>\n", fenceFor(details, 3), details)
	return out.String()
}

// fenceFor returns at least some backticks, and more than a text has in a row.
func fenceFor(text string, least int) string {
	fence := strings.Repeat("`", least)
	for strings.Contains(text, fence) {
		fence += "`"
	}
	return fence
}
