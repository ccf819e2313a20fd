package web

import (
	"context"
	"net/url"
	"path"
	"strings"

	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/source"
)

// Checksum returns the digest that the file at checksumAddress gives for the file at address: its SHA-256, or else its SHA-512.
// The checksum file holds either one digest, or lines as sha256sum prints them.
func Checksum(ctx context.Context, env source.Env, checksumAddress, address string) (short digest.SHA256, long digest.SHA512, _ error) {
	text, err := Text(ctx, env, checksumAddress)
	if err != nil {
		return short, long, err
	}
	name := FileName(address)
	lines := strings.Split(strings.TrimSpace(text), "\n")
	for _, line := range lines {
		hex, listed, _ := strings.Cut(strings.ReplaceAll(strings.TrimSpace(line), "\t", " "), " ")
		if len(lines) > 1 && path.Base(strings.TrimLeft(listed, " *")) != name {
			continue
		}
		if sum, err := digest.Parse(hex); err == nil {
			return sum, long, nil
		}
		if long.UnmarshalText([]byte(hex)) == nil {
			return short, long, nil
		}
	}
	return short, long, fault.Download.Errorf("%s has no SHA-256 for %s, and no SHA-512; correct checksum_url, or give sha256",
		Redact(checksumAddress), name)
}

// FileName is the last element of an address's path.
func FileName(address string) string {
	if u, err := url.Parse(address); err == nil {
		address = u.Path
	}
	return path.Base(address)
}
