package layers

import (
	"context"
	"net/url"
	"regexp"

	"github.com/package-url/packageurl-go"

	"github.com/imgctl/imgctl/internal/artifact/lock"
	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/format/component"
	"github.com/imgctl/imgctl/internal/format/tree"
	"github.com/imgctl/imgctl/internal/source"
	"github.com/imgctl/imgctl/internal/source/archive"
	"github.com/imgctl/imgctl/internal/source/web"
)

// downloadTraits are those of any source whose input is a downloadInput.
func downloadTraits(address string) traits {
	return traits{address: address, verifiedBy: []string{"sha256", "sha512", "checksum_url"}}
}

// downloadInput is a file or an archive at an address.
type downloadInput struct {
	address string
	read    fileReader
	spec    sourceSpec
}

func (downloadInput) local() bool            { return false }
func (downloadInput) fits(pin lock.Pin) bool { return pin.File != nil }

func (in downloadInput) request() string {
	return "url " + web.Redact(in.address) + in.spec.Verify.inRequest()
}

// inRequest returns the end of a request that has these keys.
func (v verifyKeys) inRequest() string {
	switch {
	case !v.SHA256.IsZero():
		return " with sha256 " + v.SHA256.String()
	case v.SHA512 != "":
		return " with sha512 " + string(v.SHA512)
	case v.ChecksumURL != "":
		return " with checksum " + web.Redact(v.ChecksumURL)
	}
	return ""
}

func (in downloadInput) resolve(ctx context.Context, env source.Env) (lock.Pin, error) {
	sum, err := in.expectedDigest(ctx, env)
	return lock.Pin{File: &lock.Blob{SHA256: sum}}, err
}

func (in downloadInput) expectedDigest(ctx context.Context, env source.Env) (_ digest.SHA256, err error) {
	verify := in.spec.Verify
	if verify.SHA256.IsZero() && verify.SHA512 == "" && verify.ChecksumURL != "" {
		verify.SHA256, verify.SHA512, err = web.Checksum(ctx, env, verify.ChecksumURL, in.address)
	}
	if err != nil || !verify.SHA256.IsZero() {
		return verify.SHA256, err
	}
	blob, err := web.Blob(ctx, env, in.address, digest.SHA256{})
	if err != nil {
		return digest.SHA256{}, err
	}
	if verify.SHA512 == "" {
		env.Log.Warnf("%sthere is neither sha256 nor checksum_url, so the lock trusts what was served now", in.spec.at)
	}
	if err := verify.SHA512.Check(blob.Path); err != nil {
		return digest.SHA256{}, fault.Download.Errorf("%s: %w; find out why, or correct the digest", web.Redact(in.address), err)
	}
	return blob.SHA256, nil
}

func (in downloadInput) file(ctx context.Context, env source.Env, pin lock.Pin) archive.File {
	fetch := func() (string, error) {
		blob, err := web.Blob(ctx, env, in.address, pin.File.SHA256)
		return blob.Path, err
	}
	return archive.File{Name: web.FileName(in.address), SHA256: pin.File.SHA256, Fetch: fetch}
}

func (in downloadInput) files(ctx context.Context, env source.Env, pin lock.Pin) (*tree.Tree, error) {
	file := in.file(ctx, env, pin)
	t, err := in.read(ctx, env, file)
	if err != nil {
		return nil, err
	}
	return markAs(t, in.component(file)), nil
}

func (in downloadInput) component(file archive.File) component.Component {
	// The component is published, and an address can hold a password or a token.
	public, _ := url.Parse(in.address) // The address was validated.
	public.User, public.RawQuery = nil, ""
	var version string
	if match := versionInPath.FindStringSubmatch(public.Path); match != nil {
		version = match[1]
	}
	qualifiers := []string{"download_url", public.String(), "checksum", "sha256:" + file.SHA256.String()}
	c := component.New(packageurl.TypeGeneric, file.Name, version, qualifiers...)
	c.SHA256 = file.SHA256
	return c
}

var versionInPath = regexp.MustCompile(`[/_-]v?([0-9]+(?:\.[0-9]+)+(?:-(?:alpha|beta|rc)[.0-9]*[0-9])?)`)
