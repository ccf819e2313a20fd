// Package layers turns a layer.yaml and its pinned inputs into a systemd system extension.
//
// A layer is a function of its inputs: nothing from them is run, and its bytes never depend on the OS.
package layers

import (
	"embed"
	"errors"
	"io/fs"
	"iter"
	"maps"
	"path"
	"path/filepath"
	"slices"

	"github.com/imgctl/imgctl/internal/artifact/owntests"
	"github.com/imgctl/imgctl/internal/artifact/release"
	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/base/suggest"
	"github.com/imgctl/imgctl/internal/base/yamlfile"
	"github.com/imgctl/imgctl/internal/check"
	"github.com/imgctl/imgctl/internal/format/tree"
)

const (
	specFile   = "layer.yaml"
	specFormat = 1
	catalogDir = "catalog"
)

//go:embed all:catalog
var catalog embed.FS

// spec is the format of layer.yaml.
type spec struct {
	Format      int                     `yaml:"format" about:"The version of this file's format: 1"`
	Description string                  `yaml:"description" about:"One line for people. It is no part of the image"`
	Version     Version                 `yaml:"version" about:"Without it, that of the first package or module among the sources"`
	Versions    map[string]Version      `yaml:"versions" about:"Those of further programs, each for {NAME_version}"`
	Sources     []sourceSpec            `yaml:"sources" about:"Where the files come from"`
	From        []string                `yaml:"from" about:"The origins to use, best first"`
	Origins     map[string][]sourceSpec `yaml:"origins" about:"Alternative lists of sources, by name"`
	Links       map[string]string       `yaml:"links" about:"Symbolic links, with their targets"`
	Start       []string                `yaml:"start" about:"Units that start at each boot"`
	Writable    map[string]string       `yaml:"writable" about:"Paths in /usr that become links to these directories"`
	Modules     []string                `yaml:"modules" about:"Kernel modules to load before the units start"`
	Sysctl      map[string]string       `yaml:"sysctl" about:"Kernel settings to apply before the units start"`
	Replaces    []string                `yaml:"replaces" about:"Files of the OS that the layer may hide"`
	Allow       []release.Allowance     `yaml:"allow" about:"Findings about the layer to let pass"`
	Tests       []owntests.Entry        `yaml:"tests" about:"What the suite layers runs on each node that has the layer"`

	Runtimes            map[string]Runtime            `yaml:"runtimes" about:"What containerd can run pods with"`
	CredentialProviders map[string]CredentialProvider `yaml:"credentialProviders" about:"Programs with logins for kubelet"`
}

// Definition is a valid layer.yaml and the folder that it is in.
type Definition struct {
	spec  spec
	at    yamlfile.Place
	dir   string
	tests []owntests.Test
	// sum is the digest of the file and of the tests' scripts.
	sum digest.SHA256
	// embedded, if set, is the file system that holds dir.
	embedded fs.FS
}

// StockNames lists the stock layers.
func StockNames() []string {
	entries, _ := catalog.ReadDir(catalogDir) // The catalogue is compiled in.
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names
}

// Stock returns a stock layer.
func Stock(name string) (*Definition, error) {
	if !slices.Contains(StockNames(), name) {
		const remedy = "a layer of your own is named by its folder, as in `path: NAME` or `with: [./NAME]`"
		return nil, fault.Input.Errorf("there is no stock layer %q (%s); %s", name, suggest.Hint(name, StockNames()), remedy)
	}
	return Embedded(catalog, path.Join(catalogDir, name))
}

// Embedded returns a definition that is compiled into the program.
func Embedded(files fs.FS, dir string) (*Definition, error) {
	data, err := fs.ReadFile(files, path.Join(dir, specFile))
	if err != nil {
		return nil, err
	}
	return parse(&Definition{dir: dir, embedded: files}, "stock "+path.Join(path.Base(dir), specFile), data)
}

// Load reads the layer.yaml in the folder name, which is relative to projectDir.
func Load(projectDir, name string) (*Definition, error) {
	if filepath.Base(name) == specFile {
		name = filepath.Dir(name)
	}
	dir := within(projectDir, name)
	_, data, err := yamlfile.Read(dir, specFile)
	if err != nil {
		return nil, fault.Input.Errorf("%w; `path:` names a folder with a %s, relative to imgctl.yaml", err, specFile)
	}
	return parse(&Definition{dir: dir}, filepath.Join(name, specFile), data)
}

// within resolves a path that a user wrote in a file in dir.
func within(dir, name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(dir, name)
}

func parse(d *Definition, name string, data []byte) (*Definition, error) {
	at, err := yamlfile.Decode(name, data, specFormat, &d.spec)
	if err != nil {
		return nil, err
	}
	d.at = at
	d.tests, err = owntests.Load(d.spec.Tests, d.dir, at.Key("tests"))
	d.sum = digest.OfStrings(string(data), string(owntests.Encode(d.tests)))
	_, allowErr := check.Allow(d.spec.Allow, "", at.Key("allow"))
	return d, errors.Join(d.validateSources(), d.validateWiring(), d.validateOffers(), allowErr, err)
}

// Schema describes layer.yaml.
func Schema() yamlfile.Schema { return yamlfile.SchemaOf[spec](specFile) }

// Description is a line for people.
func (d *Definition) Description() string { return d.spec.Description }

// Version is the version that the layer has unless a project or a lock says otherwise. It may be empty.
func (d *Definition) Version() Version { return d.spec.Version }

// Origins lists what `from:` accepts for this layer.
func (d *Definition) Origins() []string { return slices.Sorted(maps.Keys(d.spec.Origins)) }

// below reports whether name is inside dir, and not dir itself.
func below(name, dir string) bool { return name != dir && tree.Within(name, dir) }

// sortedSet returns the names in order, without repeats.
func sortedSet(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }

// sorted yields a map in the order of its keys, so that files and messages come out the same each time.
func sorted[V any](m map[string]V) iter.Seq2[string, V] {
	return func(yield func(string, V) bool) {
		for _, key := range slices.Sorted(maps.Keys(m)) {
			if !yield(key, m[key]) {
				return
			}
		}
	}
}
