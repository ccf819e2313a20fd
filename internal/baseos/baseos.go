// Package baseos has the systems that layers are merged into: Flatcar, and the reference systems that stand in for it.
// Other packages ask a System for a trait, and never for its name.
package baseos

import (
	"context"

	"github.com/imgctl/imgctl/internal/artifact/lock"
	"github.com/imgctl/imgctl/internal/artifact/release"
	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/baseos/reference"
	"github.com/imgctl/imgctl/internal/check/osprofile"
	"github.com/imgctl/imgctl/internal/source"
)

// A System is an OS to check against and to boot.
type System interface {
	// Name is the one that the user asked for.
	Name() Name
	// String names the system in test results. It has the version if the system is pinned.
	String() string
	Traits() Traits

	// Pin is the system's entry in the lock. It is nil for a system that is not pinned.
	Pin() *lock.OS
	// Resolve returns the system pinned as it is now, with those of the named disk files that it has.
	// A system that has no versions returns itself.
	Resolve(ctx context.Context, env source.Env, arches []arch.Arch, diskFiles []string) (System, error)

	// Profile lists the system's files. A versioned system that is not pinned has its well-known files only.
	Profile(ctx context.Context, env source.Env, a arch.Arch) (osprofile.Profile, error)
	// Disk returns the path of the raw disk that a platform starts from, and fetches or builds it if the cache lacks it.
	// Callers must not write to the disk.
	Disk(ctx context.Context, env source.Env, a arch.Arch, file DiskFile) (string, error)
	// Netboot is Disk for the kernel and the initrd with which the system runs from memory.
	Netboot(ctx context.Context, env source.Env, a arch.Arch) (kernel, initrd string, err error)
}

// Traits are the differences between systems that matter outside this package.
// Those that the checks need are in the system's osprofile.Profile.
type Traits struct {
	// Versioned systems come from a server in numbered versions, one of which the lock pins.
	Versioned bool
	// DownloadsExtensions is set if the system fetches the extensions in /etc/flatcar/enabled-sysext.conf when it boots.
	DownloadsExtensions bool
}

// DiskFile is the download that a platform's disk comes from.
type DiskFile struct {
	Name string
	// Unpack makes the raw disk to of the downloaded file from.
	Unpack func(from, to string) error
}

// Target is a system on one architecture.
type Target struct {
	Arch arch.Arch
	OS   System
}

// Profile lists the target's files.
func (t Target) Profile(ctx context.Context, env source.Env) (osprofile.Profile, error) {
	return t.OS.Profile(ctx, env, t.Arch)
}

// New returns the system that a name stands for. The pin may be nil.
func New(name Name, pin *lock.OS) System {
	for _, row := range reference.Systems {
		if string(name) == row.Name {
			return referenceSystem{row}
		}
	}
	return flatcarSystem{name, pin}
}

// Of returns the system that a release was built for.
func Of(r release.Release) (System, error) {
	var name Name
	if err := name.UnmarshalText([]byte(r.OS)); err != nil {
		return nil, fault.Input.Errorf("%s: %w", release.Name, err)
	}
	return New(name, r.Base), nil
}
