package ignition

import (
	"encoding/json"
	"reflect"
	"slices"

	"github.com/coreos/ignition/v2/config/v3_4"
	"github.com/coreos/ignition/v2/config/v3_4/types"
	"github.com/vincent-petithory/dataurl"

	"github.com/imgctl/imgctl/internal/base/digest"
)

// Pointer returns a small config with the effect of c. The pointer fetches hosted, a part of c, from an address and by
// its hash. All else, and so any secret, stays in the pointer.
func (c Config) Pointer(hosted Config, address string) (Config, error) {
	whole, _, err := v3_4.ParseCompatibleVersion(c.Ignition)
	if err != nil {
		return Config{}, err
	}
	part, _, err := v3_4.ParseCompatibleVersion(hosted.Ignition)
	if err != nil {
		return Config{}, err
	}
	pointer := without(whole, part)
	hash := "sha256-" + digest.Of(hosted.Ignition).String()
	fetch := types.Resource{Source: &address, Verification: types.Verification{Hash: &hash}}
	pointer.Ignition.Config.Merge = slices.Insert(pointer.Ignition.Config.Merge, 0, fetch)
	// A merged config overrides the one that names it, so a proxy with a login has to come again after the hosted one.
	if !reflect.DeepEqual(whole.Ignition.Proxy, part.Ignition.Proxy) {
		again, err := json.Marshal(types.Config{Ignition: types.Ignition{Version: whole.Ignition.Version, Proxy: whole.Ignition.Proxy}})
		if err != nil {
			return Config{}, err
		}
		inline := types.Resource{Source: new("data:," + dataurl.Escape(again))}
		pointer.Ignition.Config.Merge = slices.Insert(pointer.Ignition.Config.Merge, 1, inline)
	}
	return transcribe([]byte("# This fetches the node's published config.\n"), pointer)
}

// without returns whole less the entries that part has too. Authorities, proxies and time-outs stay, as fetching needs them.
func without(whole, part types.Config) types.Config {
	storage, have := &whole.Storage, part.Storage
	// What is added at launch cannot change a file or a link of the node's own config.
	storage.Files = filter(storage.Files, func(f types.File) bool {
		return !slices.ContainsFunc(have.Files, func(other types.File) bool { return other.Path == f.Path })
	})
	storage.Links = filter(storage.Links, func(l types.Link) bool {
		return !slices.ContainsFunc(have.Links, func(other types.Link) bool { return other.Path == l.Path })
	})
	storage.Directories = unlike(storage.Directories, have.Directories)
	storage.Disks = unlike(storage.Disks, have.Disks)
	storage.Raid = unlike(storage.Raid, have.Raid)
	storage.Luks = unlike(storage.Luks, have.Luks)
	storage.Filesystems = unlike(storage.Filesystems, have.Filesystems)
	whole.Systemd.Units = unlike(whole.Systemd.Units, part.Systemd.Units)
	whole.Passwd.Users = unlike(whole.Passwd.Users, part.Passwd.Users)
	whole.Passwd.Groups = unlike(whole.Passwd.Groups, part.Passwd.Groups)
	arguments := &whole.KernelArguments
	arguments.ShouldExist = unlike(arguments.ShouldExist, part.KernelArguments.ShouldExist)
	arguments.ShouldNotExist = unlike(arguments.ShouldNotExist, part.KernelArguments.ShouldNotExist)
	whole.Ignition.Config.Merge = unlike(whole.Ignition.Config.Merge, part.Ignition.Config.Merge)
	return whole
}
