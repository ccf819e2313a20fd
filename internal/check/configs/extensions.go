package configs

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/base/hostpath"
	"github.com/imgctl/imgctl/internal/check"
	"github.com/imgctl/imgctl/internal/check/osprofile"
	"github.com/imgctl/imgctl/internal/format/sysext"
	"github.com/imgctl/imgctl/internal/format/tree"
)

const (
	optionalExtensions = hostpath.OptionalExtensions
	// imageBlock divides the size of every extension image that can be mounted.
	imageBlock = 4096

	blocksAll   = ", and then systemd merges no extension at all"
	leaveOneOut = "leave out either that layer or this"
)

var (
	extensionDirs = []string{hostpath.ExtensionLinks, "/var/lib/extensions"}
	// versionedImage matches a file's name as sysext-bakery forms it. A version after _ or + is no part of the name.
	versionedImage = regexp.MustCompile(`^([^_+]+?)-(?:v?\d+\.\d.*|(?:v?\d[^-]*-)?(?:x86-64|arm64)\.raw)$`)
	// activeLine matches a line of optionalExtensions that turns an extension on.
	activeLine = regexp.MustCompile(`(?m)^\s*([^\s#-]\S*)`)
	// extensionPrograms has the programs of well-known extensions that are not named after their program.
	extensionPrograms = map[string]string{"kubernetes": "kubelet", "docker": "containerd"}
)

// extensionName returns the name under which systemd merges what is at a path, or "".
func extensionName(at string) string {
	if !slices.Contains(extensionDirs, path.Dir(at)) {
		return ""
	}
	name := strings.TrimSuffix(path.Base(at), ".raw")
	return strings.TrimSuffix(name, ".sysext")
}

// bakeryName returns the extension in a file name that has a version or an architecture, or "" for another name.
func bakeryName(file string) string {
	if match := versionedImage.FindStringSubmatch(file); match != nil {
		return match[1]
	}
	return ""
}

// masks reports whether a file in one of the extensionDirs turns an extension off.
func masks(file *tree.Node) bool {
	return file != nil && (file.Target == check.Mask || file.IsDir() && file.Empty())
}

func (m *machine) isLayer(name string) bool {
	return slices.ContainsFunc(m.Layers, func(l sysext.Layer) bool { return l.Extension() == name })
}

// mergeExtensions takes away the OS's extensions that the config displaces, and notes an extension that the config adds.
func (m *machine) mergeExtensions() {
	for _, dir := range extensionDirs {
		for file, there := range m.node.Written.Get(dir).Children() {
			name := extensionName(path.Join(dir, file))
			if dir == hostpath.ExtensionLinks {
				dropExtension(m.node, name)
				dropExtension(m.node.Flatcar, name)
			}
			if !masks(there) && !m.isLayer(name) {
				m.node.Unseen = "the extension " + name
			}
		}
	}
	for _, match := range activeLine.FindAllStringSubmatch(m.texts[optionalExtensions], -1) {
		if m.node.OS.Extensions[osprofile.OptionalPrefix+match[1]] == nil {
			m.node.Unseen = "the extension " + match[1]
			break
		}
	}
	if m.fetched(optionalExtensions) || m.mergesRemote() {
		m.node.Unseen = "what the config fetches"
	}
	for _, at := range slices.Sorted(maps.Keys(m.texts)) {
		installs := strings.Contains(m.texts[at], "systemd-sysext") && strings.Contains(m.texts[at], "/extensions/")
		if installs && m.node.Unseen == "" {
			m.node.Unseen = "the extension that " + at + " installs"
		}
	}
}

func dropExtension(n *check.Node, name string) {
	n.Providers = slices.DeleteFunc(n.Providers, func(p check.Provider) bool { return p.Tree == n.OS.Extensions[name] })
}

// extensions checks what a snippet puts where systemd looks for extensions.
func (r *review) extensions() {
	for _, e := range r.stored {
		at := r.destination(e.Name)
		switch name := extensionName(at); {
		case name == "":
		case r.isLayer(name):
			// A different link at the layer's own path is a clash of two configs, which merging them reports.
			if at != hostpath.ExtensionLink(name) {
				r.refuse(check.LayerClash, e.Entry, "the node's layer "+name+" has this name too, and systemd merges only one of them",
					leaveOneOut)
			}
		case masks(r.node.Written.Get(at)):
			r.lostRuntime(e, name)
		default:
			r.extensionImage(e, at, name)
			r.rival(e, name)
		}
	}
}

// lostRuntime checks that kubelet keeps a container runtime when an entry masks the OS's extension name.
func (r *review) lostRuntime(e entry, name string) {
	flatcar := r.node.Flatcar
	extension := flatcar.OS.Extensions[name]
	if extension == nil || extension.Get(path.Join(hostpath.Units, containerdUnit)) == nil {
		return
	}
	_, unit := flatcar.Unit(containerdUnit)
	hasOther := unit != nil || r.node.Get("/usr/bin/crio") != nil
	mayGetOther := r.node.Unseen != "" || r.mentions("containerd") > 0 || r.mentions("crio") > 0
	if r.node.Get(hostpath.Kubelet) != nil && !hasOther && !mayGetOther {
		r.refuse(check.LostService, e.Entry, "it turns off the node's only container runtime, so kubelet could run no pod",
			"remove it, or add the containerd layer")
	}
}

// rival finds another tool's extension with a program that one of the layers has.
func (r *review) rival(e entry, name string) {
	name, _, _ = strings.Cut(name, "_")
	name = cmp.Or(bakeryName(name+".raw"), name)
	for _, program := range []string{name, extensionPrograms[name]} {
		if file, from := r.node.Top("/usr/bin/" + program); file.Executable() && from.Layer != nil {
			harm := "it clashes with " + from.Name + ", which has " + program + " too, so the node would get a mix of their files"
			r.refuse(check.LayerClash, e.Entry, harm, leaveOneOut)
		}
	}
}

// extensionImage checks that systemd can merge another tool's extension image, which an entry puts at a path or links to.
func (r *review) extensionImage(e entry, at, name string) {
	target, image := r.node.Resolve(at)
	if image.IsDir() {
		return
	}
	// file is the name that the extension's maker gave it, as far as the config shows.
	file := path.Base(target)
	if e.remote() {
		url, _, _ := strings.Cut(e.url, "?")
		file = path.Base(url)
	}
	ownName := bakeryName(path.Base(at))
	makersName := bakeryName(file)
	unversioned := strings.FieldsFunc(name+"_-", isVersionMark)[0]
	renamed := makersName != "" && strings.HasSuffix(file, ".raw") && !strings.HasPrefix(file, unversioned+"-")
	switch {
	case path.Ext(at) != ".raw" && (image != nil || path.Ext(target) == ".raw"):
		r.refuse(check.BadExtension, e.Entry, "systemd ignores an extension image whose name does not end in .raw",
			"name it "+strings.TrimSuffix(name, path.Ext(name))+".raw")
	case ownName != "":
		r.refuse(check.BadExtension, e.Entry, "this name does not match the extension-release file inside the extension image"+blocksAll,
			"keep the file in "+hostpath.ExtensionImages+", and link to it from "+hostpath.ExtensionLink(ownName))
	case renamed:
		harm := "the file seems to be the extension " + makersName + ", so this name would not match its extension-release file"
		r.warn(check.BadExtension, e.Entry, harm+blocksAll, "name it "+makersName+".raw")
	case image == nil && !r.mayHaveImage(target):
		r.refuse(check.DanglingLink, e.Entry, "it leads to "+target+", which nothing writes, so systemd skips it without a word",
			"correct the target, or add that file")
	case image != nil && r.partialImage(target, image):
		r.refuse(check.BadExtension, e.Entry, "the file is empty or no whole extension image"+blocksAll,
			"give it a `source`; to turn an extension off, link it to /dev/null")
	case makersName != "" && len(r.Layers) > 0 && otherArch(file, r.Layers[0].Arch):
		r.warn(check.BadExtension, e.Entry,
			"the extension image is for another architecture than "+r.Layers[0].Arch.Systemd()+", where systemd skips it",
			"use the extension image for that one")
	}
}

// mayHaveImage reports whether the node may get a file at a path that the config does not write.
func (m *machine) mayHaveImage(at string) bool {
	return check.Fixed(at) || tree.Within(at, "/oem") || m.mergesRemote() || m.mentions(path.Dir(at)) > 0
}

// partialImage reports whether the config carries a file whose size is not that of an extension image.
func (m *machine) partialImage(at string, image *tree.Node) bool {
	if check.Fixed(at) || m.fetched(at) {
		return false
	}
	size := image.Content.Size()
	return size == 0 || size%imageBlock != 0
}

func isVersionMark(c rune) bool { return c == '_' || c == '+' }

// otherArch reports whether a file is named for another architecture than a.
func otherArch(file string, a arch.Arch) bool {
	return slices.ContainsFunc([]arch.Arch{arch.AMD64, arch.ARM64}, func(other arch.Arch) bool {
		return other != a && strings.HasSuffix(file, "-"+other.Systemd()+".raw")
	})
}
