package publish

import (
	"context"
	"fmt"
	"path"

	"github.com/imgctl/imgctl/internal/artifact/evidence"
	"github.com/imgctl/imgctl/internal/artifact/feed"
	"github.com/imgctl/imgctl/internal/artifact/ledger"
	"github.com/imgctl/imgctl/internal/artifact/release"
	"github.com/imgctl/imgctl/internal/base/fault"
)

// Rollout changes which nodes get the releases that a site has.
type Rollout struct {
	editor Editor
	site   site
}

// change plans with the site's state, and returns what it has done, or would do.
func (r Rollout) change(ctx context.Context, planned func(context.Context, *state) (plan, error)) ([]Change, error) {
	work, err := r.site.edit(ctx, r.editor, func(ctx context.Context, _ *plan) (plan, error) {
		s, err := r.reader().wholeState(ctx)
		if isUnpublished(err) {
			return plan{}, unpublished(err)
		}
		if err != nil {
			return plan{}, err
		}
		return planned(ctx, &s)
	})
	return work.changes(), err
}

func (r Rollout) reader() reader { return r.editor.reader(r.site.files) }

// Promote adds the release whose digest starts with prefix to a channel, if accept has no objection to it and its results.
func (r Rollout) Promote(ctx context.Context, prefix string, to feed.Channel,
	accept func(release.Release, []evidence.Result) error,
) (done Published, err error) {
	done.Changes, err = r.change(ctx, func(ctx context.Context, s *state) (plan, error) {
		listed, err := s.Find(prefix)
		if err != nil {
			return plan{}, err
		}
		if len(listed.Channels) == 0 {
			return plan{}, fault.Input.Errorf("release %.12s was withdrawn or pruned; promote another", listed.Digest)
		}
		done.Release = listed.Digest
		signed, err := r.reader().release(ctx, listed.Digest)
		if err != nil {
			return plan{}, err
		}
		results, err := r.reader().results(ctx, signed, s.list.Evidence[listed.Digest])
		if err != nil {
			return plan{}, err
		}
		if err := accept(signed.Release, results); err != nil {
			return plan{}, err
		}
		return r.planPromotion(ctx, s, signed, to)
	})
	return done, err
}

func (r Rollout) planPromotion(ctx context.Context, s *state, signed signedRelease, to feed.Channel) (work plan, err error) {
	work.warnings = adviceOn(s.Ledger, signed.Release, to)
	if err := s.Add(signed.Digest, signed.Release, to); err != nil {
		return plan{}, err
	}
	if err := r.reader().checkIntact(ctx, r.site.files, s.recent(signed.Digest)); err != nil {
		return plan{}, err
	}
	work.indexes, err = r.editor.indexes(ctx, r.site.files, s, signed.Digest)
	return work, err
}

// Withdrawn is what a withdrawal did, or would do.
type Withdrawn struct {
	Published
	// Images has the paths of the release's layer images that nodes leave.
	Images []string `json:"images"`
}

// Withdraw takes the release whose digest starts with prefix out of all channels. Its files stay.
// It does not look for damage, so that none can hold up a recall.
func (r Rollout) Withdraw(ctx context.Context, prefix string) (done Withdrawn, err error) {
	done.Changes, err = r.change(ctx, func(ctx context.Context, s *state) (work plan, _ error) {
		listed, err := s.Find(prefix)
		if err != nil {
			return plan{}, err
		}
		s.Withdraw(listed.Digest)
		done.Release = listed.Digest
		done.Images = []string{}
		for _, image := range listed.Images {
			if s.Images[image].Withdrawn {
				done.Images = append(done.Images, image)
			}
		}
		work.warnings = adviceOnWithdrawal(s.Ledger, listed, len(done.Images))
		work.indexes, err = r.editor.indexes(ctx, r.site.files, s)
		return work, err
	})
	return done, err
}

// adviceOnWithdrawal takes the ledger after the withdrawal of a release, with which some of its images were recalled.
func adviceOnWithdrawal(l ledger.Ledger, withdrawn ledger.Release, recalled int) (warnings []string) {
	if recalled == 0 {
		for _, image := range withdrawn.Images {
			warnings = append(warnings, fmt.Sprintf("no node leaves %s, which is also in %s", path.Base(image), named(l.Holders(image))))
		}
	}
	return append(warnings, "these do not hear a recall: nodes that the first release of imgctl provisioned, "+
		"sysext-bakery's users, and machines at their first boot from existing user-data or disk images. "+
		"Replace that user-data, and publish a higher version for the others")
}
