package publish

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/imgctl/imgctl/internal/artifact/release"
	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/publish/store"
)

// Publish implements Destination.
func (s site) Publish(ctx context.Context, p Publisher) (Published, error) {
	work, err := s.edit(ctx, p.Editor, func(ctx context.Context, earlier *plan) (plan, error) { return p.plan(ctx, s.files, earlier) })
	if err != nil {
		return Published{}, err
	}
	work.bundle.reportRenamed(p.Env.Log)
	kept, err := s.keepInputs(ctx, p)
	if ctx.Err() != nil {
		return Published{}, context.Cause(ctx)
	}
	if err != nil {
		p.Env.Log.Warnf("not all of the lock's Debian packages are kept at the destination: %v", err)
	}
	return Published{Release: work.bundle.Digest, Changes: append(work.changes(), kept...)}, nil
}

// plan finds what a store lacks of the bundle.
func (p Publisher) plan(ctx context.Context, to store.Store, earlier *plan) (plan, error) {
	bundle, err := p.Bundle.avoidTakenNames(ctx, to)
	if err != nil {
		return plan{}, err
	}
	work := plan{bundle: bundle}
	var filesErr error
	work.files, filesErr = bundle.missingFrom(ctx, to, earlier)
	if firstLook := earlier == nil && !p.DryRun; firstLook && filesErr == nil && len(work.files) > 0 {
		// The lock is needed in any case, and the rest is planned under it. Only a read shows that a bucket is missing,
		// which some servers would create for the lock.
		_, err := readIfThere(ctx, to, latestName)
		return work, err
	}
	s, err := p.reader(to).admit(ctx, to, bundle.Digest, bundle.Release, p.Move)
	if err != nil {
		return plan{}, err
	}
	if filesErr != nil {
		return plan{}, filesErr
	}
	work.warnings = adviceOn(s.Ledger, bundle.Release, p.Channel)
	if err := s.Add(bundle.Digest, bundle.Release, p.Channel); err != nil {
		return plan{}, err
	}
	s.list.addRuns(bundle)
	next := preview{to, work.files}
	if err := p.reader(next).checkIntact(ctx, next, s.recent()); err != nil {
		return plan{}, err
	}
	work.indexes, err = p.indexes(ctx, next, &s, bundle.Digest)
	return work, err
}

// missingFrom returns the bundle's files that a store lacks. One that an earlier plan has found is not read again,
// but pruning may have taken it since.
func (b *Bundle) missingFrom(ctx context.Context, in store.Store, earlier *plan) ([]store.Object, error) {
	if earlier == nil || earlier.bundle == nil || earlier.bundle.Digest != b.Digest {
		return missingFrom(ctx, in, b.objects())
	}
	unsure, err := filter(ctx, b.objects(), func(ctx context.Context, o store.Object) (bool, error) {
		if slices.ContainsFunc(earlier.files, func(missing store.Object) bool { return missing.Name == o.Name }) {
			return true, nil
		}
		there, err := exists(ctx, in, o.Name)
		return !there, err
	})
	if err != nil {
		return nil, err
	}
	return missingFrom(ctx, in, unsure)
}

// admit returns the state of a site, unless that refuses the release built, with the digest d. move allows a new address.
func (r reader) admit(ctx context.Context, to store.Store, d digest.SHA256, built release.Release, move bool) (state, error) {
	s, err := r.wholeState(ctx)
	if isUnpublished(err) {
		return state{}, refuseLostList(ctx, to)
	}
	if err == nil && !move {
		err = s.CheckURL(d, built)
	}
	if err != nil {
		return state{}, err
	}
	return s, s.Admit(d, built)
}

// refuseLostList tells a new destination from one that has lost its list of releases, or that holds another site.
func refuseLostList(ctx context.Context, to store.Store) error {
	if there, err := exists(ctx, to, pageName); err != nil || !there {
		return err
	}
	return damage{latestName, errors.New("it is missing, though there is an " + pageName + "; if that is another site's, publish below it")}
}

func exists(ctx context.Context, in store.Store, name string) (bool, error) {
	_, err := in.Size(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}
