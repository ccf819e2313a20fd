package flatcar

import (
	"context"
	"path/filepath"

	"github.com/imgctl/imgctl/internal/artifact/lock"
	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/base/cache"
	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/source"
)

// The files with which Flatcar runs from memory.
const (
	PXEKernel = DiskPrefix + "pxe.vmlinuz"
	PXEInitrd = DiskPrefix + "pxe_image.cpio.gz"
)

// Disk returns the path of one of a pinned version's disk images in the cache. unpack makes a raw disk of the download.
func Disk(ctx context.Context, env source.Env, pin lock.OS, a arch.Arch, file string, unpack func(from, to string) error) (string, error) {
	const name = "disk.raw"
	if pin.Files[a][file+".sig"].IsZero() {
		return "", fault.Input.Errorf("Flatcar %s had no %s for %s when it was locked; choose another platform, "+
			"or run `imgctl lock --update os` and `imgctl build`", pin.Version, file, a)
	}
	signature, err := read(ctx, env, pin, a, file+".sig")
	if err != nil {
		return "", err
	}
	entry, err := env.Cache.Dir(ctx, "flatcar-disks", digest.OfStrings(pin.Key, signature), func(dir string) error {
		if err := env.Online(file + " of Flatcar " + pin.Version); err != nil {
			return err
		}
		key, err := signingKey(ctx, env)
		if err != nil {
			return err
		}
		if fingerprintOf(key) != pin.Key {
			return fault.Input.Errorf("Flatcar was locked with the key %s, but the key is now %s; set IMGCTL_FLATCAR_KEY as it was, "+
				"or run `imgctl lock --update os`", pin.Key, fingerprintOf(key))
		}
		return verified(ctx, env, key, pinned(pin, a, file), signature, func(blob cache.Blob) error {
			defer env.Log.Longf("unpacking %s", file)()
			return unpack(blob.Path, filepath.Join(dir, name))
		})
	})
	return filepath.Join(entry, name), err
}
