package ignition

import (
	"errors"
	"slices"
	"strings"

	"github.com/coreos/ignition/v2/config/v3_4/types"

	"github.com/imgctl/imgctl/internal/base/hostpath"
	"github.com/imgctl/imgctl/internal/check"
	"github.com/imgctl/imgctl/internal/format/tree"
)

// BeyondSettings names what differs between two configs of a node, and no layer of settings can bring to it.
func BeyondSettings(from, to Config) ([]string, error) {
	return differing(from, to, Config.beyondSettings)
}

// BeyondUpdates is BeyondSettings for a node with settings. For any other it names all that differs besides the layers.
func BeyondUpdates(from, to Config, hasSettings bool) ([]string, error) {
	if hasSettings {
		return BeyondSettings(from, to)
	}
	return differing(from, to, Config.besidesLayers)
}

// differing names what differs between a part of two configs.
func differing(from, to Config, part func(Config) (types.Config, error)) ([]string, error) {
	before, fromErr := part(from)
	after, toErr := part(to)
	names := slices.Concat(Baking{whole: before, plain: after}.Left(), Baking{whole: after, plain: before}.Left())
	return slices.Compact(slices.Sorted(slices.Values(names))), errors.Join(fromErr, toErr)
}

func (c Config) besidesLayers() (types.Config, error) {
	baking, err := c.Bake(nil)
	rest := baking.whole
	rest.Storage.Files = filter(rest.Storage.Files, func(f types.File) bool {
		return !tree.Within(f.Path, hostpath.ExtensionImages) && !strings.HasPrefix(f.Path, "/etc/sysupdate.")
	})
	rest.Storage.Links = filter(rest.Storage.Links, func(l types.Link) bool {
		return !tree.Within(check.Value(l.Target), hostpath.ExtensionImages)
	})
	return rest, err
}

func (c Config) beyondSettings() (types.Config, error) {
	baking, err := c.Bake(nil)
	rest := without(baking.whole, baking.plain)
	isLayer := func(f types.File) bool { return tree.Within(f.Path, hostpath.ExtensionImages) }
	isChosen := func(f types.File) bool {
		return f.Path == hostpath.UpdateKeyring || f.Path == hostpath.OptionalExtensions
	}
	isMask := func(l types.Link) bool { return isProvisionedOnce(l.Path) && check.Value(l.Target) == "/dev/null" }
	rest.Storage.Files = append(slices.DeleteFunc(rest.Storage.Files, isLayer), filter(baking.plain.Storage.Files, isChosen)...)
	rest.Storage.Links = append(rest.Storage.Links, filter(baking.plain.Storage.Links, isMask)...)
	return rest, err
}
