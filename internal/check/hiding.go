package check

import (
	"fmt"
	"path"
	"strings"

	"github.com/imgctl/imgctl/internal/hostpath"
	"github.com/imgctl/imgctl/internal/tree"
)

// hiding finds what the layer would hide of the OS, and where it clashes with another layer.
func (s *subject) hiding() error {
	for name, ours := range s.Tree.Below("/usr") {
		for _, p := range s.providers {
			// A clash of two layers is reported once.
			if theirs := p.tree.Get(name); theirs != nil && (p.layer == nil || p.layer.ID < s.ID) && name != "/usr/sbin" {
				s.clash(name, ours, theirs, p)
			}
		}
		if ours.Kind != tree.Dir {
			s.precedence(name)
		}
	}
	return nil
}

func (s *subject) clash(name string, ours, theirs *tree.Node, p provider) {
	switch {
	case ours.IsDir() && theirs.IsDir():
	case ours.Kind == tree.Symlink && ours.Target == theirs.Target, p.layer != nil && ours.Same(theirs):
	case p.layer != nil:
		s.report(Error, name, fmt.Sprintf("%s has a different %s there, and one would hide the other", p.name, theirs.Kind),
			"keep it in one layer only, or put the layers on different nodes")
	case ours.IsDir():
		remedy := "move its files elsewhere"
		if at, _ := s.os.Base.Resolve(name); theirs.Kind == tree.Symlink {
			remedy = "move its files to " + at + ", or elsewhere if that is not below /usr"
		}
		s.report(Error, name, fmt.Sprintf("this directory would replace a %s of %s, and hide all that is reached through it", theirs.Kind, p.name), remedy)
	case !tree.MatchesAny(s.Replaces, name):
		s.report(Error, name, fmt.Sprintf("it would hide a %s of %s, from the OS's own programs too", theirs.Kind, p.name), replaceRemedy(name))
	}
}

func replaceRemedy(name string) string {
	if isLibrary(name) {
		return "keep libraries in a directory of the layer's own, as `deb:` with `commands:` does, or list the path under `replaces:` (pack: --replaces)"
	}
	return "leave it out with `omit:`, or list the path under `replaces:` (pack: --replaces)"
}

// searchedFirst maps directories to those that are searched after them, for programs, libraries and units.
var searchedFirst = map[string][]string{
	"/usr/local/sbin": {"/usr/sbin", "/usr/bin"}, "/usr/local/bin": {"/usr/sbin", "/usr/bin"},
	"/usr/local/lib/systemd/system": {hostpath.Units},
}

// precedence finds files that hide, or are hidden by, one of the same name in another directory.
func (s *subject) precedence(name string) {
	dir, base := path.Dir(name), path.Base(name)
	for _, later := range searchedFirst[dir] {
		other := path.Join(later, base)
		if node, p := s.top(other); node != nil && p.tree != s.Tree && !tree.MatchesAny(s.Replaces, other) && !tree.MatchesAny(s.Replaces, name) {
			s.report(Error, name, fmt.Sprintf("it would be found before %s of %s", other, p.name), replaceRemedy(name))
		}
	}
	if unit, ok := strings.CutPrefix(name, hostpath.Units+"/"); ok && !strings.Contains(unit, "/") &&
		s.os.Base.Get(hostpath.EtcDefaults+"/systemd/system/"+unit) != nil {
		s.report(Warning, name, s.os.Name+" has a unit of this name in /etc, which wins", "give the unit another name")
	}
}
