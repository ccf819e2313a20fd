package project

import (
	"cmp"
	_ "embed"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/imgctl/imgctl/images"
	"github.com/imgctl/imgctl/internal/fault"
	"github.com/imgctl/imgctl/internal/yamlfile"
)

//go:embed starter.yaml
var starter string

// Init writes a project for production into dir. It never replaces one.
func Init(dir string, overrides Overrides) error {
	from := overrides.From
	if len(from) == 0 {
		from = []string{"release"}
	}
	if _, err := (layerEntry{}).load(dir, "kubernetes", from, yamlfile.Place{}); err != nil {
		return err
	}
	text := strings.NewReplacer("{os}", cmp.Or(overrides.OS, images.DefaultOS).String(), "{from}", strings.Join(from, ", ")).Replace(starter)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	path := filepath.Join(dir, Name)
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return fault.Input.Errorf("%s exists already; edit it, or move it away first", path)
	}
	if err != nil {
		return err
	}
	_, err = f.WriteString(text)
	if err := errors.Join(err, f.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}
