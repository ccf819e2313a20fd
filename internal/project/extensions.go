package project

import (
	"errors"
	"regexp"
	"strings"

	"github.com/imgctl/imgctl/internal/check/osprofile"
)

var extensionName = regexp.MustCompile(`^[a-z0-9][a-z0-9.-]*$`)

// validateExtensions checks the names under a node's `flatcarExtensions:`. Whether Flatcar has them is known once it is locked.
func (n Node) validateExtensions() error {
	var errs []error
	for i, name := range n.FlatcarExtensions {
		if !extensionName.MatchString(name) || strings.HasPrefix(name, osprofile.OptionalPrefix) {
			errs = append(errs, n.At.Key("flatcarExtensions").Index(i).Errorf(
				"%q is not the name of an extension; write it as in zfs, python or nvidia-drivers-570", name))
		}
	}
	return errors.Join(errs...)
}

// extensions returns the optional extensions of the OS that any node turns on.
func (p *Project) extensions() (names []string) {
	for _, n := range p.Nodes {
		names = append(names, n.FlatcarExtensions...)
	}
	return sortedSet(names)
}
