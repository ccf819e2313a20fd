package check

import (
	"path"
	"slices"
	"strings"

	"golang.org/x/mod/semver"

	"github.com/imgctl/imgctl/internal/elf"
	"github.com/imgctl/imgctl/internal/tree"
)

// object is an ELF file on the node.
type object struct {
	path string
	node *tree.Node
	*elf.File
}

// loader follows the steps of glibc's dynamic loader on the merged node. It takes it that the OS's own libraries work.
type loader struct {
	*subject
	files  map[*tree.Node]*elf.File
	glibc  map[*tree.Node]string // the newest version that each file needs
	loaded map[*tree.Node]bool
}

func (l *loader) noteGlibc(node *tree.Node, versions []string) {
	for _, version := range versions {
		if newer(version, l.glibc[node]) {
			l.glibc[node] = version
		}
	}
}

func newer(a, b string) bool { return semver.Compare("v"+a, "v"+b) > 0 }

const bundle = "take the program with `deb:` and `commands:`, which brings all that it needs, or use a static build"

func (l *loader) check(programs, libraries []object) error {
	var inherited []string
	for _, p := range programs {
		if _, node := l.resolve(p.Interpreter); node == nil || node.Kind != tree.File {
			l.report(Error, p.path, "it is started by the loader "+p.Interpreter+", which the node would not have", l.lacking(bundle))
			continue
		}
		if err := l.load(Error, p, nil); err != nil {
			return err
		}
		inherited = append(inherited, p.rpath()...)
	}
	// What no program names is a plugin, which some program of the layer may load, or none.
	inherited = slices.Compact(slices.Sorted(slices.Values(inherited)))
	for _, library := range libraries {
		if !l.loaded[library.node] {
			if err := l.load(Warning, library, inherited); err != nil {
				return err
			}
		}
	}
	return nil
}

func (o object) rpath() []string {
	if o.RunPath != "" {
		return nil
	}
	return elf.SearchPath(o.RPath, path.Dir(o.path))
}

// load loads a file and all that it needs, breadth first.
func (l *loader) load(severity Severity, first object, inherited []string) error {
	type pending struct {
		object
		inherited []string
	}
	system := []string{"/usr/lib64", "/usr/lib/" + l.Arch.Triplet(), "/usr/lib"}
	seen := map[string]bool{path.Base(first.Interpreter): true}
	var glibc string
	for queue := []pending{{first, inherited}}; len(queue) > 0; queue = queue[1:] {
		o := queue[0]
		if l.loaded[o.node] = true; newer(l.glibc[o.node], glibc) {
			glibc = l.glibc[o.node]
		}
		passedOn := slices.Concat(o.rpath(), o.inherited)
		search := slices.Concat(passedOn, system)
		if o.RunPath != "" {
			search = slices.Concat(elf.SearchPath(o.RunPath, path.Dir(o.path)), system)
		}
		for _, name := range o.Needed {
			if seen[name] {
				continue
			}
			seen[name] = true
			library, found, err := l.find(name, search)
			switch {
			case err != nil:
				return err
			case !found:
				l.missing(severity, first, o.object, name)
			case library.File != nil:
				queue = append(queue, pending{library, passedOn})
			}
		}
	}
	// The glibc that counts is the one that the first file would find.
	libc, _, err := l.find("libc.so.6", slices.Concat(elf.SearchPath(first.RunPath, path.Dir(first.path)), first.rpath(), inherited, system))
	if libc.File == nil && l.os.Glibc != "" && newer(glibc, l.os.Glibc) {
		l.report(severity, first.path, "it needs glibc "+glibc+", and "+l.os.Name+" has "+l.os.Glibc, bundle)
	}
	return err
}

func (l *loader) missing(severity Severity, first, by object, name string) {
	harm := "it needs " + name
	if by.path != first.path {
		harm += ", through " + path.Base(by.path)
	}
	l.report(severity, first.path, harm+", which the loader would find neither in a layer nor in "+l.os.Name, l.lacking(bundle))
}

// find returns a library without its File if it is the OS's.
func (l *loader) find(name string, search []string) (object, bool, error) {
	if strings.Contains(name, "/") {
		search = []string{"/"}
	}
	for _, dir := range search {
		at, node := l.resolve(path.Join(dir, name))
		if node == nil || node.Kind != tree.File {
			continue
		}
		if _, p := l.top(at); p.layer != nil && l.files[node] == nil {
			// It is another layer's, and its faults are reported as that layer's.
			other := &loader{&subject{l.node, *p.layer}, l.files, l.glibc, l.loaded}
			if _, err := other.inspect(at, node); err != nil {
				return object{}, false, err
			}
		}
		return object{at, node, l.files[node]}, true, nil
	}
	return object{}, false, nil
}
