// Package sysext describes a system extension as the checks, the SBOM and inspection see it, whoever made it.
package sysext

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/base/hostpath"
	"github.com/imgctl/imgctl/internal/format/component"
	"github.com/imgctl/imgctl/internal/format/tree"
)

// Layer is one extension for one architecture.
type Layer struct {
	ID string
	// Name is set if the extension is not called after the ID.
	Name string
	// Version includes the revision.
	Version string
	Arch    arch.Arch
	Tree    *tree.Tree
	// BuiltFrom has the source packages of Components, by their package URLs. It is for the SBOM, and not in the layer image.
	BuiltFrom map[string]component.Component
	// Undone has, by package, the commands that the scripts of Debian packages would have run. It is not in the layer image either.
	Undone map[string][]string
	Manifest
}

// Manifest is what a layer of ours says about itself, so that the layer image can be inspected without its project.
type Manifest struct {
	Components []component.Component `json:"components,omitempty"`
	// Start has the units that start at boot.
	Start []string `json:"start,omitempty"`
	// Replaces has patterns for the OS's files that the layer may hide.
	Replaces []string `json:"replaces,omitempty"`
}

const manifestFormat = 1

type manifestFile struct {
	Format int `json:"format"`
	Manifest
}

func manifestPath(id string) string { return path.Join(hostpath.Private(id), "layer.json") }

// WriteManifest puts the manifest into the tree, unless there is nothing to say.
func (l Layer) WriteManifest() error {
	if len(l.Components)+len(l.Start)+len(l.Replaces) == 0 {
		return nil
	}
	data, err := json.MarshalIndent(manifestFile{Format: manifestFormat, Manifest: l.Manifest}, "", "  ")
	if err != nil {
		return err
	}
	return l.Tree.Put(manifestPath(l.Extension()), tree.NewText(string(data)+"\n"))
}

// Extension returns the name that the layer has on a node.
func (l Layer) Extension() string { return cmp.Or(l.Name, l.ID) }

// Stem is the name of the layer's files without their suffix, as sysext-bakery forms it: kubernetes-v1.34.3-x86-64.
func (l Layer) Stem() string {
	return fmt.Sprintf("%s-v%s-%s", l.Extension(), l.Version, l.Arch.Systemd())
}

// Commands returns the names of the programs in /usr/bin.
func (l Layer) Commands() []string {
	names := []string{}
	for name := range l.Tree.Get("/usr/bin").Children() {
		if _, node := l.Tree.Resolve("/usr/bin/" + name); node.Executable() {
			names = append(names, name)
		}
	}
	return names
}

// ComponentsOf returns the components that have files in a tree.
func ComponentsOf(t *tree.Tree) []component.Component {
	var all []component.Component
	seen := map[*component.Component]bool{nil: true}
	for _, node := range t.All() {
		if node.Kind != tree.Dir && !seen[node.From] {
			seen[node.From] = true
			all = append(all, *node.From)
		}
	}
	slices.SortStableFunc(all, func(a, b component.Component) int { return strings.Compare(a.PURL, b.PURL) })
	return slices.CompactFunc(all, func(a, b component.Component) bool { return a.PURL == b.PURL })
}

// maxText is far above the size of an extension-release file or a manifest.
const maxText = 4 << 20

// text returns the start of the file that name leads to, or nil if there is no such file.
func text(t *tree.Tree, name string) ([]byte, error) {
	_, node := t.Resolve(name)
	if node == nil || node.Kind != tree.File {
		return nil, nil
	}
	return tree.Head(node.Content, maxText)
}

// Release returns the fields of the extension-release file, which are none if it is missing.
func (l Layer) Release() (map[string]string, error) {
	data, err := text(l.Tree, hostpath.ExtensionRelease(l.Extension()))
	fields := map[string]string{}
	for line := range strings.Lines(string(data)) {
		if key, value, ok := strings.Cut(strings.TrimSpace(line), "="); ok && key != "" && key[0] != '#' {
			fields[key] = strings.Trim(value, `"'`)
		}
	}
	return fields, err
}

// Describe returns the layer in the tree of a layer image. Without an extension-release file, the ID comes from
// fileName. The architecture is empty unless that file names an architecture that we know.
func Describe(t *tree.Tree, fileName string) (Layer, error) {
	stem := strings.TrimSuffix(fileName, ".raw")
	l := Layer{Tree: t}
	for name := range t.Get(hostpath.ExtensionReleases).Children() {
		if id, ok := strings.CutPrefix(name, "extension-release."); ok && (l.ID == "" || strings.HasPrefix(stem, id)) {
			l.ID = id
		}
	}
	l.ID = cmp.Or(l.ID, stem)
	fields, err := l.Release()
	if err != nil {
		return Layer{}, err
	}
	l.Version = fields["SYSEXT_VERSION_ID"]
	l.Arch, _ = arch.Parse(fields["ARCHITECTURE"]) // The checks report a bad name.
	data, err := text(t, manifestPath(l.ID))
	if err != nil || data == nil {
		return l, err
	}
	var file manifestFile
	if err := json.Unmarshal(data, &file); err != nil || file.Format != manifestFormat {
		return Layer{}, fmt.Errorf("%s is damaged, or from a newer imgctl", manifestPath(l.ID))
	}
	l.Manifest = file.Manifest
	return l, nil
}
