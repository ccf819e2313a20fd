package reference

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/base/hostpath"
	"github.com/imgctl/imgctl/internal/check/osprofile"
	"github.com/imgctl/imgctl/internal/format/tree"
	"github.com/imgctl/imgctl/internal/source"
)

// The files of a cached profile.
const (
	baseListing       = "listing.txt"
	containerdListing = "containerd.txt"
	glibcVersion      = "glibc.txt"
)

// Profile lists the system's files. Listing needs neither the kernel's package nor a compiler.
func (s System) Profile(ctx context.Context, env source.Env, a arch.Arch, extra ...string) (osprofile.Profile, error) {
	const kind = "reference-profile"
	key, err := s.cacheKey(a, extra)
	if err != nil {
		return osprofile.Profile{}, err
	}
	entry, err := env.Cache.Dir(ctx, kind, key, func(dir string) error {
		env.Log.Stepf("listing the files of %s for %s", s.title, a)
		c, err := s.assemble(ctx, env, a, extra)
		if err != nil {
			return err
		}
		write := func(name, text string) error { return os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644) }
		return errors.Join(
			write(baseListing, osprofile.Listing(c.base)),
			write(containerdListing, osprofile.Listing(c.extensions[containerdImage])),
			write(glibcVersion, c.glibc),
		)
	})
	if err != nil {
		return osprofile.Profile{}, err
	}
	base, baseErr := readListing(filepath.Join(entry, baseListing))
	containerd, containerdErr := readListing(filepath.Join(entry, containerdListing))
	glibc, err := os.ReadFile(filepath.Join(entry, glibcVersion))
	if err := errors.Join(baseErr, containerdErr, err); err != nil {
		return osprofile.Profile{}, env.Cache.Damaged(kind, key, err)
	}
	config, err := files.ReadFile("files/containerd" + hostpath.ContainerdDefaults)
	return osprofile.Profile{
		Name:       s.title,
		StandsIn:   true,
		Major:      s.major,
		Glibc:      string(glibc),
		Base:       base,
		Extensions: map[string]*tree.Tree{containerdName: containerd},

		ContainerdConfig: string(config),
	}, err
}

func readListing(file string) (*tree.Tree, error) {
	listing, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	return osprofile.ParseListing(string(listing))
}
