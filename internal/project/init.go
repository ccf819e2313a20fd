package project

import (
	"cmp"
	_ "embed"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/base/yamlfile"
	"github.com/imgctl/imgctl/internal/baseos"
	"github.com/imgctl/imgctl/layers"
)

//go:embed starter.yaml
var starter string

// condaKubernetes is the newest minor that conda-forge is known to have. With the stock layer's minor, that origin would be
// passed over.
const condaKubernetes = "1.34"

// Init writes a project for production into dir, unless dir has one.
func Init(dir string, overrides Overrides) error {
	from := overrides.From
	if len(from) == 0 {
		from = []string{"release"}
	}
	kubernetes, err := layerEntry{}.load(dir, "kubernetes", from, yamlfile.Place{})
	if err != nil {
		return err
	}
	version := kubernetes.Definition.Version()
	if from[0] == "conda-forge" {
		version = condaKubernetes
	}
	system := cmp.Or(overrides.OS, baseos.Default)
	text := strings.NewReplacer("{os}", system.String(), "{version}", string(version), "{from}", strings.Join(from, ", ")).Replace(starter)
	return start(dir, Name, text, "imgctl.schema.json", Schema())
}

//go:embed starter-layer.yaml
var starterLayer string

// InitLayer writes a layer.yaml into dir, unless dir has one.
func InitLayer(dir string) error {
	return start(dir, "layer.yaml", starterLayer, "layer.schema.json", layers.Schema())
}

// Schema describes imgctl.yaml.
func Schema() yamlfile.Schema { return yamlfile.SchemaOf[file](Name) }

// start writes a new file, and beside it the schema that its first line names for editors.
func start(dir, name, text, schemaName string, schema yamlfile.Schema) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	path := filepath.Join(dir, name)
	text = "# yaml-language-server: $schema=" + schemaName + "\n" + text
	if err := writeNew(path, []byte(text), 0o644, "edit it, or move it away first"); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dir, schemaName), schema.JSON(), 0o644); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

// writeNew writes a whole file or none. If the file exists, the error has the remedy.
func writeNew(path string, data []byte, mode fs.FileMode, remedy string) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if errors.Is(err, fs.ErrExist) {
		return fault.Input.Errorf("%s exists already; %s", path, remedy)
	}
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	if err := errors.Join(err, f.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}
