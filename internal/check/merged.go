package check

import (
	"github.com/imgctl/imgctl/internal/osprofile"
	"github.com/imgctl/imgctl/internal/sysext"
	"github.com/imgctl/imgctl/internal/tree"
)

// Merged is a node's merged file system, for rules outside this package.
type Merged struct{ node, flatcar *node }

// Merge merges layers on an OS.
func Merge(os osprofile.Profile, layers []sysext.Layer) (Merged, error) {
	n := newNode(os, layers)
	flatcar, err := n.meant(layers)
	return Merged{n, flatcar}, err
}

// Resolve follows all links in a path. It returns where they lead, and what is there or nil.
func (f Merged) Resolve(name string) (string, *tree.Node) { return f.node.resolve(name) }

// Unsure reports whether a path that Resolve did not find may be on real nodes after all.
func (f Merged) Unsure(name string) bool {
	_, onFlatcar := f.flatcar.resolve(name)
	return f.node.os.Partial || onFlatcar != nil
}
