package cli

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/imgctl/imgctl/internal/base/cache"
	"github.com/imgctl/imgctl/internal/base/progress"
)

// age is a time.Duration that may also be in days.
type age struct{ time.Duration }

func (a *age) UnmarshalText(text []byte) (err error) {
	if days, found := strings.CutSuffix(string(text), "d"); found {
		var count uint64
		count, err = strconv.ParseUint(days, 10, 16)
		a.Duration = time.Duration(count) * 24 * time.Hour
	} else {
		a.Duration, err = time.ParseDuration(string(text))
	}
	if err != nil || a.Duration < 0 {
		return fmt.Errorf("%q is not a time; write it as in 30d or 12h", text)
	}
	return nil
}

func (a age) String() string { return strings.TrimPrefix(a.Duration.String(), "0s") }

type cacheUsage struct {
	Dir    string           `json:"dir"`
	Bytes  int64            `json:"bytes"`
	Kinds  map[string]int64 `json:"kinds"`
	Pruned int64            `json:"pruned"`
}

func (a *app) cacheCommand() *cobra.Command {
	var unused age
	cmd := &cobra.Command{
		Use:     "cache",
		Short:   "Show the cache's size, and prune it",
		Long:    "All in the cache can be fetched or made again. Pruning leaves what a running command may be using.",
		Example: "  imgctl cache\n  imgctl cache --prune 30d",
		Args:    cobra.NoArgs,
	}
	textFlag(cmd, &unused, "prune", "remove what has not been used for this `AGE`, such as 30d or 12h")
	asJSON := jsonFlag(cmd)
	cmd.AddCommand(a.cacheExportCommand(), a.cacheImportCommand())
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		c, err := cache.Default()
		if err != nil {
			return err
		}
		usage := cacheUsage{Dir: c.Root(), Kinds: map[string]int64{}}
		if cmd.Flags().Changed("prune") {
			removed, err := c.Prune(time.Now().Add(-unused.Duration))
			if err != nil {
				return err
			}
			for _, e := range removed {
				usage.Pruned += e.Bytes
			}
			if _, busy := c.Busy(); busy {
				a.log.Stepf("another imgctl is running, so what was used since it started stays")
			}
			a.log.Stepf("removed %d entries, %s", len(removed), progress.Size(usage.Pruned))
		}
		entries, err := c.Entries()
		if err != nil {
			return err
		}
		for _, e := range entries {
			usage.Kinds[e.Kind] += e.Bytes
			usage.Bytes += e.Bytes
		}
		if *asJSON {
			return printJSON(a.stdout, usage)
		}
		table := newTable(a.stdout)
		for _, kind := range slices.Sorted(maps.Keys(usage.Kinds)) {
			fmt.Fprintf(table, "%s\t%s\n", kind, progress.Size(usage.Kinds[kind]))
		}
		fmt.Fprintf(table, "all\t%s in %s\n", progress.Size(usage.Bytes), usage.Dir)
		return table.Flush()
	}
	return cmd
}
