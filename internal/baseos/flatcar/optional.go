package flatcar

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/imgctl/imgctl/internal/artifact/lock"
	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/check/osprofile"
	"github.com/imgctl/imgctl/internal/source"
	"github.com/imgctl/imgctl/internal/source/web"
)

// OptionalFile returns the listing of an extension that a node can turn on, such as zfs.
func OptionalFile(name string) string { return osprofile.OptionalPrefix + name + listingSuffix }

// PinOptional adds the listings of some optional extensions to a pin.
func PinOptional(ctx context.Context, env source.Env, pin lock.OS, names []string) error {
	if len(names) == 0 {
		return nil
	}
	key, err := signingKey(ctx, env)
	if err != nil {
		return err
	}
	for _, a := range slices.Sorted(maps.Keys(pin.Files)) {
		for _, name := range names {
			sum, _, err := signedFile(ctx, env, key, pinned(pin, a, OptionalFile(name)))
			if errors.Is(err, web.ErrNotFound) {
				return fault.Input.Errorf("Flatcar %s has no extension %s for %s, and a node that asks for it would not boot; "+
					"correct `flatcarExtensions:`, or choose a newer version in `os:`", pin.Version, name, a)
			}
			if err != nil {
				return err
			}
			pin.Files[a][OptionalFile(name)] = sum
		}
	}
	return nil
}
