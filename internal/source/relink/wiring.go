package relink

import (
	"path"
	"slices"
	"strings"

	"github.com/imgctl/imgctl/internal/base/hostpath"
	"github.com/imgctl/imgctl/internal/format/tree"
	"github.com/imgctl/imgctl/internal/format/unitfile"
)

// takeState takes what makes the users and directories of p, which is the package of a command.
func (c *closure) takeState(p *Package) error {
	for name, node := range p.Files.All() {
		dir := path.Dir(name)
		makesState := strings.HasSuffix(dir, "/lib/tmpfiles.d") || strings.HasSuffix(dir, "/lib/sysusers.d")
		switch {
		case c.Omit(name):
		case node.Kind == tree.File && makesState:
			c.take(name)
		case node.IsDir() && strings.HasPrefix(name, "/var/"):
			if err := c.files(p.Name).Put(name, tree.NewDir()); err != nil {
				return err
			}
		}
	}
	return nil
}

// takeWiring takes the family's units and udev rules that run a program that was taken, and the units that those units need.
func (c *closure) takeWiring() error {
	for name, node := range c.root.Below("/usr/lib/udev/rules.d") {
		if node.Kind == tree.File && c.inFamily(node) {
			data, err := tree.ReadAll(node.Content)
			if err != nil {
				return err
			}
			c.takeRules(name, data)
		}
	}
	for name, node := range c.root.Get(hostpath.Units).Children() {
		if node.Kind == tree.File && c.inFamily(node) {
			if err := c.takeUnit(name, node); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *closure) takeRules(name string, data []byte) {
	var programs []string
	for _, p := range unitfile.UdevPrograms(data) {
		programs = append(programs, p.Path)
	}
	needed := c.taken[name] || slices.ContainsFunc(slices.AppendSeq(programs, paths(data)), c.isTakenProgram)
	if c.Omit(name) || !needed {
		return
	}
	c.take(name)
	// Rules name udev's helpers without a path.
	for _, program := range programs {
		if at, node := c.root.Resolve(program); node != nil && c.wanted(at, node, c.root.owners[c.root.Get(name)]) {
			c.take(program)
		}
	}
}

func (c *closure) isTakenProgram(name string) bool {
	if !path.IsAbs(name) {
		name = c.command(name)
	}
	at, node := c.root.Resolve(name)
	return node.Executable() && c.taken[at]
}

func (c *closure) takeUnit(name string, node *tree.Node) error {
	unit, err := readUnit(node)
	if err != nil {
		return err
	}
	file := path.Join(hostpath.Units, name)
	starts := func(p unitfile.Program) bool { return p.Key == "ExecStart" && c.isTakenProgram(p.Path) }
	wanted := c.taken[file] || slices.ContainsFunc(unit.Programs(), starts)
	if c.Omit(file) || !wanted {
		return nil
	}
	socket := strings.TrimSuffix(strings.TrimSuffix(name, path.Ext(name)), "@") + ".socket"
	units := append(unit.Words("Requires", "Wants", "BindsTo", "Sockets"), name, socket)
	if c.Complete {
		units = append(units, companions(name, unit)...)
		if err := c.addAliases(name, unit, c.root.owners[node]); err != nil {
			return err
		}
	}
	for _, needed := range units {
		if file := path.Join(hostpath.Units, unitfile.Template(needed)); c.inFamily(c.root.Get(file)) {
			c.take(file)
		}
	}
	return nil
}
