package images

import (
	"context"

	"github.com/imgctl/imgctl/images/internal/reference"
	"github.com/imgctl/imgctl/internal/arch"
	"github.com/imgctl/imgctl/internal/fault"
	"github.com/imgctl/imgctl/internal/source"
)

// Disk is a base system's disk for QEMU, in the cache. It must not be written to.
type Disk struct {
	Path string
	// Format is QEMU's name for it.
	Format string
}

// Disk returns the system's disk, and builds it if the cache lacks it.
func (o OS) Disk(ctx context.Context, env source.Env, a arch.Arch) (Disk, error) {
	if o != Reference {
		return Disk{}, fault.Input.Errorf("imgctl cannot boot %s; test with --os reference", o)
	}
	path, err := reference.Disk(ctx, env, a)
	return Disk{path, "raw"}, err
}
