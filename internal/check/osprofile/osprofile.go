// Package osprofile says which files an OS has, so that a layer can be checked against it without booting it.
package osprofile

import (
	"maps"

	"github.com/imgctl/imgctl/internal/format/tree"
)

// ID is the one in Flatcar's os-release, which a layer image may name in place of _any.
const ID = "flatcar"

// The major versions of Flatcar that the built-in profiles and the accounts were read from.
const (
	StableMajor = 4757
	LTSMajor    = 4081
)

// Profile is an OS as a node sees it. Its files have no content.
type Profile struct {
	// Name is for messages.
	Name string
	// Partial is set for a built-in profile, which has only well-known files.
	Partial bool
	// StandsIn is set if the OS only takes Flatcar's place, so that a config may rightly name what Flatcar has.
	StandsIn bool
	// Major is the first number of the Flatcar version that the OS is or stands in for, or 0 if that is not known.
	Major int
	// Glibc is the version of the C library, such as "2.38", or "" if it is unknown.
	Glibc string
	Base  *tree.Tree
	// Extensions are the system extensions that the OS merges by itself, by name.
	Extensions map[string]*tree.Tree
	// More has further files of a Partial profile, or is nil. They count as present, but hiding one is only a warning.
	More *tree.Tree
	// PlatformExtensions are the extensions that come with one platform's disk image each, by names such as oem-ami.
	PlatformExtensions map[string]*tree.Tree
	// OptionalExtensions are those that a node can turn on, as far as they are pinned, by names such as zfs.
	OptionalExtensions map[string]*tree.Tree
	// ContainerdConfig has the settings that the OS's containerd comes with.
	ContainerdConfig string
}

// OptionalPrefix starts the name under which an optional extension is merged.
const OptionalPrefix = "flatcar-"

// FlatcarContainerd has the settings in which Flatcar's config of containerd differs from containerd's defaults. They are
// the same on 4081 with containerd 1.7, and on 4757 with containerd 2.
const FlatcarContainerd = `version = 2
oom_score = -999
[plugins."io.containerd.grpc.v1.cri"]
enable_selinux = true
containerd.runtimes.runc = { runtime_type = "io.containerd.runc.v2", options = { SystemdCgroup = true } }
`

// With returns the OS as it is on a node that turns some optional extensions on. Those without a listing are left out.
func (p Profile) With(optional []string) Profile {
	p.Extensions = maps.Clone(p.Extensions)
	for _, name := range optional {
		if files := p.OptionalExtensions[name]; files != nil {
			p.Extensions[OptionalPrefix+name] = files
		}
	}
	return p
}

// defaultConfext holds the defaults of /etc from Flatcar 4628 on. The same change moved the merge into the initrd.
const defaultConfext = "/usr/lib/confexts/00-flatcar-default.raw"

// NoexecEtc reports whether the OS runs no program from /etc, because systemd-confext mounts it with noexec.
func (p Profile) NoexecEtc() bool { return p.Base.Get(defaultConfext) != nil }

// MergesEarly reports whether the OS merges the extensions on its root file system in the initrd, before units are enabled.
func (p Profile) MergesEarly() bool { return p.Base.Get(defaultConfext) != nil }

// MayFailOnNestedMounts reports whether the OS may merge no extension while /opt has one mount inside another.
// That was reported of Flatcar 4593, and laid to systemd 257, which the versions from 4487 until before 4628 have.
func (p Profile) MayFailOnNestedMounts() bool {
	if p.Major == 0 {
		return p.Partial
	}
	return p.Major >= 4487 && p.Major < 4628
}

// Describe names the profile, and says if it is only the built-in one.
func (p Profile) Describe() string {
	if p.Partial {
		return "the small built-in profile of " + p.Name
	}
	return p.Name
}
