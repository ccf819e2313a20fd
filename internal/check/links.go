package check

import (
	"path"
	"slices"

	"github.com/imgctl/imgctl/internal/hostpath"
	"github.com/imgctl/imgctl/internal/tree"
)

// links finds symbolic links that lead nowhere on the node.
func (s *subject) links() error {
	for name, link := range s.Tree.Below("/usr") {
		if link.Kind != tree.Symlink || tree.Within(name, "/usr/share/doc") || tree.Within(name, "/usr/share/man") {
			continue
		}
		at, node := s.resolve(name)
		if alternative := tree.Within(at, "/etc/alternatives"); node != nil || !fixed(at) && !alternative {
			continue
		}
		severity := Warning
		if slices.Contains(searchPath, path.Dir(name)) || tree.Within(name, hostpath.Units) {
			severity = Error
		}
		s.report(severity, name, "this link leads to "+at+", which the node would not have",
			s.elsewhere(at, "add that file, correct the link, or leave it out with `omit:`"))
	}
	return nil
}
