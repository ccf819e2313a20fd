package publish

import (
	"context"
	"errors"
	"strings"

	"github.com/imgctl/imgctl/internal/artifact/evidence"
	"github.com/imgctl/imgctl/internal/artifact/feed"
	"github.com/imgctl/imgctl/internal/artifact/release"
	"github.com/imgctl/imgctl/internal/artifact/sign"
	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/base/progress"
	"github.com/imgctl/imgctl/internal/project"
)

// Verified describes a release that is intact.
type Verified struct {
	Release digest.SHA256 `json:"release"`
	// Signer is the fingerprint of a key. It is empty for a build that has not been published.
	Signer  string   `json:"signer,omitempty"`
	Files   int      `json:"files"`
	Results []Tested `json:"results"`
	// Earlier has the other releases, if all were asked for.
	Earlier []Verified `json:"earlier,omitempty"`
}

// Tested is a suite's result on the release's own bytes.
type Tested struct {
	evidence.SuiteVerdict
	OS     string          `json:"os"`
	Arch   arch.Arch       `json:"arch"`
	Counts evidence.Counts `json:"counts"`
}

// summarize describes a release whose files have been checked.
func summarize(r signedRelease, results []evidence.Result) Verified {
	return Verified{Release: r.Digest, Signer: r.Signer, Files: len(r.Files()), Results: testedOf(results)}
}

// testedOf never returns nil, so that JSON has a list.
func testedOf(results []evidence.Result) []Tested {
	tested := []Tested{}
	for _, result := range results {
		tested = append(tested, Tested{
			SuiteVerdict: evidence.SuiteVerdict{Suite: result.Suite, Verdict: result.Judged},
			OS:           result.OS,
			Arch:         result.Arch,
			Counts:       result.Counts,
		})
	}
	return tested
}

// TrustedKeys returns the public keys in some files. With no files, it returns the keys of the project in projectDir.
func TrustedKeys(projectDir string, files []string) (sign.Keyring, error) {
	if len(files) > 0 {
		return project.ReadKeys(projectDir, files)
	}
	p, err := project.Load(projectDir, project.Overrides{})
	if err != nil {
		return sign.Keyring{}, err
	}
	if p.Signing.Trusted().Empty() {
		return sign.Keyring{}, fault.Input.Errorf("there is no key to trust; give --key, or run this in a project that has `signing:`")
	}
	return p.Signing.Trusted(), nil
}

// Verifier checks a published release.
type Verifier struct {
	Log  *progress.Log
	Keys sign.Keyring
	// Release is the start of a release's digest. If it is empty, the newest release is meant.
	Release string
	// All also checks each earlier release.
	All bool
}

// Verify checks a release's signature, its files, its evidence, and its layers' feeds where the destination has feeds.
// Unless a release is named, it also checks all that the destination derives from its releases.
func (v Verifier) Verify(ctx context.Context, at Destination) (Verified, error) {
	catalog, err := at.Catalog(ctx)
	if err != nil {
		return Verified{}, distrust(err)
	}
	d, err := pick(catalog.Releases(), v.Release)
	if err != nil {
		return Verified{}, err
	}
	contents, err := catalog.Contents(ctx, d)
	if err != nil {
		return Verified{}, err
	}
	verified, err := v.check(ctx, d, contents)
	if err == nil && v.Release == "" && contents.HasFeeds {
		err = v.checkIndexes(ctx, contents.Files)
	}
	if v.All {
		var earlierErr error
		verified.Earlier, earlierErr = v.checkEach(ctx, catalog, catalog.Releases()[1:])
		err = errors.Join(err, earlierErr)
	}
	return verified, distrust(err)
}

// checkEach checks some releases of a catalog, and reports the faults of all.
func (v Verifier) checkEach(ctx context.Context, catalog Catalog, releases []digest.SHA256) (all []Verified, _ error) {
	var errs []error
	for _, d := range releases {
		contents, err := catalog.Contents(ctx, d)
		if err != nil {
			return nil, err
		}
		verified, err := v.check(ctx, d, contents)
		all = append(all, verified)
		errs = append(errs, err)
	}
	return all, errors.Join(errs...)
}

// pick returns the first of some releases whose digest starts with prefix.
func pick(releases []digest.SHA256, prefix string) (digest.SHA256, error) {
	for _, d := range releases {
		if strings.HasPrefix(d.String(), strings.ToLower(prefix)) {
			return d, nil
		}
	}
	return digest.SHA256{}, fault.Input.Errorf("none of the %d releases there has a digest that starts with %q; "+
		"check the address and --release", len(releases), prefix)
}

// check reports all files that are wrong, once the release itself can be trusted.
func (v Verifier) check(ctx context.Context, d digest.SHA256, contents Contents) (Verified, error) {
	signed := reader{from: contents.Files, keys: v.Keys}
	r, err := signed.release(ctx, d)
	if err != nil {
		return Verified{}, err
	}
	files := r.Files()
	defer v.Log.Longf("checking the %d files of release %.12s", len(files), d)()
	wrong := make([]error, len(files))
	interrupted := each(ctx, files, parallel, func(ctx context.Context, i int, f release.File) error {
		wrong[i] = signed.checkFile(ctx, f.Published(d), f.SHA256)
		return nil
	})
	for _, l := range r.Layers {
		if contents.InFeeds && !feed.PreRelease(l.Version) {
			wrong = append(wrong, signed.checkOffered(ctx, l))
		}
	}
	results, err := signed.results(ctx, r, contents.Runs)
	wrong = append(wrong, interrupted, err)
	return summarize(r, results), errors.Join(wrong...)
}
