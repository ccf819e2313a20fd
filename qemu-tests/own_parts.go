package qemutests

import (
	"path"
	"regexp"
	"strings"

	"github.com/coreos/ignition/v2/config/v3_4/types"

	"github.com/imgctl/imgctl/internal/artifact/release"
	"github.com/imgctl/imgctl/internal/base/hostpath"
	rules "github.com/imgctl/imgctl/internal/check"
	"github.com/imgctl/imgctl/internal/dist"
	"github.com/imgctl/imgctl/internal/format/sysext"
	"github.com/imgctl/imgctl/internal/format/unitfile"
)

// ownParts has what a node's layers and its config put into a guest. The OS's own units are left out of the checks, since
// some cannot work without a network.
type ownParts struct {
	// files has paths on the node.
	files map[string]bool
	// units has each unit that one of the files is, changes or starts. For an instance it may have only the template.
	units   map[string]bool
	modules map[string]bool
	// fallbacks has the files of tmpfiles.d whose lines may give way to those of the OS or of another layer.
	fallbacks map[string]bool
}

func newOwnParts() ownParts {
	return ownParts{files: map[string]bool{}, units: map[string]bool{}, modules: map[string]bool{}, fallbacks: map[string]bool{}}
}

// ownPartsOf reads the layer images of a node, and its config if it has one.
func ownPartsOf(b dist.Build, n release.Node) (ownParts, error) {
	parts := newOwnParts()
	if !isMinimal(n) {
		config, err := b.Config(n)
		if err != nil {
			return parts, err
		}
		parts.addConfig(config)
	}
	return parts, b.ReadLayers(n, parts.addLayers)
}

func (p ownParts) addConfig(config types.Config) {
	for _, f := range config.Storage.Files {
		text, _ := rules.Inline(f.Contents) // The build has unpacked it.
		p.add(f.Path, string(text))
	}
	for _, l := range config.Storage.Links {
		p.add(l.Path, "")
	}
	for _, u := range config.Systemd.Units {
		if u.Contents != nil || rules.Value(u.Enabled) {
			p.add(path.Join(rules.AdminUnits, u.Name), "")
		}
		for _, d := range u.Dropins {
			p.add(path.Join(rules.AdminUnits, rules.DropIn(u.Name, d.Name).Name), "")
		}
	}
}

func (p ownParts) addLayers(layers []sysext.Layer) error {
	for _, l := range layers {
		p.fallbacks[hostpath.Fallbacks(l.Extension())] = true
		for _, unit := range l.Start {
			p.units[unit] = true
		}
		for name, file := range l.Tree.All() {
			if file.IsDir() {
				continue
			}
			if path.Dir(name) != rules.LayerModules {
				file = nil
			}
			text, err := rules.Text(file)
			if err != nil {
				return err
			}
			p.add(strings.TrimPrefix(name, hostpath.Factory(l.Extension())), string(text))
		}
	}
	return nil
}

// unitPath matches a unit's file, one of its drop-ins, or a link that starts it. A drop-in for a target only starts other units.
var unitPath = regexp.MustCompile(`/systemd/system/(?:[^/]+\.(?:wants|requires|upholds)/)?([^/]+?)(\.d/[^/]+)?$`)

// add takes a file. Its text counts only in a list of modules.
func (p ownParts) add(name, text string) {
	p.files[name] = true
	if match := unitPath.FindStringSubmatch(name); match != nil && (match[2] == "" || path.Ext(match[1]) != ".target") {
		p.units[match[1]] = true
	}
	if path.Base(path.Dir(name)) == "modules-load.d" {
		for _, module := range rules.ModulesIn(text) {
			p.modules[module] = true
		}
	}
}

func (p ownParts) hasUnit(name string) bool { return p.units[name] || p.units[unitfile.Template(name)] }
