package publish

import (
	"context"
	"errors"
	"io"
	"path"

	"github.com/imgctl/imgctl/internal/artifact/evidence"
	"github.com/imgctl/imgctl/internal/artifact/feed"
	"github.com/imgctl/imgctl/internal/artifact/ledger"
	"github.com/imgctl/imgctl/internal/artifact/release"
	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/base/suggest"
	"github.com/imgctl/imgctl/internal/dist"
	"github.com/imgctl/imgctl/internal/publish/store"
)

// Survey is what a destination says that it has. It takes no key and checks no signature, so it serves reports only.
type Survey struct {
	Ledger  ledger.Ledger
	at      Destination
	catalog Catalog
}

// NewSurvey reads the list of a destination's releases. With ErrUnpublished, it still returns a survey that has none.
func NewSurvey(ctx context.Context, at Destination) (Survey, error) {
	catalog, err := at.Catalog(ctx)
	if err != nil {
		return Survey{at: at}, distrust(err)
	}
	l, err := catalog.Ledger(ctx)
	return Survey{l, at, catalog}, distrust(err)
}

// Listed is a release of a destination.
type Listed struct {
	Release   digest.SHA256  `json:"release"`
	System    string         `json:"os"`
	Channels  []feed.Channel `json:"channels"`
	Withdrawn bool           `json:"withdrawn"`
	// Images has the names of the layer images.
	Images  []string `json:"images"`
	Results []Tested `json:"results"`
}

// List describes the releases that are in a channel or withdrawn, newest first.
func (s Survey) List(ctx context.Context) ([]Listed, error) {
	list := []Listed{}
	var present []bool
	for _, r := range s.Ledger.Releases {
		if !r.Withdrawn && len(r.Channels) == 0 {
			continue
		}
		listed := Listed{Release: r.Digest, System: r.System, Withdrawn: r.Withdrawn, Results: []Tested{}}
		listed.Channels = append([]feed.Channel{}, r.Channels...)
		for _, image := range r.Images {
			listed.Images = append(listed.Images, path.Base(image))
		}
		list = append(list, listed)
		present = append(present, r.Files == ledger.Present)
	}
	return list, each(ctx, present, parallel, func(ctx context.Context, i int, present bool) error {
		if !present {
			return nil
		}
		opened, err := s.Open(ctx, list[i].Release)
		if list[i].Withdrawn && err != nil {
			return ctx.Err() // A release may be withdrawn for having lost files.
		}
		list[i].Results = testedOf(opened.Results)
		return err
	})
}

// Newest returns the newest release that the nodes of a channel get.
func (s Survey) Newest(c feed.Channel) (digest.SHA256, error) {
	found := s.Ledger.Select(func(r ledger.Release) bool { return r.In(c) || r.In(feed.Stable) })
	if len(found) > 0 {
		return found[0], nil
	}
	var others []string
	for _, other := range s.Ledger.Channels() {
		others = append(others, string(other))
	}
	if len(others) == 0 {
		return digest.SHA256{}, unpublished(errors.New("no channel has a release"))
	}
	return digest.SHA256{}, fault.Input.Errorf("%w for the channel %s; with --channel, %s", ErrUnpublished, c, suggest.Hint("", others))
}

// Opened is a release of a destination, with its results.
type Opened struct {
	release.Release
	Results []evidence.Result

	digest digest.SHA256
	files  store.Source
}

// Open reads one of the survey's releases.
func (s Survey) Open(ctx context.Context, d digest.SHA256) (Opened, error) {
	contents, err := s.catalog.Contents(ctx, d)
	if err != nil {
		return Opened{}, err
	}
	from := reader{from: contents.Files, unchecked: true}
	r, err := from.release(ctx, d)
	if err != nil {
		return Opened{}, distrust(err)
	}
	results, err := from.results(ctx, r, contents.Runs)
	return Opened{Release: r.Release, Results: results, digest: d, files: contents.Files}, distrust(err)
}

// File returns the bytes of an artefact, which the caller must check.
func (o Opened) File(ctx context.Context, f release.File) (io.ReadCloser, error) {
	name := f.Published(o.digest)
	r, err := o.files.Open(ctx, name)
	return r, distrust(damageIfMissing(name, err))
}

// Refusal returns the reason why the destination would not take a build, or nil.
// It looks for lost files only where they can be sized without a download.
func (s Survey) Refusal(ctx context.Context, build dist.Build) error {
	d, err := build.Digest()
	if err != nil {
		return err
	}
	if len(build.Release.Keys) == 0 {
		return fault.Input.Errorf("the build's nodes trust no key; run `imgctl keygen`, name the public keys under `signing:`, and build")
	}
	if _, isRegistry := s.at.(repository); !isRegistry {
		if err := s.Ledger.CheckURL(d, build.Release); err != nil {
			return err
		}
	}
	if err := s.Ledger.Admit(d, build.Release); err != nil {
		return err
	}
	if rollout, err := s.at.Rollout(Editor{}); err == nil {
		return advise(rollout.site.checkReady(ctx, s.Ledger, build.Release))
	}
	return nil
}

// checkReady looks for the damage that would stop the publishing of a release.
func (s site) checkReady(ctx context.Context, l ledger.Ledger, r release.Release) error {
	if len(l.Releases) == 0 {
		return refuseLostList(ctx, s.files)
	}
	var images []store.Object
	for _, layer := range r.Layers {
		images = append(images, store.Object{Name: layer.Image.Path, SHA256: layer.Image.SHA256, Size: layer.Image.Size})
	}
	missing, err := missingFrom(ctx, s.files, images)
	if err != nil {
		return err
	}
	return reader{from: s.files, unchecked: true}.checkIntact(ctx, preview{s.files, missing}, state{Ledger: l}.recent())
}
