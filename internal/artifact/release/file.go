package release

import (
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/base/userfile"
)

// File is an artefact. Its path has slashes and is relative to dist/.
type File struct {
	Path   string        `json:"path"`
	SHA256 digest.SHA256 `json:"sha256"`
	Size   int64         `json:"size"`
}

// Read returns the bytes of a small artefact, after checking them.
func (f File) Read(dist string) ([]byte, error) {
	if userfile.Check(filepath.Join(dist, f.Path)) != nil {
		return nil, f.changed(dist)
	}
	data, err := os.ReadFile(filepath.Join(dist, f.Path))
	if err != nil || digest.Of(data) != f.SHA256 {
		return nil, f.changed(dist)
	}
	return data, nil
}

// Open opens an artefact, after checking it.
func (f File) Open(dist string) (*os.File, error) {
	if err := f.Check(dist); err != nil {
		return nil, err
	}
	return os.Open(filepath.Join(dist, f.Path))
}

// changed is the error for an artefact that is not as the release lists it.
func (f File) changed(dist string) error {
	command := "build"
	if strings.HasPrefix(f.Path, DiskImageDir) || strings.HasPrefix(f.Path, NetbootDir) && path.Ext(f.Path) != ".ipxe" {
		command = "image"
	}
	return fault.Input.Errorf("%s is missing or no longer matches %s; run `imgctl %s` again", filepath.Join(dist, f.Path), Name, command)
}

// Check returns an error unless the artefact in dist has its digest.
func (f File) Check(dist string) error {
	if !f.SHA256.Matches(filepath.Join(dist, f.Path)) {
		return f.changed(dist)
	}
	return nil
}
