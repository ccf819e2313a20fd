package layers

import (
	"cmp"
	"maps"
	"regexp"
	"slices"

	"github.com/imgctl/imgctl/internal/artifact/owntests"
	"github.com/imgctl/imgctl/internal/artifact/release"
	"github.com/imgctl/imgctl/internal/base/yamlfile"
	"github.com/imgctl/imgctl/internal/check"
)

// Layer is a definition as a project uses it.
type Layer struct {
	ID string
	// Name is set if the extension and its feed are not called after the ID.
	Name string
	// Series says which versions nodes update to.
	Series     release.Series
	Definition *Definition
	// Version and From, if set, override the definition's.
	Version Version
	From    []string
	// With are further definitions whose contents go into the same layer image.
	With []*Definition
	// At is the layer's entry in the project.
	At yamlfile.Place
}

// idForm is strict, as an ID becomes part of file names, unit names and the names of a registry.
var idForm = regexp.MustCompile(`^[a-z0-9]([a-z0-9._-]{0,62}[a-z0-9])?$`)

// Extension returns the name that the layer has on a node.
func (l Layer) Extension() string { return cmp.Or(l.Name, l.ID) }

// Validate checks what can be checked without any input.
func (l Layer) Validate() error {
	if !ValidID(l.ID) {
		return l.At.Errorf("%q cannot be a layer's name; use up to 64 lower-case letters and digits, with . _ or - between them", l.ID)
	}
	if l.Name != "" && !ValidID(l.Name) {
		return l.At.Key("name").Errorf("%q cannot be an extension's name; "+
			"use up to 64 lower-case letters and digits, with . _ or - between them", l.Name)
	}
	if err := l.Definition.checkOrigins(l.From, l.At.Key("from")); err != nil {
		return err
	}
	for _, origin := range l.origins() {
		sources := slices.Concat(l.Definition.spec.Origins[origin], l.Definition.spec.Sources)
		derivable := slices.ContainsFunc(sources, sourceSpec.hasVersion) && !slices.ContainsFunc(sources, sourceSpec.usesVersion)
		if l.version() == "" && !derivable && !slices.ContainsFunc(sources, sourceSpec.listsVersions) {
			return l.Definition.at.Errorf("the layer needs a version; add one, as in `version: \"1.0.0\"`")
		}
	}
	for _, d := range l.With {
		if d.spec.Version == "" && slices.ContainsFunc(d.allSources(), sourceSpec.usesVersion) {
			return d.at.Errorf("the sources use a version, so add one, as in `version: \"1.0.0\"`")
		}
	}
	return nil
}

// Allowances returns the entries of `allow:` in the layer's definitions.
func (l Layer) Allowances() (all check.Allowances) {
	for _, d := range l.definitions() {
		allowed, _ := check.Allow(d.spec.Allow, l.ID, d.at.Key("allow")) // A definition is valid.
		all = append(all, allowed...)
	}
	return all
}

// Tests returns those of all the layer's definitions.
func (l Layer) Tests() (all []owntests.Test) {
	for _, d := range l.definitions() {
		all = append(all, d.tests...)
	}
	return all
}

func (d *Definition) allSources() []sourceSpec {
	return slices.Concat(append(slices.Collect(maps.Values(d.spec.Origins)), d.spec.Sources)...)
}

func (l Layer) definitions() []*Definition { return append([]*Definition{l.Definition}, l.With...) }

func (l Layer) version() Version { return cmp.Or(l.Version, l.Definition.spec.Version) }

// origins returns the origins that may be used, best first. A layer without any has a single origin, named "".
func (l Layer) origins() []string {
	for _, list := range [][]string{l.From, l.Definition.spec.From, l.Definition.Origins()} {
		if len(list) > 0 {
			return list
		}
	}
	return []string{""}
}
