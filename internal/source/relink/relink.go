// Package relink takes commands out of Debian's packages with all that they need, so that they run on any OS.
//
// Libraries and the loader go into a private directory, which the programs are rewritten to use. All else keeps its
// path, since that is compiled into whatever looks for it.
package relink

import (
	"bytes"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/base/suggest"
	"github.com/imgctl/imgctl/internal/format/elf"
	"github.com/imgctl/imgctl/internal/format/tree"
)

// Revision changes whenever the same request starts to give other files, so that cached results are made again.
const Revision = "4"

// CompleteRevision is Revision for what only Request.Complete takes.
const CompleteRevision = "1"

// Extras are the packages that a request needs besides the named packages and their dependencies: libraries that glibc,
// kmod and systemd load at run time without depending on them.
var Extras = []string{"libc6", "libgcc-s1", "liblz4-1", "liblzma5", "libzstd1", "zlib1g"}

// Package is an unpacked Debian package.
type Package struct {
	Name string
	// Source is the source package that it was built from.
	Source string
	Files  *tree.Tree
	// Users are the system users that its installation would add.
	Users []string
	// Groups and Installs are the system groups, and the paths among Files, that its installation would add.
	Groups, Installs []string
	// Undone has the commands of its installation that nothing stands in for.
	Undone []string
}

// Request says what to take.
type Request struct {
	Arch     arch.Arch
	Packages []Package
	// Named are the packages that the user asked for. With the other packages of their sources they are the family,
	// from which alone programs, plugins and units are taken.
	// What else a tool calls, such as sed or systemctl, is the OS's.
	Named    []string
	Commands []string
	// Loads are libraries that the commands open by a name which they put together.
	Loads []string
	// Include and Omit correct the search, by Debian's paths.
	Include, Omit func(path string) bool
	// Private is the directory for the libraries.
	Private string
	// Complete also takes what belongs to a tool although none of its files names it by path.
	Complete bool
}

// Result is what was taken.
type Result struct {
	// Files has a tree for each package that gave something.
	Files map[string]*tree.Tree
	// Users are the system users that the files name, and that the OS may lack.
	Users  []string
	Groups []string
	// Installed is all of the packages together.
	Installed *Installed
}

var binDirs = []string{"/usr/bin", "/usr/sbin"}

// closure is the state of one search.
type closure struct {
	Request
	root   *Installed
	family map[string]bool // by source
	taken  map[string]bool // by the path in the layer
	queue  []item
	result Result
}

// item is a file that was taken, and has yet to be read.
type item struct{ from, to string }

// Take finds and rewrites what the request's commands need.
func Take(request Request) (Result, error) {
	root, err := Install(request.Packages)
	if err != nil {
		return Result{}, err
	}
	c := &closure{
		Request: request,
		root:    root,
		family:  map[string]bool{},
		taken:   map[string]bool{},
		result:  Result{Files: map[string]*tree.Tree{}, Installed: root},
	}
	for _, p := range request.Packages {
		if slices.Contains(request.Named, p.Name) {
			c.family[p.Source] = true
			c.keep(p.Name)
		}
	}
	if err := c.seed(); err != nil {
		return Result{}, err
	}
	// A unit or a rule is taken for the program that it runs, and may run further programs.
	for len(c.queue) > 0 {
		for ; len(c.queue) > 0; c.queue = c.queue[1:] {
			if err := c.read(c.queue[0]); err != nil {
				return Result{}, fmt.Errorf("%s: %w", c.queue[0].from, err)
			}
		}
		if err := c.takeWiring(); err != nil {
			return Result{}, err
		}
	}
	c.result.Users = slices.Compact(slices.Sorted(slices.Values(c.result.Users)))
	return c.result, nil
}

// seed takes the commands, and the files that Include names.
func (c *closure) seed() error {
	var errs []error
	for _, command := range c.Commands {
		name := c.command(command)
		if name == "" {
			errs = append(errs, fault.Input.Errorf("the packages have no command %q; %s", command, suggest.Hint(command, c.commands())))
			continue
		}
		_, program := c.root.Resolve(name)
		c.family[c.root.owners[program].Source] = true
		c.take(name)
		errs = append(errs, c.takeState(c.root.owners[program]))
	}
	for _, library := range c.Loads {
		if !c.takeLibrary(library, c.systemPath()) {
			errs = append(errs, fault.Input.Errorf("none of the packages has the library %s; add the one that does to `deb:`", library))
		}
	}
	for i, p := range c.Packages {
		if c.Complete && slices.Contains(c.Named, p.Name) {
			errs = append(errs, c.takeOwn(&c.Packages[i]))
		}
	}
	for name, node := range c.root.All() {
		if node.Kind != tree.Dir && c.Include(name) {
			c.take(name)
		}
	}
	return errors.Join(errs...)
}

// command returns the path of a command, or "".
func (c *closure) command(name string) string {
	for _, dir := range binDirs {
		if _, node := c.root.Resolve(path.Join(dir, name)); node.Executable() {
			return path.Join(dir, name)
		}
	}
	return ""
}

func (c *closure) commands() (names []string) {
	for _, dir := range binDirs {
		for name, node := range c.root.Get(dir).Children() {
			if c.inFamily(node) {
				names = append(names, name)
			}
		}
	}
	return names
}

func (c *closure) inFamily(node *tree.Node) bool {
	owner := c.root.owners[node]
	return owner != nil && c.family[owner.Source]
}

// take takes a file at its own path, and the links that lead to it.
func (c *closure) take(name string) {
	if c.Omit(name) {
		return
	}
	at, node := tree.Resolve(c.root.Get, name, func(link string) { c.enqueue(link, link) })
	if node != nil && node.Kind == tree.File {
		c.enqueue(at, at)
	}
}

func (c *closure) enqueue(from, to string) {
	if !c.taken[to] && !c.Omit(from) && c.root.owners[c.root.Get(from)] != nil {
		c.taken[to] = true
		c.queue = append(c.queue, item{from: from, to: to})
	}
}

// files returns the tree for what a package gives.
func (c *closure) files(name string) *tree.Tree {
	if c.result.Files[name] == nil {
		c.result.Files[name] = tree.New()
	}
	return c.result.Files[name]
}

// keep lists packages in the result even if they give no file, because the search would go otherwise without them.
func (c *closure) keep(packages ...string) {
	for _, name := range packages {
		c.files(name)
	}
}

// read puts a file into the result, and takes what it needs.
func (c *closure) read(it item) error {
	node := c.root.Get(it.from)
	owner := c.root.owners[node]
	copied := *node
	if node.Kind == tree.Symlink {
		copied.Target = c.linkTarget(it.from, node.Target)
		return c.files(owner.Name).Put(it.to, &copied)
	}
	data, err := tree.ReadAll(node.Content)
	if err != nil {
		return err
	}
	switch f, err := elf.Read(bytes.NewReader(data), int64(len(data))); {
	case errors.Is(err, elf.ErrNotELF):
	case err != nil:
		return fault.Input.Errorf("%w; pin another version", err)
	case f.Machine == c.Arch.Machine() && len(f.Needed) > 0:
		if copied.Content, err = c.relocate(it.from, f, data, node.Content); err != nil {
			return err
		}
	}
	// Libraries come first, as a plugin may count on the libraries that its program has loaded.
	c.takeMentioned(data, owner)
	if c.Complete && node.Executable() && slices.Contains(c.Named, owner.Name) {
		c.takeHelpers(data, owner)
	}
	return c.files(owner.Name).Put(it.to, &copied)
}

// linkTarget spells an absolute target without /bin or /sbin, so that the checks find the target among the files taken.
func (c *closure) linkTarget(name, target string) string {
	if !path.IsAbs(target) || !strings.HasPrefix(name, "/usr/") {
		return target
	}
	dir, _ := c.root.Resolve(path.Dir(target))
	return path.Join(dir, path.Base(target))
}
