package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/imgctl/imgctl/internal/artifact/feed"
	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/inspect"
	"github.com/imgctl/imgctl/internal/pipeline"
	"github.com/imgctl/imgctl/internal/publish"
	"github.com/imgctl/imgctl/internal/source"
)

func (a *app) diffCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diff A B",
		Short: "Show what differs between two releases or layer images, and what publishing would do",
		Long: "A and B are each what `imgctl inspect` takes. The exit code is 0 whether or not they differ.\n" +
			"If A is a place and B a build, the text begins with what each node would take. That needs no key.",
		Example: "  imgctl diff s3://bucket/nodes dist --markdown --check\n  imgctl diff old/dist dist\n" +
			"  imgctl diff tool-v1.raw tool-v2.raw --json",
		Args: cobra.ExactArgs(2),
	}
	channel := feed.Stable
	textFlag(cmd, &channel, "channel", "take a place's newest release for this `CHANNEL`")
	check := cmd.Flags().Bool("check", false, "exit with 1 if the place A would refuse the build B")
	markdown := cmd.Flags().Bool("markdown", false, "print Markdown, for a pull request")
	asJSON := jsonFlag(cmd)
	cmd.MarkFlagsMutuallyExclusive("markdown", "json")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		difference, err := a.difference(cmd.Context(), args[0], args[1], channel, *check)
		switch {
		case err != nil:
		case *asJSON:
			err = printJSON(a.stdout, difference)
		case *markdown:
			_, err = fmt.Fprint(a.stdout, describeInMarkdown(difference))
		default:
			_, err = fmt.Fprint(a.stdout, describeForecast(difference), describeDifference(difference))
		}
		if err == nil && *check && difference.Refusal != "" {
			return fault.Failed.Errorf("publish would refuse this build: %s", difference.Refusal)
		}
		return err
	}
	return cmd
}

// difference compares two arguments of `diff`. With check, the first must be a place, which may be empty.
func (a *app) difference(ctx context.Context, first, second string, channel feed.Channel, check bool) (inspect.Difference, error) {
	fromPlace, toPlace := publish.IsPlace(a.dir, first), publish.IsPlace(a.dir, second)
	if entries, _ := os.ReadDir(a.path(first)); check && len(entries) == 0 {
		fromPlace = true
	}
	var env source.Env
	if fromPlace || toPlace {
		var err error
		if env, err = a.env(false); err != nil {
			return inspect.Difference{}, err
		}
	}
	to, err := a.contents(ctx, env, second, channel, "")
	if err != nil {
		return inspect.Difference{}, err
	}
	defer to.Close()
	if fromPlace && !toPlace && to.OS != "" {
		return a.forecast(ctx, env, first, channel, to)
	}
	if check {
		return inspect.Difference{}, fault.Input.Errorf("--check asks a place about a build; write it as in `imgctl diff PLACE dist`")
	}
	from, err := a.contents(ctx, env, first, channel, "")
	if err != nil {
		return inspect.Difference{}, err
	}
	defer from.Close()
	return inspect.Diff(from, to), nil
}

func (a *app) forecast(ctx context.Context, env source.Env, at string, c feed.Channel, to *inspect.Contents) (inspect.Difference, error) {
	place, err := pipeline.OpenPlace(ctx, env, a.dir, at, c)
	if errors.Is(err, publish.ErrUnpublished) {
		a.log.Warnf("nothing is published at that place yet, so all of the build is new")
	} else if err != nil {
		return inspect.Difference{}, err
	}
	return place.Forecast(ctx, to)
}
