// Package check holds the rules for a layer and for the node that it is merged into.
package check

import (
	"errors"
	"fmt"
	"path"

	"github.com/imgctl/imgctl/internal/arch"
	"github.com/imgctl/imgctl/internal/elf"
	"github.com/imgctl/imgctl/internal/hostpath"
	"github.com/imgctl/imgctl/internal/suggest"
	"github.com/imgctl/imgctl/internal/tree"
	"github.com/imgctl/imgctl/internal/unitfile"
)

// Layer is what the checks see of a layer.
type Layer struct {
	ID       string
	Arch     arch.Arch
	Tree     *tree.Tree
	Start    []string
	Replaces []string
}

// Finding is one way in which a layer would harm a node.
type Finding struct {
	Layer  string `json:"layer"`
	Path   string `json:"path"`
	Harm   string `json:"harm"`
	Remedy string `json:"remedy"`
}

func (f Finding) String() string {
	return fmt.Sprintf("layer %s: %s: %s; %s", f.Layer, f.Path, f.Harm, f.Remedy)
}

// Alone returns what is wrong with a layer on any node.
func Alone(l Layer) (findings []Finding, err error) {
	refuse := func(path, harm, remedy string) { findings = append(findings, Finding{l.ID, path, harm, remedy}) }
	if l.Tree.Get("/opt") != nil {
		refuse("/opt", "merging it would make all of the node's /opt read-only", "put the files below /usr, such as in /usr/libexec")
	}
	if l.Tree.Get("/usr/lib/os-release") != nil {
		refuse("/usr/lib/os-release", "systemd refuses a layer that has it", "leave it out with `omit:`")
	}
	var units []string
	for name := range l.Tree.Get(hostpath.Units).Children() {
		units = append(units, name)
	}
	for _, unit := range l.Start {
		if l.Tree.Get(path.Join(hostpath.Units, unit)) == nil && l.Tree.Get(path.Join(hostpath.Units, unitfile.Template(unit))) == nil {
			refuse(path.Join(hostpath.Units, unit), "`start:` names this unit, but there is none", suggest.Hint(unit, units))
		}
	}
	for name, node := range l.Tree.All() {
		if !node.Executable() {
			continue
		}
		r, err := node.Content.Open()
		if err != nil {
			return nil, err
		}
		switch f, err := elf.Read(r, node.Content.Size()); {
		case errors.Is(err, elf.ErrNotELF):
		case err != nil:
			refuse(name, err.Error(), "get the file again")
		case f.Runnable() && f.Machine != l.Arch.Machine():
			refuse(name, fmt.Sprintf("it is built for %s and cannot run on %s", f.Machine, l.Arch), "use the build for that architecture")
		}
		if err := r.Close(); err != nil {
			return nil, err
		}
	}
	return findings, nil
}
