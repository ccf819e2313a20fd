package deb

import (
	"context"
	"slices"

	"github.com/imgctl/imgctl/internal/artifact/lock"
	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/base/cache"
	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/source"
)

const pinsKind = "debian-pins"

func pinsKey(env source.Env, a arch.Arch, names []string) digest.SHA256 {
	return digest.OfStrings(append([]string{SuiteOf(env), string(a)}, names...)...)
}

// Remembers reports whether Remembered has an answer in the cache.
func Remembers(env source.Env, a arch.Arch, names []string) bool {
	return env.Cache.Has(pinsKind, pinsKey(env, a, names))
}

// Remembered is Resolve for tools and test fixtures, which no lock pins. The answer stays in the cache, together with the
// packages, so that later runs need no mirror. If keep is not nil, it picks the packages that are wanted.
func Remembered(ctx context.Context, env source.Env, a arch.Arch, names []string, keep func(lock.Package) bool) ([]lock.Package, error) {
	return cache.Pins(ctx, env.Cache, pinsKind, pinsKey(env, a, names), func() ([]lock.Package, error) {
		set, err := Resolve(ctx, env, a, names)
		if err != nil {
			return nil, err
		}
		if keep != nil {
			set.Packages = slices.DeleteFunc(set.Packages, func(p lock.Package) bool { return !keep(p) })
		}
		_, err = Trees(ctx, env, a, set)
		return set.Packages, err
	})
}
