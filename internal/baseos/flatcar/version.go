package flatcar

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"

	"github.com/ProtonMail/go-crypto/openpgp"

	"github.com/imgctl/imgctl/internal/artifact/lock"
	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/check/osprofile"
	"github.com/imgctl/imgctl/internal/format/tree"
	"github.com/imgctl/imgctl/internal/source"
	"github.com/imgctl/imgctl/internal/source/web"
)

// The files of a Flatcar version.
const (
	contentsFile = "flatcar_production_image_contents.txt"
	packagesFile = "flatcar_production_image_packages.txt"
	// DiskPrefix starts the name of each platform's disk image.
	DiskPrefix = "flatcar_production_"
	// extensionsDir holds the OS's own extensions, whose files are not in contentsFile.
	extensionsDir = "/usr/share/flatcar/sysext"
)

func extensionFile(name string) string { return "rootfs-included-sysexts/" + name + listingSuffix }

// A platform's disk image brings an extension, such as oem-ami, whose listing is beside the disk image on the server.
const (
	platformPrefix = "oem-"
	listingSuffix  = "_contents.txt"
)

// platformFile returns the listing of the extension in a disk image, or "" for the plain disk image, which has none.
// The extension is named after the first word of the disk image's own name.
func platformFile(disk string) string {
	platform := strings.TrimPrefix(disk, DiskPrefix)
	if end := strings.IndexAny(platform, "_."); end >= 0 {
		platform = platform[:end]
	}
	if platform == "image" {
		return ""
	}
	return platformPrefix + platform + listingSuffix
}

var (
	versionForm  = regexp.MustCompile(`^[0-9]+\.([0-3])\.[0-9]+$`)
	versionLine  = regexp.MustCompile(`(?m)^FLATCAR_VERSION="?([0-9]+\.[0-3]\.[0-9]+)"?\r?$`)
	glibcPackage = regexp.MustCompile(`(?m)^sys-libs/glibc-([0-9]+\.[0-9]+)`)
)

// ChannelOf returns the channel of a version, or "" for text that is no version.
func ChannelOf(version string) string {
	if match := versionForm.FindStringSubmatch(version); match != nil {
		return Channels[match[1][0]-'0']
	}
	return ""
}

// majorOf returns the first number of a version, or 0 for text that is no version.
func majorOf(version string) int {
	first, _, _ := strings.Cut(version, ".")
	major, _ := strconv.Atoi(first)
	return major
}

// Resolve pins a version, or the current one of a channel, with those of the named disk images that the server has.
func Resolve(ctx context.Context, env source.Env, channelOrVersion string, arches []arch.Arch, disks []string) (lock.OS, error) {
	key, err := signingKey(ctx, env)
	if err != nil {
		return lock.OS{}, err
	}
	pin := lock.OS{Version: channelOrVersion, Key: fingerprintOf(key), Files: map[arch.Arch]map[string]digest.SHA256{}}
	if ChannelOf(pin.Version) == "" {
		current := address(channelOrVersion, "current", arches[0], "version.txt")
		_, text, err := signedFile(ctx, env, key, current)
		if err != nil {
			return lock.OS{}, err
		}
		match := versionLine.FindStringSubmatch(text)
		if match == nil || ChannelOf(match[1]) != channelOrVersion {
			return lock.OS{}, fault.Download.Errorf("%s names no version of the channel %s; write one in `os:`, as in flatcar:4593.2.5",
				web.Redact(current), channelOrVersion)
		}
		pin.Version = match[1]
	}
	for _, a := range arches {
		if pin.Files[a], err = pinFiles(ctx, env, key, pin, a, disks); err != nil {
			return lock.OS{}, err
		}
	}
	return pin, nil
}

// pinned returns the address of a pinned version's file.
func pinned(pin lock.OS, a arch.Arch, file string) string {
	return address(ChannelOf(pin.Version), pin.Version, a, file)
}

// pinFiles returns the digests of a version's listings. A disk image is pinned by its signature, so that locking need not download it.
func pinFiles(
	ctx context.Context, env source.Env, key *openpgp.Entity, pin lock.OS, a arch.Arch, disks []string,
) (map[string]digest.SHA256, error) {
	files := map[string]digest.SHA256{}
	get := func(file string) (string, error) {
		sum, text, err := signedFile(ctx, env, key, pinned(pin, a, file))
		if err == nil {
			files[file] = sum
		}
		return text, err
	}
	listing, err := get(contentsFile)
	if err != nil {
		return nil, err
	}
	base, err := parse(contentsFile, listing)
	if err != nil {
		return nil, err
	}
	// A version may lack the listing of an extension, or the whole platform.
	for _, file := range extensionFiles(base, disks) {
		if _, err := get(file); err != nil && !errors.Is(err, web.ErrNotFound) {
			return nil, err
		}
	}
	if _, err := get(packagesFile); err != nil {
		return nil, err
	}
	for _, disk := range disks {
		switch signature, err := web.Text(ctx, env, pinned(pin, a, disk+".sig")); {
		case err == nil:
			files[disk+".sig"] = digest.Of([]byte(signature))
		case !errors.Is(err, web.ErrNotFound):
			return nil, err
		}
	}
	return files, nil
}

// extensionFiles returns the listings of the OS's built-in extensions, and of the extensions in some disk images.
func extensionFiles(base *tree.Tree, disks []string) (files []string) {
	for _, name := range extensions(base) {
		files = append(files, extensionFile(name))
	}
	for _, disk := range disks {
		if file := platformFile(disk); file != "" {
			files = append(files, file)
		}
	}
	return files
}

// extensions names the extensions that are built into the OS.
func extensions(base *tree.Tree) (names []string) {
	for file := range base.Get(extensionsDir).Children() {
		if name, ok := strings.CutSuffix(file, ".raw"); ok {
			names = append(names, name)
		}
	}
	return names
}

func parse(file, listing string) (*tree.Tree, error) {
	t, err := osprofile.ParseListing(listing)
	if err != nil {
		return nil, fault.Download.Errorf("Flatcar's %s is damaged: %w; choose another version in `os:`", file, err)
	}
	return t, nil
}

// read returns a file that was verified when it was pinned.
func read(ctx context.Context, env source.Env, pin lock.OS, a arch.Arch, file string) (string, error) {
	if pin.Files[a][file].IsZero() || ChannelOf(pin.Version) == "" {
		return "", fault.Input.Errorf("Flatcar's %s is not pinned for %s; run `imgctl lock --update os`", file, a)
	}
	blob, err := web.Blob(ctx, env, pinned(pin, a, file), pin.Files[a][file])
	if err != nil {
		return "", fmt.Errorf("Flatcar %s: %w", pin.Version, err)
	}
	data, err := os.ReadFile(blob.Path)
	return string(data), err
}

// Profile returns the files of a pinned version.
func Profile(ctx context.Context, env source.Env, pin lock.OS, a arch.Arch) (osprofile.Profile, error) {
	listed := func(file string) (*tree.Tree, error) {
		listing, err := read(ctx, env, pin, a, file)
		if err != nil {
			return nil, err
		}
		return parse(file, listing)
	}
	p := osprofile.Profile{
		Name:               "Flatcar " + pin.Version,
		Major:              majorOf(pin.Version),
		Extensions:         map[string]*tree.Tree{},
		PlatformExtensions: map[string]*tree.Tree{},
		OptionalExtensions: map[string]*tree.Tree{},
		ContainerdConfig:   osprofile.FlatcarContainerd,
	}
	var err error
	if p.Base, err = listed(contentsFile); err != nil {
		return p, err
	}
	for _, name := range extensions(p.Base) {
		if !pin.Files[a][extensionFile(name)].IsZero() {
			p.Extensions[name], err = listed(extensionFile(name))
		} else {
			env.Log.Warnf("%s has no listing of its extension %s, so only well-known files of that are checked", p.Name, name)
			var builtin osprofile.Profile
			builtin, err = osprofile.Builtin(a, false)
			p.Extensions[name] = cmp.Or(builtin.Extensions[name], tree.New())
		}
		if err != nil {
			return p, err
		}
	}
	// An older lock pins no platform's listing, and none is fetched for it.
	for file := range pin.Files[a] {
		name, isListing := strings.CutSuffix(file, listingSuffix)
		if optional, isOptional := strings.CutPrefix(name, osprofile.OptionalPrefix); isListing && isOptional {
			p.OptionalExtensions[optional], err = listed(file)
		} else if isListing && strings.HasPrefix(name, platformPrefix) {
			p.PlatformExtensions[name], err = listed(file)
		}
		if err != nil {
			return p, err
		}
	}
	packages, err := read(ctx, env, pin, a, packagesFile)
	if match := glibcPackage.FindStringSubmatch(packages); match != nil {
		p.Glibc = match[1]
	}
	return p, err
}
