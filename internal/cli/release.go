package cli

import (
	"cmp"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/spf13/cobra"

	"github.com/imgctl/imgctl/internal/artifact/feed"
	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/pipeline"
	"github.com/imgctl/imgctl/internal/project"
	"github.com/imgctl/imgctl/internal/publish"
)

func (a *app) releaseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "release",
		Short: "List, promote, withdraw and prune what is published",
		Long: "None of these needs a build. DIGEST is the start of a release's digest, as `release list` shows it.\n" +
			"Those that write take the private key as `imgctl publish` does.",
		Example: "  imgctl release list s3://bucket/nodes",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(a.listReleasesCommand(), a.promoteCommand(), a.withdrawCommand(), a.pruneCommand())
	return cmd
}

func (a *app) listReleasesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list PLACE",
		Short:   "List the releases of a place, with their channels and their evidence",
		Long:    placeHelp + " It takes no key, and so checks no signature; `imgctl verify` does.",
		Example: "  imgctl release list https://nodes.example.com/imgctl",
		Args:    cobra.ExactArgs(1),
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		env, err := a.env(false)
		if err != nil {
			return err
		}
		place, err := pipeline.OpenPlace(cmd.Context(), env, a.dir, args[0], feed.Stable)
		if err != nil {
			return err
		}
		releases, err := place.List(cmd.Context())
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(a.stdout, releases)
		}
		return printReleases(a.stdout, releases)
	}
	return cmd
}

const placeHelp = "PLACE is a published directory, an https:// address, s3://BUCKET/PREFIX or oci://REGISTRY/PATH."

func printReleases(w io.Writer, releases []publish.Listed) error {
	table := newTable(w)
	fmt.Fprintln(table, "RELEASE\tCHANNELS\tOS\tEVIDENCE\tLAYERS")
	for _, r := range releases {
		var channels, results []string
		for _, c := range r.Channels {
			channels = append(channels, string(c))
		}
		for _, result := range r.Results {
			results = append(results, result.String())
		}
		fmt.Fprintf(table, "%.12s\t%s\t%s\t%s\t%s\n", r.Release, cmp.Or(strings.Join(channels, ", "), "withdrawn"), plain(r.System),
			plain(cmp.Or(strings.Join(results, ", "), "none")), plain(strings.Join(r.Images, " ")))
	}
	return table.Flush()
}

// rolloutFlags are those of each command that changes a destination's channels.
type rolloutFlags struct {
	keyFile        *string
	dryRun, asJSON *bool
}

func newRolloutFlags(cmd *cobra.Command) rolloutFlags {
	return rolloutFlags{keyFlag(cmd), cmd.Flags().Bool("dry-run", false, "list what would change, and change nothing"), jsonFlag(cmd)}
}

// verb says what has become of a release: it is, would be, or was already.
func (f rolloutFlags) verb(changes []publish.Change) string {
	switch {
	case len(changes) == 0:
		return "was already"
	case *f.dryRun:
		return "would be"
	}
	return "is"
}

func (a *app) rollout(place string, flags rolloutFlags) (pipeline.Rollout, error) {
	p, err := project.Load(a.dir, project.Overrides{})
	if err != nil {
		return pipeline.Rollout{}, err
	}
	key, err := a.signingKey(*flags.keyFile)
	if err != nil {
		return pipeline.Rollout{}, err
	}
	env, err := a.env(false)
	if err != nil {
		return pipeline.Rollout{}, err
	}
	return pipeline.OpenRollout(env, p, pipeline.RolloutOptions{Place: place, Key: key, DryRun: *flags.dryRun})
}

func (a *app) promoteCommand() *cobra.Command {
	var to feed.Channel
	cmd := &cobra.Command{
		Use:     "promote PLACE DIGEST --to CHANNEL",
		Short:   "Give a published release to another channel",
		Long:    "The channel gets the very same bytes, with their evidence. The release also stays in the channels that have it.",
		Example: "  imgctl release promote s3://bucket/nodes 3f2a9c --to stable --require smoke",
		Args:    cobra.ExactArgs(2),
	}
	textFlag(cmd, &to, "to", "the `CHANNEL` that gets the release")
	require := cmd.Flags().StringSlice("require", nil, "refuse a release whose published evidence has not passed these `SUITES`")
	flags := newRolloutFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if to == "" {
			return fault.Input.Errorf("name the channel that gets the release, as in --to stable")
		}
		rollout, err := a.rollout(args[0], flags)
		if err != nil {
			return err
		}
		done, err := rollout.Promote(cmd.Context(), args[1], to, *require)
		if err != nil {
			return err
		}
		a.log.Stepf("release %s %s in the channel %s", done.Release, flags.verb(done.Changes), to)
		return printChanges(a.stdout, done, done.Changes, *flags.asJSON)
	}
	return cmd
}

func (a *app) withdrawCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "withdraw PLACE DIGEST",
		Short: "Recall a release from all channels, for good",
		Long: "Nodes leave those of its layer images that no remaining release has, and those can never be published again.\n" +
			"Its files stay until `release prune`.",
		Example: "  imgctl release withdraw s3://bucket/nodes 3f2a9c --dry-run",
		Args:    cobra.ExactArgs(2),
	}
	flags := newRolloutFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		rollout, err := a.rollout(args[0], flags)
		if err != nil {
			return err
		}
		done, err := rollout.Withdraw(cmd.Context(), args[1])
		if err != nil {
			return err
		}
		a.log.Stepf("release %s %s withdrawn", done.Release, flags.verb(done.Changes))
		for _, image := range done.Images {
			a.log.Stepf("%s %s withdrawn with it", path.Base(image), flags.verb(done.Changes))
		}
		return printChanges(a.stdout, done, done.Changes, *flags.asJSON)
	}
	return cmd
}

func (a *app) pruneCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "prune PLACE --keep N",
		Short: "Delete old and withdrawn releases, to free space",
		Long: "Each channel keeps its newest N releases, and the newest two layer images of each series.\n" +
			"User-data of a pruned release stops working.",
		Example: "  imgctl release prune s3://bucket/nodes --keep 10 --dry-run",
		Args:    cobra.ExactArgs(1),
	}
	keep := cmd.Flags().Int("keep", 0, "keep the newest `N` releases of each channel")
	flags := newRolloutFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *keep < 1 {
			return fault.Input.Errorf("say how many releases each channel keeps, at least one, as in --keep 10")
		}
		rollout, err := a.rollout(args[0], flags)
		if err != nil {
			return err
		}
		done, err := rollout.Prune(cmd.Context(), *keep)
		if err != nil {
			return err
		}
		for _, d := range done.Releases {
			a.log.Stepf("release %s %s pruned", d, flags.verb(done.Changes))
		}
		if len(done.Changes) == 0 {
			a.log.Stepf("there is nothing to prune")
		}
		return printChanges(a.stdout, done, done.Changes, *flags.asJSON)
	}
	return cmd
}
