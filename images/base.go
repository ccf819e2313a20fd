// Package images bakes nodes into the disks of their OS, in the format of each platform.
package images

import (
	"context"
	"slices"

	"github.com/imgctl/imgctl/internal/baseos"
	"github.com/imgctl/imgctl/internal/baseos/flatcar"
	"github.com/imgctl/imgctl/internal/source"
)

// BaseFiles returns the names of the OS's own files that the platforms start from.
func BaseFiles() (names []string) {
	for _, p := range Platforms() {
		names = append(names, p.baseFile())
	}
	return slices.Compact(slices.Sorted(slices.Values(append(names, flatcar.PXEKernel, flatcar.PXEInitrd))))
}

// BaseDisk returns the path of the raw disk that a platform starts from, and fetches or builds it if the cache lacks it.
// Callers must not write to the disk.
func BaseDisk(ctx context.Context, env source.Env, target baseos.Target, p Platform) (string, error) {
	return target.OS.Disk(ctx, env, target.Arch, baseos.DiskFile{
		Name:   p.baseFile(),
		Unpack: func(from, to string) error { return unpack(ctx, env, p, from, to) },
	})
}
