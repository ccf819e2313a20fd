package relink

import (
	"slices"

	"github.com/imgctl/imgctl/internal/format/tree"
)

// Whole is Take for all files of the named packages, unchanged. What they need has to be on the node.
func Whole(packages []Package, named []string) (Result, error) {
	installed, err := Install(packages)
	result := Result{Files: map[string]*tree.Tree{}, Installed: installed}
	for _, p := range packages {
		if slices.Contains(named, p.Name) {
			// A link to another package's documentation would dangle, and init scripts mean nothing to systemd.
			p.Files.Remove("/usr/share/doc")
			p.Files.Remove("/etc/init.d")
			result.Files[p.Name] = p.Files
			result.Users = append(result.Users, p.Users...)
			result.Groups = append(result.Groups, p.Groups...)
		}
	}
	return result, err
}
