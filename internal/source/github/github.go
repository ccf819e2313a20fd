// Package github reads the releases of a repository on GitHub.
package github

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	api "github.com/google/go-github/v93/github"

	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/source"
	"github.com/imgctl/imgctl/internal/source/web"
)

// Release is one that has been published. Drafts are never seen.
type Release struct {
	Tag        string
	PreRelease bool
	Assets     []Asset
}

// Asset is a file of a release.
type Asset struct {
	Name, URL string
	// SHA256 is zero for a file that was uploaded before GitHub began to record digests.
	SHA256 digest.SHA256
}

// repository is one repository with a client for it.
type repository struct {
	service     *api.RepositoriesService
	owner, name string
}

// open takes OWNER/NAME. GITHUB_API_URL names another server, as it does in GitHub's own workflows.
func open(env source.Env, fullName string) (repository, error) {
	if err := env.Online("the list of releases of " + fullName); err != nil {
		return repository{}, err
	}
	options := []api.ClientOptionsFunc{api.WithHTTPClient(web.Client(env, fullName))}
	if server := os.Getenv("GITHUB_API_URL"); server != "" {
		options = append(options, api.WithURLs(&server, nil))
	}
	if token := strings.TrimSpace(os.Getenv("GITHUB_TOKEN")); token != "" {
		options = append(options, api.WithAuthToken(token))
	}
	client, err := api.NewClient(options...)
	if err != nil {
		return repository{}, fault.Input.Errorf("%w; correct GITHUB_API_URL", err)
	}
	owner, name, _ := strings.Cut(fullName, "/")
	return repository{service: client.Repositories, owner: owner, name: name}, nil
}

// Releases returns all releases of OWNER/NAME. GitHub orders them by date, so the highest version may be on any page.
func Releases(ctx context.Context, env source.Env, fullName string) (all []Release, _ error) {
	r, err := open(env, fullName)
	if err != nil {
		return nil, err
	}
	env.Log.Stepf("reading the releases of %s", fullName)
	for listed, err := range r.service.ListReleasesIter(ctx, r.owner, r.name, &api.ListOptions{PerPage: 100}) {
		// GitHub lists 1,000 releases, and refuses the page after those.
		if statusOf(err) == http.StatusUnprocessableEntity && len(all) > 0 {
			break
		}
		if err != nil {
			return nil, explain("the repository "+fullName, err)
		}
		if !listed.Draft {
			all = append(all, releaseOf(listed))
		}
	}
	return all, nil
}

// Tagged returns the release of OWNER/NAME that has the first of some tags.
func Tagged(ctx context.Context, env source.Env, fullName string, tags []string) (Release, error) {
	r, err := open(env, fullName)
	if err != nil {
		return Release{}, err
	}
	for _, tag := range tags {
		var found *api.RepositoryRelease
		if found, _, err = r.service.GetReleaseByTag(ctx, r.owner, r.name, tag); err == nil {
			return releaseOf(found), nil
		}
		if statusOf(err) != http.StatusNotFound {
			break
		}
	}
	return Release{}, explain(fmt.Sprintf("the release %s of %s", strings.Join(tags, " or "), fullName), err)
}

func releaseOf(listed *api.RepositoryRelease) Release {
	r := Release{Tag: listed.TagName, PreRelease: listed.Prerelease}
	for _, a := range listed.Assets {
		if a.GetState() == "uploaded" {
			sum, _ := digest.Parse(strings.TrimPrefix(a.GetDigest(), "sha256:")) // Without one, the digest stays zero.
			r.Assets = append(r.Assets, Asset{Name: a.GetName(), URL: a.GetBrowserDownloadURL(), SHA256: sum})
		}
	}
	return r
}

func statusOf(err error) int {
	if refusal, ok := errors.AsType[*api.ErrorResponse](err); ok {
		return refusal.Response.StatusCode
	}
	return 0
}

func explain(subject string, err error) error {
	const remedy = "set GITHUB_TOKEN for a higher limit, or try again then"
	if limit, ok := errors.AsType[*api.RateLimitError](err); ok {
		until := limit.Rate.Reset.UTC().Format("15:04 MST")
		return fault.Download.Errorf("cannot read %s: GitHub's limit of requests is used up until %s; %s", subject, until, remedy)
	}
	if limit, ok := errors.AsType[*api.AbuseRateLimitError](err); ok {
		wait := cmp.Or(limit.GetRetryAfter(), time.Minute)
		return fault.Download.Errorf("cannot read %s: GitHub asks to wait %s; %s", subject, wait, remedy)
	}
	switch statusOf(err) {
	case http.StatusNotFound:
		return fault.Download.Errorf("cannot read %s: %w; check the name, the version and `tag:`", subject, web.ErrNotFound)
	case http.StatusUnauthorized:
		return fault.Download.Errorf("cannot read %s: GitHub does not accept GITHUB_TOKEN; renew it, or unset it", subject)
	}
	return fault.Download.Errorf("cannot read %s: %w; check the network and HTTPS_PROXY", subject, err)
}
