// Package publishtest makes builds for tests of destinations, in far less time than `imgctl build` takes.
package publishtest

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/imgctl/imgctl/internal/artifact/feed"
	"github.com/imgctl/imgctl/internal/artifact/release"
	"github.com/imgctl/imgctl/internal/artifact/sign"
	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/base/progress"
	"github.com/imgctl/imgctl/internal/dist"
	"github.com/imgctl/imgctl/internal/publish"
	"github.com/imgctl/imgctl/internal/source"
)

// Owner publishes for an address.
type Owner struct {
	Key sign.Key
	URL string
}

// Editor returns an editor that prints nothing.
func (o Owner) Editor() publish.Editor {
	return publish.Editor{Env: source.Env{Log: progress.New(io.Discard)}, Key: o.Key, Trusted: o.Key.Verifier()}
}

// Publisher returns one for a release with a version of the layer "tool", and one version of "base" that all releases share.
func (o Owner) Publisher(tb testing.TB, version string, to feed.Channel) publish.Publisher {
	tb.Helper()
	build := dist.Build{Dir: tb.TempDir(), Release: release.Release{Format: release.Format, OS: "reference", URL: o.URL}}
	file := func(name string) release.File {
		path := filepath.Join(build.Dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(name), 0o644)); err != nil {
			tb.Fatal(err)
		}
		return release.File{Path: name, SHA256: digest.Of([]byte(name)), Size: int64(len(name))}
	}
	for _, l := range []release.Layer{{ID: "base", Version: "1.0.0"}, {ID: "tool", Version: version}} {
		stem := fmt.Sprintf("%s/%s-v%s-x86-64", feed.Dir(l.ID), l.ID, l.Version)
		l.Arch = arch.AMD64
		l.Image, l.Snippet, l.SBOM = file(stem+".raw"), file(stem+".bu"), file(stem+".spdx.json")
		build.Release.Layers = append(build.Release.Layers, l)
	}
	editor := o.Editor()
	bundle, err := publish.NewBundle(editor.Env.Log, build, nil, o.Key)
	if err != nil {
		tb.Fatal(err)
	}
	return publish.Publisher{Editor: editor, Bundle: bundle, Channel: to, New: true}
}
