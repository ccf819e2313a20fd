package layers

import (
	"iter"
	"path"
	"slices"
	"strings"

	"github.com/imgctl/imgctl/internal/base/hostpath"
	"github.com/imgctl/imgctl/internal/check"
	"github.com/imgctl/imgctl/internal/format/tree"
	"github.com/imgctl/imgctl/internal/format/unitfile"
)

// neverStarted finds a unit that is meant to be enabled, which no layer can be, and that nothing else starts.
func (s *subject) neverStarted() error {
	for name, file := range s.Tree.Get(hostpath.Units).Children() {
		if file.Kind != tree.File || !unitfile.Startable(name) || slices.Contains(s.Start, name) {
			continue
		}
		installs := check.SettingsIn(file).Section("Install").Words("WantedBy", "RequiredBy", "UpheldBy") != nil
		if installs && !s.mayStart(name) {
			s.warn(check.NeverStarted, path.Join(hostpath.Units, name), "it has an [Install] section, but nothing starts it",
				"list it under `start:` in layer.yaml")
		}
	}
	return nil
}

// mayStart reports whether the node may start a unit of the layer, or leaves it off on purpose.
func (s *subject) mayStart(unit string) bool {
	own := path.Join(hostpath.Units, unit)
	for _, kind := range []string{".socket", ".timer", ".path"} {
		if trigger := strings.TrimSuffix(own, ".service") + kind; s.node.Get(trigger) != nil {
			return true
		}
	}
	// The OS enables its own units, also where a layer has replaced them.
	ofOS := slices.ContainsFunc(s.node.Flatcar.Providers, func(p check.Provider) bool { return p.Layer == nil && p.Tree.Get(own) != nil })
	at, _ := s.node.Unit(unit)
	return ofOS || at == check.Mask || s.anyWiring(func(name, text string) bool {
		return name != own && (path.Base(name) == unit || strings.Contains(text, unit))
	})
}

// mayMake reports whether anything names a path other than to read variables from it.
func (s *subject) mayMake(file string) bool {
	return file == "/etc/environment" || s.node.Unseen != "" || s.anyWiring(func(_, text string) bool {
		return strings.Count(text, file) > strings.Count(text, "EnvironmentFile="+file)
	})
}

// wiringDirs are where a layer has the files that start units and make files.
var wiringDirs = []string{hostpath.Units, hostpath.Tmpfiles, "/usr/lib/udev/rules.d", "/usr/bin", "/usr/local/bin", "/usr/libexec"}

// maxWiring is above the size of a unit or a script, and below that of most compiled programs.
const maxWiring = 64 << 10

// anyWiring reports whether a small file of the config, or of a layer's wiringDirs, passes a test. A link has no text.
func (s *subject) anyWiring(test func(name, text string) bool) bool {
	files := []iter.Seq2[string, *tree.Node]{s.node.Written.All()}
	for _, l := range s.node.Layers {
		for _, dir := range wiringDirs {
			files = append(files, l.Tree.Below(dir))
		}
	}
	for _, below := range files {
		for name, file := range below {
			if file.IsDir() || file.Kind == tree.File && file.Content.Size() > maxWiring {
				continue
			}
			// Packing reports a file that cannot be read.
			if text, _ := check.Text(file); test(name, string(text)) {
				return true
			}
		}
	}
	return false
}
