package layers

import (
	"context"
	"path/filepath"
	"strings"

	"github.com/package-url/packageurl-go"

	"github.com/imgctl/imgctl/internal/artifact/lock"
	"github.com/imgctl/imgctl/internal/base/cache"
	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/format/component"
	"github.com/imgctl/imgctl/internal/format/tree"
	"github.com/imgctl/imgctl/internal/source"
	"github.com/imgctl/imgctl/internal/source/archive"
)

// archiveKind is a tar or zip file, on the disk or at an address.
type archiveKind struct {
	Place string `yaml:"archive" fill:"placeholders" about:"A tar or zip file, by path or address"`
}

func isAddress(place string) bool { return strings.Contains(place, "://") }

func (k archiveKind) traits(sourceSpec) traits {
	if isAddress(k.Place) {
		return downloadTraits(k.Place)
	}
	return traits{verifiedBy: []string{"sha256", "sha512"}}
}

func (k archiveKind) input(s sourceSpec, in site) input { return fileAt(k.Place, s, in, archive.Tree) }

// A fileReader makes a tree of one file.
type fileReader func(context.Context, source.Env, archive.File) (*tree.Tree, error)

// A fileInput is an input that is one file.
type fileInput interface {
	input
	file(ctx context.Context, env source.Env, pin lock.Pin) archive.File
}

// fileAt returns the input for a path or an address.
func fileAt(place string, s sourceSpec, in site, read fileReader) fileInput {
	if isAddress(place) {
		return downloadInput{address: place, read: read, spec: s}
	}
	return archiveInput{written: place, path: within(in.definition.dir, place), read: read, want: s.Verify}
}

// archiveInput is a file on the disk.
type archiveInput struct {
	// written is path as layer.yaml has it.
	written string
	path    string
	read    fileReader
	want    verifyKeys
}

func (in archiveInput) request() string     { return "archive " + in.written }
func (archiveInput) local() bool            { return true }
func (archiveInput) fits(pin lock.Pin) bool { return pin.File != nil }

func (in archiveInput) resolve(context.Context, source.Env) (lock.Pin, error) {
	sum, _, err := digest.OfFile(in.path)
	if err != nil {
		return lock.Pin{}, fault.Input.Errorf("%w; correct the path", err)
	}
	if want := in.want.SHA256; !want.IsZero() && want != sum {
		mismatch := cache.MismatchError{Got: sum, Want: want}
		return lock.Pin{}, fault.Input.Errorf("%s: %w; get the right file, or correct sha256", in.path, mismatch)
	}
	if err := in.want.SHA512.Check(in.path); err != nil {
		return lock.Pin{}, fault.Input.Errorf("%s: %w; get the right file, or correct sha512", in.path, err)
	}
	return lock.Pin{File: &lock.Blob{SHA256: sum}}, nil
}

func (in archiveInput) file(_ context.Context, _ source.Env, pin lock.Pin) archive.File {
	fetch := func() (string, error) {
		if !pin.File.SHA256.Matches(in.path) {
			return "", fault.Input.Errorf("%s changed during the build; run it again", in.path)
		}
		return in.path, nil
	}
	return archive.File{Name: in.written, SHA256: pin.File.SHA256, Fetch: fetch}
}

func (in archiveInput) files(ctx context.Context, env source.Env, pin lock.Pin) (*tree.Tree, error) {
	t, err := in.read(ctx, env, in.file(ctx, env, pin))
	if err != nil {
		return nil, err
	}
	c := component.New(packageurl.TypeGeneric, filepath.Base(in.path), "", "checksum", "sha256:"+pin.File.SHA256.String())
	c.SHA256 = pin.File.SHA256
	c.Local = true
	return markAs(t, c), nil
}
