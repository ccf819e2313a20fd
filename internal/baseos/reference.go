package baseos

import (
	"context"

	"github.com/imgctl/imgctl/internal/artifact/lock"
	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/baseos/reference"
	"github.com/imgctl/imgctl/internal/check/osprofile"
	"github.com/imgctl/imgctl/internal/source"
)

// referenceSystem is one of the reference systems. It is built on the host, so it has no versions, and one disk for all platforms.
type referenceSystem struct{ row reference.System }

func (s referenceSystem) Name() Name     { return Name(s.row.Name) }
func (s referenceSystem) String() string { return s.row.Name }
func (referenceSystem) Traits() Traits   { return Traits{} }
func (referenceSystem) Pin() *lock.OS    { return nil }

func (s referenceSystem) Resolve(context.Context, source.Env, []arch.Arch, []string) (System, error) {
	return s, nil
}

func (s referenceSystem) Profile(ctx context.Context, env source.Env, a arch.Arch) (osprofile.Profile, error) {
	return s.row.Profile(ctx, env, a)
}

func (s referenceSystem) Disk(ctx context.Context, env source.Env, a arch.Arch, _ DiskFile) (string, error) {
	return s.row.Disk(ctx, env, a)
}

func (s referenceSystem) Netboot(ctx context.Context, env source.Env, a arch.Arch) (kernel, initrd string, err error) {
	return s.row.Netboot(ctx, env, a)
}
