package check

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/base/hostpath"
	"github.com/imgctl/imgctl/internal/check/osprofile"
	"github.com/imgctl/imgctl/internal/format/sysext"
	"github.com/imgctl/imgctl/internal/format/tree"
)

// Provider is one of the trees that a node is merged from.
type Provider struct {
	// Name is for messages, as in "layer nfs".
	Name string
	Tree *tree.Tree
	// Layer is nil for the OS and the OS's own extensions.
	Layer *sysext.Layer
	// Advisory is set if a layer that hides one of the provider's files only gets a warning.
	Advisory bool
}

// Node is the file system of an OS with layers merged.
type Node struct {
	OS     osprofile.Profile
	Layers []sysext.Layer
	// Providers has the layers, then the OS's extensions, then the OS. Layers may not clash, so their order does not matter.
	Providers []Provider
	// Written has the files that Ignition writes. Only the rules for configs put any there.
	Written *tree.Tree
	// Users has the users that exist once Ignition has run. It is empty if the config is not known.
	Users []string
	// Unseen names something that the config adds and whose contents only the node will know, or is "".
	Unseen string
	// Flatcar is the node that users write their configs for. If the OS only stands in for Flatcar, this field has the
	// same layers and written files on Flatcar's built-in profile. Otherwise the field points to the node itself.
	Flatcar *Node

	// users caches the names that the layers' sysusers.d files declare.
	users map[string]bool
	// order caches the order of the units.
	order order
}

// Merge merges layers on an OS.
func Merge(os osprofile.Profile, layers []sysext.Layer) (*Node, error) {
	n := stack(os, layers)
	if !os.StandsIn {
		return n, nil
	}
	// The architectures differ in their loaders only.
	flatcar, err := osprofile.Builtin(arch.AMD64, os.Major == osprofile.LTSMajor)
	if err != nil {
		return nil, err
	}
	n.Flatcar = stack(flatcar, layers)
	n.Flatcar.Written = n.Written
	return n, nil
}

func stack(os osprofile.Profile, layers []sysext.Layer) *Node {
	n := &Node{OS: os, Layers: layers, Written: tree.New()}
	n.Flatcar = n
	for i, l := range layers {
		n.Providers = append(n.Providers, Provider{Name: "layer " + l.ID, Tree: l.Tree, Layer: &layers[i]})
	}
	masked := Masked(os, layers...)
	for _, name := range slices.Sorted(maps.Keys(os.Extensions)) {
		if !slices.Contains(masked, name) {
			n.Providers = append(n.Providers, Provider{Name: os.Name + "'s extension " + name, Tree: os.Extensions[name]})
		}
	}
	n.Providers = append(n.Providers, Provider{Name: os.Name, Tree: os.Base})
	if os.More != nil {
		n.Providers = append(n.Providers, Provider{Name: os.Name, Tree: os.More, Advisory: true})
	}
	return n
}

// Masked names the OS's own extensions of which a layer replaces a file. A node must turn such an extension off:
// systemd stacks extensions by name, so the OS's file could end up on top.
func Masked(os osprofile.Profile, layers ...sysext.Layer) []string {
	var masked []string
	for _, name := range slices.Sorted(maps.Keys(os.Extensions)) {
		replaces := func(l sysext.Layer) bool { return Replaced(os.Extensions[name], l) != "" }
		if slices.ContainsFunc(layers, replaces) {
			masked = append(masked, name)
		}
	}
	return masked
}

// Replaced returns the first file of an extension that a layer has too and lists under `replaces:`, or "".
func Replaced(extension *tree.Tree, l sysext.Layer) string {
	for name, file := range extension.All() {
		if file.Kind != tree.Dir && l.Tree.Get(name) != nil && tree.MatchesAny(l.Replaces, name) {
			return name
		}
	}
	return ""
}

// Fixed reports whether a path can only come from the OS or a layer. Ignition or a program may create any other path.
func Fixed(name string) bool { return tree.Within(name, "/usr") }

// Top returns the uppermost provider's file at a path, and that provider. Top follows no link.
func (n *Node) Top(name string) (*tree.Node, Provider) {
	for _, p := range n.Providers {
		// systemd merges only the /usr of a layer.
		if file := p.Tree.Get(name); file != nil && (p.Layer == nil || Fixed(name)) {
			return file, p
		}
	}
	return nil, Provider{}
}

// RootLinks lead to their namesakes in /usr. The OS makes them at each boot, so a listing need not have them.
var RootLinks = []string{"/bin", "/sbin", "/lib", "/lib64"}

// Get returns what the booted node has at a path, or nil. Get follows no link.
func (n *Node) Get(name string) *tree.Node {
	if file := n.Written.Get(name); file != nil {
		return file
	}
	if slices.Contains(RootLinks, name) {
		return tree.NewSymlink("usr" + name)
	}
	if name == "/etc" {
		return tree.NewDir()
	}
	if file := n.etcDefault(name); file != nil {
		return file
	}
	file, _ := n.Top(name)
	return file
}

// etcDefault returns what the OS's defaults or a layer's copy give a path below /etc, or nil.
func (n *Node) etcDefault(name string) *tree.Node {
	rest, inEtc := strings.CutPrefix(name, "/etc/")
	if !inEtc {
		return nil
	}
	if file := n.OS.Base.Get(path.Join(hostpath.EtcDefaults, rest)); file != nil {
		return file
	}
	for _, l := range n.Layers {
		if file := l.Tree.Get(hostpath.Factory(l.Extension()) + name); file != nil {
			return file
		}
	}
	return nil
}

// Resolve follows all links in a path. It returns the path that they lead to, and the file there or nil.
func (n *Node) Resolve(name string) (string, *tree.Node) { return tree.Resolve(n.Get, name, nil) }

// SearchPath is where systemd and root's shell look for programs.
var SearchPath = []string{"/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin"}

// Program is Resolve for a program's path or bare name. A bare name that is not found is taken to be in /usr/bin.
func (n *Node) Program(name string) (string, *tree.Node) {
	if strings.Contains(name, "/") {
		return n.Resolve(name)
	}
	for _, dir := range SearchPath {
		if at, file := n.Resolve(path.Join(dir, name)); file != nil {
			return at, file
		}
	}
	return path.Join("/usr/bin", name), nil
}

// Lacking completes the remedy for something that the node lacks: with a partial profile, the OS may have it after all.
func (n *Node) Lacking(remedy string) string {
	if !n.OS.Partial {
		return remedy
	}
	return remedy + " (only well-known files of " + n.OS.Name + " were looked at; a locked project checks against its full listing)"
}

// Elsewhere looks for something that the node lacks on the systems that its config may be meant for: on Flatcar, if the
// OS only stands in for it, and with each platform's extension. It returns the advice for the user, or "" if none has it.
func (n *Node) Elsewhere(has func(*Node) bool) string {
	if n.OS.StandsIn && has(n.Flatcar) {
		return "Flatcar has it, so try this part there"
	}
	var extensions []string
	for _, name := range slices.Sorted(maps.Keys(n.OS.PlatformExtensions)) {
		onPlatform := *n
		onPlatform.Providers = append(slices.Clone(n.Providers), Provider{Name: name, Tree: n.OS.PlatformExtensions[name]})
		if has(&onPlatform) {
			extensions = append(extensions, name)
		}
	}
	if extensions == nil {
		return ""
	}
	return "it comes with the extension " + strings.Join(extensions, " or ") + ", so use this part only on that platform"
}

// HasProgram is for Elsewhere. The name may also be the absolute path of any other file.
func HasProgram(name string) func(*Node) bool {
	return func(n *Node) bool {
		_, file := n.Program(name)
		return file != nil
	}
}

// HasUnit is for Elsewhere.
func HasUnit(name string) func(*Node) bool {
	return func(n *Node) bool {
		_, file := n.Unit(name)
		return file != nil
	}
}

// Noexec returns the flaw of a program that leads to the path at, if the OS runs nothing from there, or nil.
// The harm continues a sentence that names the program.
func (n *Node) Noexec(at string) *Flaw {
	if !n.OS.NoexecEtc() || !tree.Within(at, "/etc") {
		return nil
	}
	return Noexec.Warning("which cannot start, since "+n.OS.Name+" mounts /etc with noexec",
		"give a script to its interpreter, as in `/bin/bash "+at+"`, or keep the program in /opt/bin or in a layer's /usr/bin")
}

// MaxText is as much of a unit, a script or a file of settings as the rules read.
const MaxText = 1 << 20

// Text returns the first MaxText bytes of a regular file, and nothing for nil or another kind of file.
func Text(file *tree.Node) ([]byte, error) {
	if file == nil || file.Kind != tree.File {
		return nil, nil
	}
	return tree.Head(file.Content, MaxText)
}
