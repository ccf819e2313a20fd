package pipeline

import (
	"context"

	"github.com/imgctl/imgctl/internal/artifact/evidence"
	"github.com/imgctl/imgctl/internal/artifact/feed"
	"github.com/imgctl/imgctl/internal/artifact/release"
	"github.com/imgctl/imgctl/internal/artifact/sign"
	"github.com/imgctl/imgctl/internal/project"
	"github.com/imgctl/imgctl/internal/publish"
	"github.com/imgctl/imgctl/internal/source"
)

// RolloutOptions say which destination to change.
type RolloutOptions struct {
	// Place is what publish.Open takes. A directory is relative to the project.
	Place  string
	Key    sign.Key
	DryRun bool
}

// Rollout changes the channels of a destination. It needs no build.
type Rollout struct {
	publish.Rollout
	project *project.Project
}

// OpenRollout trusts the project's keys. Without a project, all at the destination must be signed by the given key.
func OpenRollout(env source.Env, p *project.Project, options RolloutOptions) (Rollout, error) {
	at, err := publish.Open(env, p.Dir, options.Place)
	if err != nil {
		return Rollout{}, err
	}
	editor := publish.Editor{Env: env, Key: options.Key, Trusted: options.Key.Verifier(), DryRun: options.DryRun}
	if !p.Default {
		if err := publish.CheckProjectKey(p, options.Key); err != nil {
			return Rollout{}, err
		}
		editor.Trusted = p.Signing.Trusted()
	}
	rollout, err := at.Rollout(editor)
	return Rollout{rollout, p}, err
}

// Promote adds the release whose digest starts with prefix to a channel, if its published evidence has passed some suites.
func (r Rollout) Promote(ctx context.Context, prefix string, to feed.Channel, require []string) (publish.Published, error) {
	return r.Rollout.Promote(ctx, prefix, to, func(published release.Release, results []evidence.Result) error {
		return requireSuites(r.project, published, require, results)
	})
}
