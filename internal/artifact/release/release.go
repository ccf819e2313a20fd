// Package release is the format of dist/release.json, which lists all that a build made. Later steps read it, and never
// guess from file names.
package release

import (
	"cmp"
	"slices"

	"github.com/imgctl/imgctl/internal/artifact/lock"
	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/base/suggest"
	"github.com/imgctl/imgctl/internal/format/component"
)

const (
	// Name is the name of a release's file, in dist/.
	Name = "release.json"
	// Format is the format that this program writes, and the newest that it reads.
	Format = 1
	// DiskImageDir starts the paths of disk images.
	DiskImageDir = "images/"
)

// Release is one build.
type Release struct {
	Format int    `json:"format"`
	OS     string `json:"os"`
	// Base is nil for the reference OS, and for a Flatcar that was not locked.
	Base *lock.OS `json:"base,omitempty"`
	// URL is where nodes expect the layers' paths to start.
	URL    string  `json:"url"`
	Layers []Layer `json:"layers"`
	Nodes  []Node  `json:"nodes"`
	// Keys has the fingerprints of the keys that the nodes trust. Nothing is ever verified by this list.
	Keys []string `json:"keys,omitempty"`
	// RuntimeClasses has a manifest for each runtime of any node. It is empty if there is none.
	RuntimeClasses File `json:"runtimeClasses,omitzero"`
	// Machines are sorted by name. NetbootScript is the iPXE script of those that boot by PXE, if there are any.
	Machines      []Machine `json:"machines,omitempty"`
	NetbootScript File      `json:"pxeScript,omitzero"`
	// DiskImages are added by `imgctl image`.
	DiskImages []DiskImage `json:"images,omitempty"`
}

// DiskImage is a disk image with one node baked in.
type DiskImage struct {
	Node     string    `json:"node"`
	Arch     arch.Arch `json:"arch"`
	Platform string    `json:"platform"`
	Disk     File      `json:"disk"`
	// Commands is a script that starts a machine from the disk in a cloud.
	Commands File `json:"commands,omitzero"`
	// Netboot is set for the platform pxe.
	Netboot Netboot `json:"pxe,omitzero"`
	// Inputs changes with all that the disk is made from.
	Inputs digest.SHA256 `json:"inputs"`
	// Baking is the revision of the code that baked the disk. The first release of imgctl left it out.
	Baking string `json:"baking,omitempty"`
}

// Of reports whether the disk image has a node baked in.
func (i DiskImage) Of(n Node) bool { return i.Node == n.Name && i.Arch == n.Arch }

// Files returns the disk, and the files that go with it.
func (i DiskImage) Files() []File {
	return present(i.Disk, i.Commands, i.Netboot.Kernel, i.Netboot.Initrd, i.Netboot.Installer)
}

func present(files ...File) []File {
	return slices.DeleteFunc(files, func(f File) bool { return f == File{} })
}

// Layer is one system extension for one architecture.
type Layer struct {
	ID string `json:"id"`
	// Name is set if the extension and its feed are not called after the ID.
	Name     string    `json:"name,omitempty"`
	Series   Series    `json:"series,omitempty"`
	Version  string    `json:"version"`
	Revision int       `json:"revision"`
	Arch     arch.Arch `json:"arch"`
	Origin   string    `json:"origin,omitempty"`
	Image    File      `json:"image"`
	Snippet  File      `json:"snippet"`
	SBOM     File      `json:"sbom"`
	// Start has the units that start at boot.
	Start []string `json:"start,omitempty"`
	// Masks has the OS's own extensions that the layer takes the place of.
	Masks []string `json:"masks,omitempty"`
	// Commands are the names of the programs in /usr/bin.
	Commands   []string              `json:"commands"`
	Components []component.Component `json:"components"`
	// Tools has the commands that come from one of the Components.
	Tools []Tool `json:"tools,omitempty"`
	// Allow has the layer's entries of `allow:`.
	Allow []Allowance `json:"allow,omitempty"`
	// Tests holds the layer's `tests:`, if it has any.
	Tests File `json:"tests,omitzero"`
}

// Extension returns the name that the layer has on a node and at a destination.
func (l Layer) Extension() string { return cmp.Or(l.Name, l.ID) }

// HasTests reports whether the layer has a file of tests.
func (l Layer) HasTests() bool { return l.Tests != File{} }

// FullVersion returns the version with the revision, as the names of the layer's files have it.
func (l Layer) FullVersion() string {
	return lock.Layer{Version: l.Version, Revision: l.Revision}.FullVersion()
}

// Tool is a command, with the component that it is from.
type Tool struct {
	Command string `json:"command"`
	Package string `json:"package"`
	Version string `json:"version,omitempty"`
}

// Files returns all artefacts, each once.
func (r Release) Files() []File {
	var files []File
	for _, l := range r.Layers {
		files = append(files, l.Image, l.Snippet, l.SBOM)
		if l.HasTests() {
			files = append(files, l.Tests)
		}
	}
	for _, n := range r.Nodes {
		files = append(files, n.files()...)
	}
	for _, m := range r.Machines {
		files = append(files, m.Ignition)
	}
	files = append(files, present(r.RuntimeClasses, r.NetbootScript)...)
	for _, i := range r.DiskImages {
		files = append(files, slices.DeleteFunc(i.Files(), func(f File) bool { return slices.Contains(files, f) })...)
	}
	return files
}

// System names the OS as results do.
func (r Release) System() string {
	if r.Base != nil {
		return "flatcar:" + r.Base.Version
	}
	return r.OS
}

// LayersOf returns the layers that a node boots.
func (r Release) LayersOf(n Node) []Layer {
	return slices.DeleteFunc(slices.Clone(r.Layers), func(l Layer) bool { return !n.Has(l) })
}

// Select returns the nodes of an architecture, or only the named node if name is not empty. An empty architecture
// stands for the host's if the release has nodes for it, and else for the architecture of the release's first node.
func (r Release) Select(name string, a arch.Arch) ([]Node, error) {
	if len(r.Nodes) == 0 {
		return nil, fault.Input.Errorf("the build has no nodes; add one under `nodes:` in imgctl.yaml and run `imgctl build`")
	}
	has := func(a arch.Arch) bool { return slices.ContainsFunc(r.Nodes, func(n Node) bool { return n.Arch == a }) }
	switch {
	case a == "" && has(arch.Host()):
		a = arch.Host()
	case a == "":
		a = r.Nodes[0].Arch
	case !has(a):
		return nil, fault.Input.Errorf("nothing was built for %s; add it to `arch:` in imgctl.yaml and run `imgctl build`", a)
	}
	var nodes []Node
	var names []string
	for _, n := range r.Nodes {
		names = append(names, n.Name)
		if n.Arch == a && (name == "" || name == n.Name) {
			nodes = append(nodes, n)
		}
	}
	if len(nodes) == 0 {
		return nil, fault.Input.Errorf("the build has no node %q; %s", name, suggest.Hint(name, names))
	}
	return nodes, nil
}
