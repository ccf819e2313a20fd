package unitfile

import (
	"bytes"
	"slices"
	"strings"

	"github.com/coreos/go-systemd/v22/unit"
	"github.com/kballard/go-shellquote"
)

// Unit is the settings of a unit file or a drop-in.
type Unit []*unit.UnitOption

// Parse reads a unit file.
func Parse(data []byte) (Unit, error) {
	return unit.DeserializeOptions(bytes.NewReader(data))
}

// Values returns what is assigned to a key, since the last empty assignment.
func (u Unit) Values(key string) []string {
	var values []string
	for _, option := range u {
		if option.Name == key {
			if values = append(values, strings.ReplaceAll(option.Value, "\\\n", " ")); option.Value == "" {
				values = nil
			}
		}
	}
	return values
}

// Words returns the words that are assigned to some keys.
func (u Unit) Words(keys ...string) []string {
	var words []string
	for _, key := range keys {
		words = append(words, strings.Fields(strings.Join(u.Values(key), " "))...)
	}
	return words
}

// Program is what an Exec setting runs.
type Program struct {
	Key string
	// Path may be a bare name.
	Path string
	// Optional is set if its failure is ignored.
	Optional bool
}

var execKeys = []string{"ExecCondition", "ExecStartPre", "ExecStart", "ExecStartPost", "ExecReload", "ExecStopPre", "ExecStop", "ExecStopPost"}

// Programs returns those of all Exec settings.
func (u Unit) Programs() []Program {
	var programs []Program
	for _, key := range execKeys {
		for _, value := range u.Values(key) {
			first := strings.Fields(value + " -")[0]
			if words, err := shellquote.Split(value); err == nil && len(words) > 0 && strings.ContainsAny(first, `"'`) {
				first = words[0]
			}
			path := strings.TrimLeft(first, "@-:+!|")
			programs = append(programs, Program{key, path, strings.Contains(first[:len(first)-len(path)], "-")})
		}
	}
	return slices.DeleteFunc(programs, func(p Program) bool { return p.Path == "" })
}
