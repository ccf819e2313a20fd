package ignition

import (
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"
)

// document is the part of Butane's format that we write. Butane's own types would print every unset field.
type document struct {
	Variant  string `yaml:"variant"`
	Version  string `yaml:"version"`
	Ignition struct {
		Proxy    Proxy `yaml:"proxy,omitempty"`
		Security struct {
			TLS struct {
				Authorities []resource `yaml:"certificate_authorities,omitempty"`
			} `yaml:"tls,omitempty"`
		} `yaml:"security,omitempty"`
	} `yaml:"ignition,omitempty"`
	Storage struct {
		Files []file `yaml:"files,omitempty"`
		Links []link `yaml:"links,omitempty"`
	} `yaml:"storage,omitempty"`
	Systemd struct {
		Units []unit `yaml:"units,omitempty"`
	} `yaml:"systemd,omitempty"`
}

// newDocument returns an empty document. Its version gives Ignition's spec 3.4, the newest that all of Flatcar's channels read.
func newDocument() *document { return &document{Variant: "flatcar", Version: "1.1.0"} }

// addText adds a file, in place of any that the OS or a baked disk image has there.
func (d *document) addText(path string, perm mode, text string) {
	d.Storage.Files = append(d.Storage.Files, file{Path: path, Mode: perm, Overwrite: true, Contents: resource{Inline: text}})
}

// addToUnit gives a unit a drop-in. A config lists each unit once.
func (d *document) addToUnit(unitName, name, text string) {
	i := slices.IndexFunc(d.Systemd.Units, func(u unit) bool { return u.Name == unitName })
	if i < 0 {
		i = len(d.Systemd.Units)
		d.Systemd.Units = append(d.Systemd.Units, unit{Name: unitName})
	}
	d.Systemd.Units[i].DropIns = append(d.Systemd.Units[i].DropIns, dropIn{Name: name, Contents: text})
}

// runScript starts the command line of a script in /etc. From Flatcar 4628 on, /etc is mounted noexec, so a script there
// runs only as an argument of its interpreter.
const runScript = "/bin/bash "

type file struct {
	Path      string   `yaml:"path"`
	Mode      mode     `yaml:"mode"`
	Overwrite bool     `yaml:"overwrite,omitempty"`
	Contents  resource `yaml:"contents"`
}

type resource struct {
	Inline       string       `yaml:"inline,omitempty"`
	Source       string       `yaml:"source,omitempty"`
	Verification verification `yaml:"verification,omitempty"`
}

type verification struct {
	Hash string `yaml:"hash,omitempty"`
}

type link struct {
	Path      string `yaml:"path"`
	Target    string `yaml:"target"`
	Overwrite bool   `yaml:"overwrite,omitempty"`
}

type unit struct {
	Name     string   `yaml:"name"`
	Mask     bool     `yaml:"mask,omitempty"`
	Enabled  bool     `yaml:"enabled,omitempty"`
	Contents string   `yaml:"contents,omitempty"`
	DropIns  []dropIn `yaml:"dropins,omitempty"`
}

type dropIn struct {
	Name     string `yaml:"name"`
	Contents string `yaml:"contents"`
}

// mode is a file's permission bits.
type mode int

// MarshalYAML writes the mode in octal.
func (m mode) MarshalYAML() (any, error) {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!int", Value: fmt.Sprintf("0%o", int(m))}, nil
}
