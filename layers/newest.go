package layers

import (
	"context"
	"strings"

	"github.com/imgctl/imgctl/internal/artifact/lock"
	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/source"
	"github.com/imgctl/imgctl/internal/source/web"
)

// versionSource returns the first source that can tell which upstream versions exist.
func (l Layer) versionSource(origin string, a arch.Arch) (sourceSpec, bool) {
	for _, s := range l.Definition.sources(origin, a) {
		if s.VersionURL != "" || s.traits().newest != nil {
			return s, true
		}
	}
	return sourceSpec{}, false
}

// followsNewest reports whether the layer leaves its version to a source that lists all versions.
func (l Layer) followsNewest(origin string, a arch.Arch) bool {
	s, resolvable := l.versionSource(origin, a)
	return l.version() == "" && resolvable && s.listsVersions()
}

// newestVersion completes the layer's version, if that is partial and a source can tell how.
func (l Layer) newestVersion(ctx context.Context, env source.Env, origin string, a arch.Arch) (Version, error) {
	want := l.version()
	s, resolvable := l.versionSource(origin, a)
	if !l.followsNewest(origin, a) && (!want.partial() || !resolvable) {
		return want, nil
	}
	ask := s.traits().newest
	if s.VersionURL != "" {
		ask = versionAtURL
	}
	answer, err := ask(ctx, env, s.bind(site{definition: l.Definition, layerID: l.Extension(), arch: a, version: want}))
	if err != nil {
		return "", s.at.Wrap(err)
	}
	var newest Version
	if err := newest.UnmarshalText([]byte(answer)); err != nil || !want.covers(newest) {
		const message = "the newest upstream version of %s is said to be %.60q, which is none of it; give a full version"
		return "", s.at.Wrap(fault.Download.Errorf(message, want, answer))
	}
	return newest, nil
}

func versionAtURL(ctx context.Context, env source.Env, s boundSource) (string, error) {
	text, err := web.Text(ctx, env, s.VersionURL)
	return strings.TrimSpace(text), err
}

// versionOfNewPin serves as traits.newest for a kind whose client takes a partial version for the newest that fits.
func versionOfNewPin(ctx context.Context, env source.Env, s boundSource) (string, error) {
	pin, err := s.resolve(ctx, env)
	if err != nil {
		return "", err
	}
	return s.traits().version(pin), nil
}

// derivedVersion returns the version of the first source whose pin has a version, or "".
func (l Layer) derivedVersion(locked lock.Layer, a arch.Arch) Version {
	for _, s := range l.pinnedSources(locked, a) {
		pin, found := findPin(locked.Inputs[a], s)
		if !found || !s.hasVersion() {
			continue
		}
		if version := s.traits().version(pin); version != "" {
			return upstreamVersion(version)
		}
	}
	return ""
}
