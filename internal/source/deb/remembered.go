package deb

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/imgctl/imgctl/internal/arch"
	"github.com/imgctl/imgctl/internal/digest"
	"github.com/imgctl/imgctl/internal/lock"
	"github.com/imgctl/imgctl/internal/source"
)

const pinsKind = "debian-pins"

// Remembered is Resolve for test fixtures, which no lock pins. The answer stays in the cache, together with the
// packages, so that later runs need no mirror. If keep is not nil, it picks the packages that are wanted.
func Remembered(ctx context.Context, env source.Env, a arch.Arch, names []string, keep func(lock.Package) bool) ([]lock.Package, error) {
	key := digest.OfStrings(append([]string{Suite, string(a)}, names...)...)
	dir, err := env.Cache.Dir(ctx, pinsKind, key, func(dir string) error {
		set, err := Resolve(ctx, env, a, names)
		if err != nil {
			return err
		}
		if keep != nil {
			set.Packages = slices.DeleteFunc(set.Packages, func(p lock.Package) bool { return !keep(p) })
		}
		if _, err := Trees(ctx, env, a, set.Packages); err != nil {
			return err
		}
		data, err := json.Marshal(set.Packages)
		return errors.Join(err, os.WriteFile(filepath.Join(dir, "pins.json"), data, 0o644))
	})
	if err != nil {
		return nil, err
	}
	var packages []lock.Package
	data, err := os.ReadFile(filepath.Join(dir, "pins.json"))
	if err = errors.Join(err, json.Unmarshal(data, &packages)); err != nil {
		return nil, errors.Join(fmt.Errorf("the cache was damaged (%w); run the command again", err), env.Cache.Evict(pinsKind, key))
	}
	return packages, nil
}
