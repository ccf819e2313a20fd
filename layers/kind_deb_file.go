package layers

import (
	"context"
	"fmt"
	"strings"

	"github.com/imgctl/imgctl/internal/artifact/lock"
	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/format/component"
	"github.com/imgctl/imgctl/internal/format/tree"
	"github.com/imgctl/imgctl/internal/source"
	"github.com/imgctl/imgctl/internal/source/archive"
	"github.com/imgctl/imgctl/internal/source/deb"
)

// namesDebFile reports whether an item of `deb:` is a package's file, by path or address, and not a package of Debian's.
func namesDebFile(name string) bool {
	return strings.Contains(name, "/") || strings.HasSuffix(name, ".deb")
}

// debFileInput is a package that is in no archive of Debian's. With commands, the libraries that it needs are Debian's.
type debFileInput struct {
	debian debInput
	// file pins the package's file, and fetches it.
	file fileInput
}

func (debFileInput) local() bool { return false }

func (in debFileInput) fits(pin lock.Pin) bool { return pin.File != nil && pin.Debian != nil }

// request has the digest of a file on the disk, so that a changed file is pinned anew, and an unchanged one needs no mirror.
func (in debFileInput) request() string {
	debian := in.debian
	debian.keys.Names = []string{"from " + in.file.request()}
	if onDisk, ok := in.file.(archiveInput); ok {
		sum, _, _ := digest.OfFile(onDisk.path) // resolve reports a file that cannot be read.
		debian.keys.Names[0] += fmt.Sprintf(" at %.16s", sum)
	}
	return debian.request()
}

// open returns the input as if Debian had the package, and what the package depends on.
func (in debFileInput) open(ctx context.Context, env source.Env, pin lock.Pin) (_ debInput, needs []string, _ error) {
	file := in.file.file(ctx, env, pin)
	if _, cached := env.Cache.Blob(file.SHA256); !cached {
		if err := copyToCache(env, file); err != nil {
			return debInput{}, nil, err
		}
	}
	own, needs, err := deb.Own(ctx, env, in.debian.arch, file.Name, file.SHA256)
	opened := in.debian
	opened.keys.Names = []string{own.Name}
	opened.own = []lock.Package{own}
	return opened, needs, err
}

func copyToCache(env source.Env, file archive.File) error {
	name, err := file.Fetch()
	if err != nil {
		return err
	}
	_, err = env.Cache.PutFile(name, file.SHA256)
	return err
}

func (in debFileInput) resolve(ctx context.Context, env source.Env) (lock.Pin, error) {
	pin, err := in.file.resolve(ctx, env)
	if err != nil {
		return pin, err
	}
	opened, needs, err := in.open(ctx, env, pin)
	pin.Debian = &lock.Debian{Suite: deb.Suite, Complete: true}
	if err == nil && len(opened.keys.Commands) > 0 {
		pin.Debian, err = opened.pinNeeded(ctx, env, needs)
	}
	return pin, err
}

func (in debFileInput) files(ctx context.Context, env source.Env, pin lock.Pin) (*tree.Tree, error) {
	opened, _, err := in.open(ctx, env, pin)
	if err != nil {
		return nil, err
	}
	return opened.files(ctx, env, pin)
}

func (in debFileInput) builtFrom(ctx context.Context, env source.Env, pin lock.Pin) (map[string]component.Component, error) {
	return in.debian.builtFrom(ctx, env, pin)
}
