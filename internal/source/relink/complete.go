package relink

import (
	"bytes"
	"path"
	"slices"
	"strings"

	"github.com/imgctl/imgctl/internal/base/hostpath"
	"github.com/imgctl/imgctl/internal/format/tree"
	"github.com/imgctl/imgctl/internal/format/unitfile"
)

// This file has what a search takes only with Request.Complete.

// takeOwn takes what belongs to p as a whole: its udev rules, the files that its script installs, its groups, and the units
// that run one of its helpers.
func (c *closure) takeOwn(p *Package) error {
	c.result.Groups = append(c.result.Groups, p.Groups...)
	for _, name := range p.Installs {
		c.take(name)
	}
	for _, dir := range []string{"/usr/lib/udev/rules.d", hostpath.Units} {
		for name, node := range c.root.Below(dir) {
			if node.Kind != tree.File || c.root.owners[node] != p {
				continue
			}
			runs, err := c.runsHelper(node, p)
			if err != nil {
				return err
			}
			if runs || path.Ext(name) == ".rules" {
				c.take(name)
			}
		}
	}
	return nil
}

// runsHelper reports whether a file is a unit that starts a program of p which is no command.
func (c *closure) runsHelper(file *tree.Node, p *Package) (bool, error) {
	unit, err := readUnit(file)
	return slices.ContainsFunc(unit.Programs(), func(program unitfile.Program) bool {
		at, node := c.root.Resolve(program.Path)
		isHelper := node.Executable() && c.root.owners[node] == p && !slices.Contains(binDirs, path.Dir(at))
		return program.Key == "ExecStart" && isHelper && !c.Omit(at) && c.wanted(at, node, p)
	}), err
}

func readUnit(file *tree.Node) (unitfile.Unit, error) {
	data, err := tree.ReadAll(file.Content)
	if err != nil {
		return nil, err
	}
	return unitfile.Parse(data)
}

// takeHelpers takes the programs of owner that a compiled program names without their folder.
func (c *closure) takeHelpers(program []byte, owner *Package) {
	for name, node := range owner.Files.All() {
		if !node.Executable() || strings.Contains(name, ".so") {
			continue
		}
		at, _ := c.root.Resolve(name)
		// In a program, a text ends with a zero byte.
		word := path.Base(name) + "\x00"
		named := bytes.Contains(program, []byte("\x00"+word)) || bytes.Contains(program, []byte("%s/"+word))
		if named && tree.Within(at, "/usr") && c.wanted(at, node, owner) && c.loadable(at, node) {
			c.take(at)
		}
	}
}

// companions returns the units that start a unit by time or by a path, or that are installed with it.
func companions(name string, unit unitfile.Unit) []string {
	stem := strings.TrimSuffix(name, path.Ext(name))
	return append(unit.Words("Also"), stem+".timer", stem+".path")
}

// addAliases makes the links that enabling a unit would make for its other names.
func (c *closure) addAliases(name string, unit unitfile.Unit, owner *Package) error {
	for _, alias := range unit.Words("Alias") {
		link := path.Join(hostpath.Units, alias)
		if path.Dir(link) != hostpath.Units || c.Omit(link) || c.root.Get(link) != nil {
			continue
		}
		if err := c.files(owner.Name).Put(link, tree.NewSymlink(name)); err != nil {
			return err
		}
	}
	return nil
}
