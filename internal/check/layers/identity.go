package layers

import (
	"path"
	"strings"

	"github.com/imgctl/imgctl/internal/base/hostpath"
	"github.com/imgctl/imgctl/internal/check"
	"github.com/imgctl/imgctl/internal/format/tree"
)

// identity finds files that would be the same on all nodes and must not be.
func (s *subject) identity() error {
	for name, file := range s.Tree.All() {
		what := check.IdentityOf(name)
		isIdentity := what != "" && !tree.Within(name, "/usr/share/doc")
		if isIdentity && (file.Kind == tree.File || s.shipped(file.Target)) {
			s.refuseShared(name, what)
		}
		if path.Dir(name) != hostpath.Tmpfiles {
			continue
		}
		text, err := check.Text(file)
		if err != nil {
			return err
		}
		for line := range strings.Lines(string(text)) {
			if what := s.sharedBy(line); what != "" {
				s.refuseShared(name, what)
			}
		}
	}
	return nil
}

func (s *subject) refuseShared(name, what string) {
	s.refuse(check.SharedIdentity, name, "every node would get the same "+what,
		"leave it out with `omit:`, and have a unit make it on the node")
}

// shipped reports whether an absolute path leads to a file that all nodes have alike.
func (s *subject) shipped(name string) bool {
	at, file := s.node.Resolve(name)
	return file != nil && file.Kind == tree.File && check.Fixed(at)
}

// sharedBy returns the identity that a line of tmpfiles.d gives all nodes alike, or "".
func (s *subject) sharedBy(line string) string {
	const typeField, pathField, argumentField = 0, 1, 6
	fields := strings.Fields(line)
	if len(fields) <= argumentField {
		return ""
	}
	argument := strings.Join(fields[argumentField:], " ")
	same := false
	switch fields[typeField][0] {
	case 'f', 'F', 'w':
		same = argument != "-" && !strings.Contains(argument, "%")
	case 'C', 'L':
		// A source that has an identity's name gets a finding of its own.
		same = check.IdentityOf(argument) == "" && s.shipped(argument)
	}
	if !same {
		return ""
	}
	return check.IdentityOf(fields[pathField])
}
