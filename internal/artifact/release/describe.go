package release

import (
	"github.com/imgctl/imgctl/internal/artifact/lock"
	"github.com/imgctl/imgctl/internal/format/component"
	"github.com/imgctl/imgctl/internal/format/sysext"
)

// LayerOf returns the entry of an assembled layer, without its files and without what depends on the OS.
func LayerOf(l sysext.Layer, locked lock.Layer) Layer {
	entry := Layer{
		ID:         l.ID,
		Name:       l.Name,
		Version:    locked.Version,
		Revision:   locked.Revision,
		Arch:       l.Arch,
		Origin:     locked.Origin,
		Start:      l.Start,
		Commands:   l.Commands(),
		Components: append([]component.Component{}, l.Components...), // Never null in JSON.
	}
	for _, name := range entry.Commands {
		if _, program := l.Tree.Resolve("/usr/bin/" + name); program.From != nil {
			entry.Tools = append(entry.Tools, Tool{Command: name, Package: program.From.Name, Version: program.From.Version})
		}
	}
	return entry
}
