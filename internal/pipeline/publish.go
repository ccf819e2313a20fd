package pipeline

import (
	"cmp"
	"context"
	"errors"

	"github.com/imgctl/imgctl/internal/artifact/evidence"
	"github.com/imgctl/imgctl/internal/artifact/feed"
	"github.com/imgctl/imgctl/internal/artifact/release"
	"github.com/imgctl/imgctl/internal/artifact/sign"
	"github.com/imgctl/imgctl/internal/dist"
	"github.com/imgctl/imgctl/internal/project"
	"github.com/imgctl/imgctl/internal/publish"
	"github.com/imgctl/imgctl/internal/source"
	qemutests "github.com/imgctl/imgctl/qemu-tests"
)

// PublishOptions say what to publish, and where.
type PublishOptions struct {
	// Destination is what publish.Open takes. A directory is relative to the project.
	Destination string
	Key         sign.Key
	// Channel is empty for the stable one.
	Channel feed.Channel
	// Move allows another `url:` than that of the destination's releases.
	Move bool
	// Require has the suites that the release must have passed.
	Require []string
	// New skips the look at the project's address before a first release in a directory.
	New bool
	// NoImages publishes the release as if it had no disk images.
	NoImages bool
	DryRun   bool
}

// Publish signs the project's last build, and adds it to a destination.
func Publish(ctx context.Context, env source.Env, p *project.Project, options PublishOptions) (publish.Published, error) {
	to, err := publish.Open(env, p.Dir, options.Destination)
	if err != nil {
		return publish.Published{}, err
	}
	if err := to.CheckWritable(dist.Dir(p.Dir)); err != nil {
		return publish.Published{}, err
	}
	// A build must not replace the files between their check and their upload.
	unlock, err := dist.ShareProject(ctx, env.Log, p.Dir)
	if err != nil {
		return publish.Published{}, err
	}
	defer unlock()
	bundle, err := bundleLastBuild(ctx, env, p, options)
	if err != nil {
		return publish.Published{}, err
	}
	return to.Publish(ctx, publish.Publisher{
		Editor:  publish.Editor{Env: env, Key: options.Key, Trusted: p.Signing.Trusted(), DryRun: options.DryRun},
		Bundle:  bundle,
		Channel: cmp.Or(options.Channel, feed.Stable),
		Inputs:  publish.LockedInputs(env.Log, p.Dir),
		New:     options.New,
		Move:    options.Move,
	})
}

// bundleLastBuild checks that the project's last build may be published, and signs it.
func bundleLastBuild(ctx context.Context, env source.Env, p *project.Project, options PublishOptions) (*publish.Bundle, error) {
	build, err := dist.Open(dist.Dir(p.Dir))
	if err != nil {
		return nil, err
	}
	if !p.IsScenario() {
		WarnIfStale(ctx, env, p.Dir, build)
	}
	if err := publish.CheckKey(p, build.Release, options.Key); err != nil {
		return nil, err
	}
	if options.NoImages {
		build.Release.DiskImages = nil
	}
	if err := build.Release.CheckNetboot(); err != nil {
		return nil, err
	}
	runs, err := build.Runs(env.Log)
	if err != nil {
		return nil, err
	}
	results := evidence.Results(runs, build.Release)
	if err := requireSuites(p, build.Release, options.Require, results); err != nil {
		return nil, err
	}
	build.WarnOfUnbooted(env.Log, build.Release.DiskImages, results)
	return publish.NewBundle(env.Log, build, runs, options.Key)
}

// requireSuites returns an error unless a release has passed each of some suites on the project's OS.
func requireSuites(p *project.Project, r release.Release, suites []string, results []evidence.Result) error {
	if len(suites) == 0 {
		return nil
	}
	if err := publish.CheckOS(p, r); err != nil && !p.Default {
		return err
	}
	var unmet []error
	for _, suite := range suites {
		unmet = append(unmet, qemutests.Require(suite, r, results))
	}
	return errors.Join(unmet...)
}
