package layers

import (
	"slices"

	"github.com/imgctl/imgctl/internal/artifact/lock"
	"github.com/imgctl/imgctl/internal/base/arch"
)

// boundSource is a source with its placeholders filled in, and the input that it then stands for.
type boundSource struct {
	sourceSpec
	input
	site site
}

func (s sourceSpec) bind(in site) boundSource {
	s = s.expand(in.version, in.arch)
	return boundSource{sourceSpec: s, input: s.kind().input(s, in), site: in}
}

// sources returns the sources that apply to an origin and an architecture. The origin's own come first.
func (d *Definition) sources(origin string, a arch.Arch) []sourceSpec {
	return slices.DeleteFunc(slices.Concat(d.spec.Origins[origin], d.spec.Sources), func(s sourceSpec) bool {
		return len(s.Arch) > 0 && !slices.Contains(s.Arch, a)
	})
}

// bind returns the layer's own sources, and then the sources of the definitions in With. Each such definition has its
// own version, and follows the layer's origin if it has an origin of that name.
func (l Layer) bind(locked lock.Layer, a arch.Arch) []boundSource {
	var bound []boundSource
	add := func(d *Definition, origin string, v Version) {
		for _, s := range d.sources(origin, a) {
			bound = append(bound, s.bind(site{definition: d, layerID: l.Extension(), arch: a, version: v}))
		}
	}
	add(l.Definition, locked.Origin, Version(locked.Version))
	for _, d := range l.With {
		origin := locked.Origin
		if !slices.Contains(d.Origins(), origin) {
			origin = Layer{Definition: d}.origins()[0]
		}
		add(d, origin, d.spec.Version)
	}
	return bound
}
