package layers

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/imgctl/imgctl/internal/artifact/feed"
	"github.com/imgctl/imgctl/internal/artifact/lock"
	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/base/suggest"
	"github.com/imgctl/imgctl/internal/format/tree"
	"github.com/imgctl/imgctl/internal/source"
	"github.com/imgctl/imgctl/internal/source/github"
)

// githubKind is a file of a release on GitHub. It is unpacked as a urlKind's is.
type githubKind struct {
	Repository string `yaml:"github" about:"OWNER/NAME of a repository with releases"`
	Asset      string `yaml:"asset" fill:"placeholders" about:"The name of a file of the release"`
	Tag        string `yaml:"tag" fill:"placeholders" about:"The release's tag. The default is {version}, with or without a v"`
}

var repositoryForm = regexp.MustCompile(`^[\w-]+/[\w.-]+$`)

func (k githubKind) traits(s sourceSpec) traits {
	t := urlKind{Address: k.Asset}.traits(s)
	t.address = ""
	switch {
	case !repositoryForm.MatchString(k.Repository):
		t.mistake = s.at.Key("github").Errorf("write the repository as OWNER/NAME, without an address")
	case k.Asset == "":
		t.mistake = s.at.Errorf("say with `asset:` which file of the release to take, as in tool_{version}_{goarch}.tar.gz")
	}
	if k.Tag == "" || strings.Contains(k.Tag, "{version}") {
		t.listsVersions = true
		t.newest = func(ctx context.Context, env source.Env, bound boundSource) (string, error) {
			return newestRelease(ctx, env, s, bound.site)
		}
	}
	return t
}

// tags returns those that the release of a version may have.
func (k githubKind) tags(v Version) []string {
	if k.Tag != "" {
		return []string{k.Tag}
	}
	return []string{"v" + string(v), string(v)}
}

// newestRelease returns the highest final version that fits the site's, among the releases that have the asset of s.
// A release is often published before its files have been uploaded.
func newestRelease(ctx context.Context, env source.Env, s sourceSpec, in site) (string, error) {
	k := s.Kinds.GitHub
	releases, err := github.Releases(ctx, env, k.Repository)
	if err != nil {
		return "", err
	}
	before, after, _ := strings.Cut(k.Tag, "{version}")
	var newest Version
	for _, r := range releases {
		var v Version
		if v.UnmarshalText([]byte(strings.TrimSuffix(strings.TrimPrefix(r.Tag, before), after))) != nil {
			continue
		}
		filled := s.expand(v, in.arch).Kinds.GitHub
		final := !r.PreRelease && !feed.PreRelease(string(v)) && v[0] <= '9'
		hasAsset := slices.ContainsFunc(r.Assets, func(a github.Asset) bool { return a.Name == filled.Asset })
		fits := final && hasAsset && in.version.covers(v) && slices.Contains(filled.tags(v), r.Tag)
		if fits && (newest == "" || older(string(newest), string(v))) {
			newest = v
		}
	}
	if newest == "" {
		return "", fault.Input.Errorf("none of the %d releases of %s is final, fits the layer's version and has the asset %s for %s; "+
			"check `version:`, `asset:` and `tag:`", len(releases), k.Repository, k.Asset, in.arch)
	}
	return string(newest), nil
}

func (k githubKind) input(s sourceSpec, in site) input {
	return githubInput{keys: k, spec: s, version: in.version}
}

type githubInput struct {
	keys    githubKind
	spec    sourceSpec
	version Version
}

func (githubInput) local() bool            { return false }
func (githubInput) fits(pin lock.Pin) bool { return pin.File != nil && pin.File.URL != "" }

func (in githubInput) request() string {
	tag := cmp.Or(in.keys.Tag, string(in.version))
	return "github " + in.keys.Repository + " " + tag + " " + in.keys.Asset + in.spec.Verify.inRequest()
}

func (in githubInput) download(address string) downloadInput {
	return downloadInput{address: address, read: urlKind{Address: in.keys.Asset}.reader(in.spec), spec: in.spec}
}

// resolve pins the asset's address too, so that a build never asks GitHub's API.
func (in githubInput) resolve(ctx context.Context, env source.Env) (lock.Pin, error) {
	release, err := github.Tagged(ctx, env, in.keys.Repository, in.keys.tags(in.version))
	if err != nil {
		return lock.Pin{}, err
	}
	var names []string
	for _, asset := range release.Assets {
		if asset.Name != in.keys.Asset {
			names = append(names, asset.Name)
			continue
		}
		download := in.download(asset.URL)
		if in.spec.Verify == (verifyKeys{}) {
			download.spec.Verify.SHA256 = asset.SHA256
		}
		sum, err := download.expectedDigest(ctx, env)
		return lock.Pin{File: &lock.Blob{SHA256: sum, URL: asset.URL}}, err
	}
	return lock.Pin{}, fault.Input.Errorf("the release %s has no asset %s; %s",
		release.Tag, in.keys.Asset, suggest.Hint(in.keys.Asset, names))
}

func (in githubInput) files(ctx context.Context, env source.Env, pin lock.Pin) (*tree.Tree, error) {
	return in.download(pin.File.URL).files(ctx, env, pin)
}
