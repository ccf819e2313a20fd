// Package publish puts signed releases where nodes and people fetch them, and checks what is there.
//
// A Destination is a place of some kind that holds releases. A Publisher brings a Bundle to a destination, and a Verifier
// checks a release of a destination's Catalog. A new kind is one file with its implementation, and a row in kinds.
package publish

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/imgctl/imgctl/internal/artifact/ledger"
	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/publish/store"
	"github.com/imgctl/imgctl/internal/source"
)

// Destination is a place that holds releases.
type Destination interface {
	// String names the place. The name of a directory is its absolute path.
	String() string
	// CheckWritable returns an error if the build in distDir can never be published here. It asks no server.
	CheckWritable(distDir string) error
	// Publish adds the publisher's bundle to what is here. It writes nothing unless all that is here is in order.
	Publish(ctx context.Context, p Publisher) (Published, error)
	// Rollout returns what changes the channels here, or an error for a place that has none.
	Rollout(e Editor) (Rollout, error)
	// Catalog reads the list of releases.
	Catalog(ctx context.Context) (Catalog, error)
}

// Catalog is what a destination says that it holds. No signature has been checked.
type Catalog interface {
	// Releases returns the digests of the releases: the stable ones, those of other channels, and the withdrawn, each newest first.
	Releases() []digest.SHA256
	// Ledger describes the releases. A place without channels has all of them in the stable one.
	Ledger(ctx context.Context) (ledger.Ledger, error)
	// Contents returns the files of one of the Releases.
	Contents(ctx context.Context, release digest.SHA256) (Contents, error)
}

// Contents is what a destination has of one release.
type Contents struct {
	// Files has the release's files and its evidence, under their published names.
	Files store.Source
	// Runs has the digest of each test run's manifest.
	Runs []digest.SHA256
	// HasFeeds is set if Files also has the feeds that nodes update from, and InFeeds if those offer the release.
	HasFeeds, InFeeds bool
}

// kind is one kind of destination.
type kind struct {
	// prefix starts an address of this kind, in any case. A path has no prefix.
	prefix string
	// form describes the address in messages. It is empty for a kind that cannot be published to.
	form string
	open func(address) (Destination, error)
}

var kinds = []kind{
	{prefix: "", form: "a directory", open: openDirectory},
	{prefix: "s3://", form: "s3://BUCKET/PREFIX", open: openSite(store.OpenS3)},
	{prefix: "oci://", form: "oci://REGISTRY/PATH", open: openRepository},
	{prefix: "http://", open: openWebsite},
	{prefix: "https://", open: openWebsite},
}

// address is a destination as the user named it, with what it takes to reach it.
type address struct {
	// text is the whole name, and location is the part after the kind's prefix.
	text, location string
	// baseDir is where a relative path starts.
	baseDir string
	env     source.Env
}

const separator = "://"

// Open returns the destination that text names. A relative path starts in baseDir. Open reads nothing from the destination.
func Open(env source.Env, baseDir, text string) (Destination, error) {
	at := address{text: text, location: text, baseDir: baseDir, env: env}
	prefix := ""
	if scheme, location, isURL := strings.Cut(text, separator); isURL {
		prefix = strings.ToLower(scheme) + separator
		at.location = location
	}
	i := slices.IndexFunc(kinds, func(k kind) bool { return k.prefix == prefix })
	if i < 0 || text == "" {
		return nil, fault.Input.Errorf("%q is not %s; give one of those", text, writableForms())
	}
	return kinds[i].open(at)
}

// IsPlace reports whether text names a destination rather than a build or a file: an address, or a directory with releases.
func IsPlace(baseDir, text string) bool {
	if !filepath.IsAbs(text) && !strings.Contains(text, separator) {
		text = filepath.Join(baseDir, text)
	}
	_, err := os.Stat(filepath.Join(text, latestName))
	return err == nil || strings.Contains(text, separator)
}

// writableForms lists, for a sentence, the addresses that can be published to.
func writableForms() string {
	var forms []string
	for _, k := range kinds {
		if k.form != "" {
			forms = append(forms, k.form)
		}
	}
	last := len(forms) - 1
	return strings.Join(forms[:last], ", ") + " or " + forms[last]
}
