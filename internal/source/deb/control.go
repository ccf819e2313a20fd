package deb

import (
	"bytes"
	"cmp"
	"context"
	"path"
	"regexp"
	"strings"

	"pault.ag/go/debian/control"

	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/base/fault"

	"github.com/imgctl/imgctl/internal/artifact/lock"
	"github.com/imgctl/imgctl/internal/format/tree"
	"github.com/imgctl/imgctl/internal/source"
)

// Control is what a package says about itself: its control file and its scripts.
type Control struct {
	pinned lock.Package
	files  *tree.Tree
}

// Controls returns the control data of each of a pin's packages, in their order.
func Controls(ctx context.Context, env source.Env, a arch.Arch, pin lock.Debian) ([]Control, error) {
	trees, err := controlMember.trees(ctx, env, a, pin)
	if err != nil {
		return nil, err
	}
	controls := make([]Control, len(trees))
	for i, files := range trees {
		controls[i] = Control{pinned: pin.Packages[i], files: files}
	}
	return controls, nil
}

// Source is the source package that a package was built from. Debian's advisories go by its name and version.
type Source struct{ Name, Version string }

// controlFields are those of a control file that we read.
type controlFields struct {
	Package, Version, Architecture, Source, Depends string
	PreDepends                                      string `control:"Pre-Depends"`
}

func (c Control) fields() (fields controlFields, _ error) {
	node := c.files.Get("control")
	if node == nil || node.Kind != tree.File {
		return fields, nil
	}
	data, err := tree.ReadAll(node.Content)
	if err != nil {
		return fields, err
	}
	if err := control.Unmarshal(&fields, bytes.NewReader(data)); err != nil {
		return fields, fault.Input.Errorf("Debian package %s has a damaged control file: %w; pin another version", c.pinned.Name, err)
	}
	return fields, nil
}

// Source reads the field `Source: NAME (VERSION)`, which leaves out what is the same as the package's own.
func (c Control) Source() (Source, error) {
	fields, err := c.fields()
	if err != nil {
		return Source{}, err
	}
	name, version, _ := strings.Cut(fields.Source, "(")
	return Source{
		Name:    cmp.Or(strings.TrimSpace(name), c.pinned.Name),
		Version: cmp.Or(strings.Trim(version, " )"), c.pinned.Version),
	}, nil
}

// SourceName returns the name of p's source package, which is also the name of p's folder in the pool.
func SourceName(p lock.Package) string { return path.Base(path.Dir(p.Path)) }

// rebuild ends the version of a package that was built again from an unchanged source.
var rebuild = regexp.MustCompile(`\+b[0-9]+$`)

// Sources returns the source package of each of a pin's packages, in their order.
//
// A cache can hold all that a layer takes from the packages, and no longer the packages themselves. If they cannot be
// fetched either, the layer must still build, so the sources are then inferred from the pin, with a warning.
func Sources(ctx context.Context, env source.Env, a arch.Arch, pin lock.Debian) ([]Source, error) {
	sources := make([]Source, len(pin.Packages))
	controls, err := Controls(ctx, env, a, pin)
	if err != nil && ctx.Err() == nil && fault.ClassOf(err) == fault.Download {
		env.Log.Warnf("the SBOM infers the versions of source packages from those of their packages, which is wrong for a few: %v", err)
		for i, p := range pin.Packages {
			sources[i] = Source{Name: SourceName(p), Version: rebuild.ReplaceAllString(p.Version, "")}
		}
		return sources, nil
	}
	if err != nil {
		return nil, err
	}
	for i, c := range controls {
		if sources[i], err = c.Source(); err != nil {
			return nil, err
		}
	}
	return sources, nil
}
