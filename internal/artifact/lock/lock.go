// Package lock is the format of imgctl.lock, which pins every input of a build.
package lock

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/base/yamlfile"
)

// Name is the name of the lock's file, beside imgctl.yaml.
const Name = "imgctl.lock"

const (
	format = 1
	banner = "# Written by `imgctl lock`. Commit this file; `imgctl lock --update` moves it forward.\n"
)

// File is a whole lock.
type File struct {
	Format int              `yaml:"format"`
	OS     *OS              `yaml:"os,omitempty"`
	Layers map[string]Layer `yaml:"layers"`
}

// OS pins a Flatcar version. release.json has the pin too, for the tests to boot what the build was checked against.
type OS struct {
	Request string `yaml:"request" json:"request"`
	Version string `yaml:"version" json:"version"`
	// Key is the fingerprint of the key whose signatures were checked.
	Key string `yaml:"key" json:"key"`
	// Files are by their names on Flatcar's release server.
	Files map[arch.Arch]map[string]digest.SHA256 `yaml:"files" json:"files"`
}

// Layer pins one layer of the project.
type Layer struct {
	Version string `yaml:"version"`
	// Revision counts, from 1, the different layers that were built under Version.
	Revision int    `yaml:"revision"`
	Origin   string `yaml:"origin,omitempty"`
	// Inputs has a pin for each source that is not a directory of the project.
	Inputs map[arch.Arch][]Pin `yaml:"inputs"`
}

// Pin is the answer to one request. One of its pointers is set, or File and Debian for a .deb file.
type Pin struct {
	// Request is the source as it was asked for. A source that asks for something else needs a new pin.
	Request string  `yaml:"request"`
	File    *Blob   `yaml:"file,omitempty"`
	Image   *Image  `yaml:"image,omitempty"`
	Module  *Module `yaml:"module,omitempty"`
	Conda   *Conda  `yaml:"conda,omitempty"`
	Debian  *Debian `yaml:"debian,omitempty"`
}

// Blob pins a download or an archive.
type Blob struct {
	SHA256 digest.SHA256 `yaml:"sha256"`
	// URL is set if the request does not tell it.
	URL string `yaml:"url,omitempty"`
}

// Image pins a container image by the manifest for one architecture.
type Image struct {
	// Name is what a node knows a preloaded container image by.
	Name     string        `yaml:"name,omitempty"`
	Manifest digest.SHA256 `yaml:"manifest"`
}

// Module pins a Go module, and through its go.mod all that it imports.
type Module struct {
	Path    string `yaml:"path"`
	Version string `yaml:"version"`
	Sum     string `yaml:"sum"`
	// Go is the toolchain, since another toolchain gives other bytes.
	Go string `yaml:"go"`
}

// Conda pins a package of conda-forge.
type Conda struct {
	Name    string        `yaml:"name"`
	Version string        `yaml:"version"`
	Build   string        `yaml:"build"`
	License string        `yaml:"license,omitempty"`
	SHA256  digest.SHA256 `yaml:"sha256"`
}

// Debian pins a set of packages from one index.
type Debian struct {
	Suite    string    `yaml:"suite"`
	Date     string    `yaml:"date"`
	Packages []Package `yaml:"packages"`
	// Complete is set if a tool comes with all that belongs to it. An older pin lacks that, and so keeps giving the same files.
	Complete bool `yaml:"complete,omitempty"`
}

// Package pins a Debian package. Its path is within any mirror.
type Package struct {
	Name    string        `yaml:"name"`
	Version string        `yaml:"version"`
	Path    string        `yaml:"path"`
	Size    int64         `yaml:"size"`
	SHA256  digest.SHA256 `yaml:"sha256"`
}

// Read returns the lock of the project in dir. Without a lock, it returns an empty lock and false.
func Read(dir string) (lock File, found bool, err error) {
	_, data, err := yamlfile.Read(dir, Name)
	if errors.Is(err, fs.ErrNotExist) {
		return File{}, false, nil
	}
	if err != nil {
		return File{}, false, fault.Input.Errorf("%w; make it a readable file", err)
	}
	switch _, err := yamlfile.Decode(Name, data, format, &lock); {
	case errors.Is(err, yamlfile.ErrConflict):
		return File{}, true, fmt.Errorf("%w\n`git checkout --ours %s` takes one side whole; "+
			"`imgctl lock` then keeps its pins, and adds only what the project lacks", err, Name)
	case err != nil:
		return File{}, true, fmt.Errorf("%w\nrestore %s from version control, which keeps its pins", err, Name)
	}
	return lock, true, nil
}

// Write replaces the lock of the project in dir, all at once.
func (f File) Write(dir string) error {
	f.Format = format
	data, err := yamlfile.Encode(f)
	if err != nil {
		return err
	}
	return renameio.WriteFile(filepath.Join(dir, Name), append([]byte(banner), data...), 0o644, renameio.WithTempDir(dir))
}

// Versions returns the versions of the module or the packages that are pinned, by their names.
func (p Pin) Versions() map[string]string {
	versions := map[string]string{}
	switch {
	case p.Module != nil:
		versions[p.Module.Path] = p.Module.Version
	case p.Conda != nil:
		versions[p.Conda.Name] = p.Conda.Version
	case p.Debian != nil:
		for _, pkg := range p.Debian.Packages {
			versions[pkg.Name] = pkg.Version
		}
	}
	return versions
}

// FullVersion returns the version with the revision, from the second revision on. systemd sorts 1.2.3-r2 between 1.2.3 and 1.2.4.
func (l Layer) FullVersion() string {
	if l.Revision > 1 {
		return fmt.Sprintf("%s-r%d", l.Version, l.Revision)
	}
	return l.Version
}

func (l Layer) String() string {
	text := fmt.Sprintf("version %s, revision %d", l.Version, l.Revision)
	if l.Origin != "" {
		text += ", from " + l.Origin
	}
	return text
}
