package relink

import (
	"bytes"
	"path"
	"regexp"
	"slices"

	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/format/elf"
	"github.com/imgctl/imgctl/internal/format/tree"
)

// implicit are libraries that are loaded without being named: libgcc_s by glibc to cancel a thread, and libm by the OS's NSS modules.
var implicit = []string{"libgcc_s.so.1", "libm.so.6"}

// relocate takes a file's libraries, and returns the content that finds them. Only programs and files with a search
// path of their own are changed; the others inherit the program's.
func (c *closure) relocate(name string, f *elf.File, data []byte, unchanged tree.Content) (tree.Content, error) {
	search := c.searchPath(name, f)
	for _, library := range slices.Concat(f.Needed, implicit, []string{c.Arch.Loader()}) {
		if !c.takeLibrary(library, search) {
			const remedy = "add the one that does to `deb:`, or run `imgctl lock --update`"
			return nil, fault.Input.Errorf("it needs %s, which none of the packages has; %s", library, remedy)
		}
	}
	for _, library := range optionalLibraries(data) {
		c.takeLibrary(library, search)
	}
	var loader string
	switch {
	case f.IsProgram():
		loader = path.Join(c.Private, c.Arch.Loader())
	case f.RunPath+f.RPath == "":
		return unchanged, nil
	}
	relinked, err := elf.Relink(data, loader, c.Private)
	if err != nil {
		return nil, fault.Input.Errorf("it cannot be made to use its own libraries: %w; leave it out with `omit:`", err)
	}
	return tree.Bytes(relinked), nil
}

func (c *closure) searchPath(name string, f *elf.File) []string {
	return append(elf.SearchPath(f.RunPath+":"+f.RPath, path.Dir(name)), c.systemPath()...)
}

func (c *closure) systemPath() []string { return []string{"/usr/lib/" + c.Arch.Triplet(), "/usr/lib"} }

// loadable reports whether the packages have a plugin's libraries. If not, Debian too treats the plugin as optional,
// and the plugin is left out with a note.
func (c *closure) loadable(name string, node *tree.Node) bool {
	r, err := node.Content.Open()
	if err != nil {
		return true // closure.read will report the error.
	}
	defer r.Close()
	f, err := elf.Read(r, node.Content.Size())
	if err != nil {
		return true
	}
	var consulted []string
	for _, library := range f.Needed {
		at, packages := c.findLibrary(library, c.searchPath(name, f))
		consulted = append(consulted, packages...)
		if at != "" || c.taken[path.Join(c.Private, library)] {
			continue
		}
		if !c.taken[name] {
			const remedy = "add the package that has it to `deb:`, or list this under `omit:`"
			c.files(c.root.owners[node].Name).Notef(name, "is left out, as it needs %s; %s", library, remedy)
			// Without the consulted packages, a search among the pinned packages would blame another library.
			c.keep(consulted...)
		}
		c.taken[name] = true
		return false
	}
	return true
}

// findLibrary returns the file of a library, or "", and the packages that lead to it.
func (c *closure) findLibrary(name string, search []string) (string, []string) {
	for _, dir := range search {
		if at, node, packages := c.root.Follow(path.Join(dir, name)); node != nil && node.Kind == tree.File {
			return at, packages
		}
	}
	return "", nil
}

// takeLibrary takes a library under the name by which it is asked for, without links. It reports whether the library exists.
func (c *closure) takeLibrary(name string, search []string) bool {
	to := path.Join(c.Private, name)
	if at, packages := c.findLibrary(name, search); at != "" {
		c.keep(packages...)
		c.enqueue(at, to)
		return true
	}
	// The loader does not search again for a library that another library has loaded.
	return c.taken[to]
}

var libraryName = regexp.MustCompile(`lib[A-Za-z0-9_+-]+\.so[.0-9]*`)

// optionalLibraries returns the libraries that a file's .note.dlopen names. Without them, the OS's libraries would be loaded.
func optionalLibraries(data []byte) (names []string) {
	for {
		var found bool
		if _, data, found = bytes.Cut(data, []byte(`"soname":[`)); !found {
			return names
		}
		list, _, _ := bytes.Cut(data[:min(len(data), 512)], []byte("]"))
		names = append(names, libraryName.FindAllString(string(list), -1)...)
	}
}
