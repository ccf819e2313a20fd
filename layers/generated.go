package layers

import (
	"github.com/imgctl/imgctl/internal/artifact/lock"
	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/format/sysext"
	"github.com/imgctl/imgctl/internal/format/tree"
)

// Generated returns a layer of files that imgctl has made itself. start has the units that start at each boot.
func Generated(id string, a arch.Arch, locked lock.Layer, files *tree.Tree, start ...string) (sysext.Layer, error) {
	w := wiring{tree: files, id: id}
	w.boot(start)
	w.extensionRelease(locked, a)
	layer := sysext.Layer{
		ID:       id,
		Version:  locked.FullVersion(),
		Arch:     a,
		Tree:     files,
		Manifest: sysext.Manifest{Components: sysext.ComponentsOf(files), Start: start},
	}
	if w.err != nil {
		return layer, w.err
	}
	return layer, layer.WriteManifest()
}

// ValidID reports whether a layer can have a name.
func ValidID(id string) bool { return idForm.MatchString(id) }
