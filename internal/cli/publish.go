package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/imgctl/imgctl/internal/artifact/sign"
	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/base/progress"
	"github.com/imgctl/imgctl/internal/base/yamlfile"
	"github.com/imgctl/imgctl/internal/pipeline"
	"github.com/imgctl/imgctl/internal/project"
	"github.com/imgctl/imgctl/internal/publish"
)

const (
	keyVariable        = "IMGCTL_SIGNING_KEY"
	passphraseVariable = "IMGCTL_SIGNING_PASSPHRASE"
)

func (a *app) publishCommand() *cobra.Command {
	var options pipeline.PublishOptions
	cmd := &cobra.Command{
		Use:   "publish DEST",
		Short: "Sign the last build, and add it to a directory, a bucket or a registry",
		Long: "DEST is a directory, s3://BUCKET/PREFIX or oci://REGISTRY/PATH. What is there stays, and only what is missing is sent.\n" +
			"The private key is the file --key, or the text in " + keyVariable + ". " + passphraseVariable + " unlocks it.",
		Example: "  imgctl publish public --key keys/release.private.asc --new\n" +
			"  imgctl publish s3://bucket/nodes --channel canary --require smoke --dry-run",
		Args: cobra.ExactArgs(1),
	}
	flags := cmd.Flags()
	keyFile := keyFlag(cmd)
	textFlag(cmd, &options.Channel, "channel", "offer the release only to the nodes of this `CHANNEL` (default: stable, which all take)")
	flags.BoolVar(&options.Move, "move", false, "allow another url than that of the releases there, since the site has moved")
	flags.StringSliceVar(&options.Require, "require", nil, "refuse bytes that have not passed these `SUITES` on the project's OS")
	flags.BoolVar(&options.NoImages, "no-images", false, "leave the disk images out")
	flags.BoolVar(&options.DryRun, "dry-run", false, "list what would change, and change nothing")
	flags.BoolVar(&options.New, "new", false, "start an empty directory without looking whether the project's url serves a feed")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		p, err := a.project(project.Overrides{})
		if err != nil {
			return err
		}
		if options.Key, err = a.signingKey(*keyFile); err != nil {
			return err
		}
		env, err := a.env(false)
		if err != nil {
			return err
		}
		options.Destination = args[0]
		done, err := pipeline.Publish(cmd.Context(), env, p, options)
		if err != nil {
			return err
		}
		a.log.Stepf("release %s %s", done.Release, publishOutcome(done, options.DryRun))
		return printChanges(a.stdout, done, done.Changes, *asJSON)
	}
	return cmd
}

func keyFlag(cmd *cobra.Command) *string {
	return cmd.Flags().String("key", "", "the `FILE` with the private key")
}

// printChanges prints what a command did to a destination: all of its result as JSON, or else a line for each of the changes.
func printChanges[Result any](w io.Writer, result Result, changes []publish.Change, asJSON bool) error {
	if asJSON {
		return printJSON(w, result)
	}
	for _, change := range changes {
		name := plain(change.Name)
		if change.Deleted {
			name += " (deleted)"
		}
		fmt.Fprintf(w, "%9s  %s\n", progress.Size(change.Size), name)
	}
	return nil
}

// publishOutcome ends a sentence about a release.
func publishOutcome(done publish.Published, dryRun bool) string {
	switch {
	case len(done.Changes) == 0:
		return "is there already, so nothing was sent"
	case dryRun:
		return "would be published"
	}
	return "is published"
}

// signingKey returns the private key in file, or in the environment if file is empty.
func (a *app) signingKey(file string) (sign.Key, error) {
	text, origin, err := a.signingKeyText(file)
	if err != nil {
		return sign.Key{}, err
	}
	key, err := sign.ParseKey(text, passphrase())
	switch {
	case errors.Is(err, sign.ErrPassphrase):
		return sign.Key{}, fault.Input.Errorf("%s: %w; set %s to the key's", origin, err, passphraseVariable)
	case err != nil:
		return sign.Key{}, fault.Input.Errorf("%s: %w", origin, err)
	}
	return key, nil
}

// signingKeyText never quotes file in an error, in case the user gave the key itself in place of a path.
func (a *app) signingKeyText(file string) (text []byte, origin string, err error) {
	if file != "" {
		if _, text, err = yamlfile.Read(a.dir, file); err != nil {
			return nil, "", fault.Input.Errorf("--key names no readable file; give the path of the private key, or put its text in %s",
				keyVariable)
		}
		return text, "--key", nil
	}
	text = []byte(os.Getenv(keyVariable))
	if len(text) == 0 {
		return nil, "", fault.Input.Errorf("there is no key to sign with; give --key FILE, or put the private key's text in %s. "+
			"`imgctl keygen` makes one", keyVariable)
	}
	return text, keyVariable, nil
}

// passphrase leaves out the line break that a pasted secret often ends in.
func passphrase() []byte { return []byte(strings.TrimRight(os.Getenv(passphraseVariable), "\r\n")) }
