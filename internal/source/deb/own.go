package deb

import (
	"context"
	"path"
	"regexp"
	"strings"

	"github.com/imgctl/imgctl/internal/artifact/lock"
	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/source"
)

// Own describes a package that is in no archive of Debian's, and whose file the cache has.
// Trees and Controls take the result as they take any pinned package. needs names the packages that it depends on.
func Own(ctx context.Context, env source.Env, a arch.Arch, name string, sum digest.SHA256) (p lock.Package, needs []string, _ error) {
	p = lock.Package{Name: name, SHA256: sum}
	controls, err := Controls(ctx, env, a, lock.Debian{Packages: []lock.Package{p}})
	if err != nil {
		return p, nil, err
	}
	fields, err := controls[0].fields()
	switch {
	case err != nil:
		return p, nil, err
	case !packageName.MatchString(fields.Package):
		return p, nil, fault.Input.Errorf("%s has no valid name in its control file; name a .deb file", name)
	case fields.Architecture != "all" && fields.Architecture != string(a):
		return p, nil, fault.Input.Errorf("%s is for %.40q, and the layer is built for %s; "+
			"write {goarch} in its name, or limit it with `arch:`",
			name, fields.Architecture, a)
	}
	p.Name, p.Version = fields.Package, fields.Version
	// SourceName goes by the folder.
	p.Path = path.Join(p.Name, path.Base(name))
	for need := range strings.SplitSeq(fields.PreDepends+","+fields.Depends, ",") {
		if first := firstName.FindString(need); first != "" {
			needs = append(needs, first)
		}
	}
	return p, needs, nil
}

var (
	firstName   = regexp.MustCompile(`[a-z0-9][a-z0-9+.-]+`)
	packageName = regexp.MustCompile(`^` + firstName.String() + `$`)
)
