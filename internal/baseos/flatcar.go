package baseos

import (
	"context"
	"os"
	"strings"

	"github.com/imgctl/imgctl/internal/artifact/lock"
	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/baseos/flatcar"
	"github.com/imgctl/imgctl/internal/check/osprofile"
	"github.com/imgctl/imgctl/internal/source"
)

const flatcarPrefix = "flatcar:"

// flatcarSystem is a channel or a version of Flatcar.
type flatcarSystem struct {
	name Name
	pin  *lock.OS
}

func (s flatcarSystem) Name() Name    { return s.name }
func (s flatcarSystem) Pin() *lock.OS { return s.pin }

func (flatcarSystem) Traits() Traits { return Traits{Versioned: true, DownloadsExtensions: true} }

func (s flatcarSystem) String() string {
	if s.pin != nil {
		return flatcarPrefix + s.pin.Version
	}
	return s.name.String()
}

func (s flatcarSystem) channelOrVersion() string {
	if rest, found := strings.CutPrefix(string(s.name), flatcarPrefix); found {
		return rest
	}
	return "stable"
}

func (s flatcarSystem) Resolve(ctx context.Context, env source.Env, arches []arch.Arch, diskFiles []string) (System, error) {
	pin, err := flatcar.Resolve(ctx, env, s.channelOrVersion(), arches, diskFiles)
	if err != nil {
		return nil, err
	}
	pin.Request = s.name.String()
	return flatcarSystem{s.name, &pin}, nil
}

func (s flatcarSystem) Profile(ctx context.Context, env source.Env, a arch.Arch) (osprofile.Profile, error) {
	if s.pin != nil {
		return flatcar.Profile(ctx, env, *s.pin, a)
	}
	lts := s.channelOrVersion() == "lts" || flatcar.ChannelOf(s.channelOrVersion()) == "lts"
	return osprofile.Builtin(a, lts)
}

func (s flatcarSystem) Disk(ctx context.Context, env source.Env, a arch.Arch, file DiskFile) (string, error) {
	if s.pin == nil {
		return "", fault.Input.Errorf("%s was not locked for this build; run `imgctl build` without --offline", s.name)
	}
	return flatcar.Disk(ctx, env, *s.pin, a, file.Name, file.Unpack)
}

func (s flatcarSystem) Netboot(ctx context.Context, env source.Env, a arch.Arch) (kernel, initrd string, err error) {
	// Both are kept as they are downloaded.
	if kernel, err = s.Disk(ctx, env, a, DiskFile{Name: flatcar.PXEKernel, Unpack: os.Rename}); err != nil {
		return "", "", err
	}
	initrd, err = s.Disk(ctx, env, a, DiskFile{Name: flatcar.PXEInitrd, Unpack: os.Rename})
	return kernel, initrd, err
}
