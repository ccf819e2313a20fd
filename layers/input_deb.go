package layers

import (
	"context"
	"slices"
	"strings"

	"github.com/package-url/packageurl-go"

	"github.com/imgctl/imgctl/internal/arch"
	"github.com/imgctl/imgctl/internal/component"
	"github.com/imgctl/imgctl/internal/lock"
	"github.com/imgctl/imgctl/internal/source"
	"github.com/imgctl/imgctl/internal/source/deb"
	"github.com/imgctl/imgctl/internal/tree"
)

// debInput is the files of the named packages, without those of the packages that they depend on.
type debInput struct {
	spec sourceSpec
	arch arch.Arch
}

func (in debInput) request() string     { return "deb " + strings.Join(in.spec.Deb, " ") }
func (debInput) local() bool            { return false }
func (debInput) fits(pin lock.Pin) bool { return pin.Debian != nil }

func (in debInput) resolve(ctx context.Context, env source.Env) (lock.Pin, error) {
	set, err := deb.Resolve(ctx, env, in.arch, in.spec.Deb)
	set.Packages = slices.DeleteFunc(set.Packages, func(p lock.Package) bool { return !slices.Contains(in.spec.Deb, p.Name) })
	return lock.Pin{Debian: &set}, err
}

func (in debInput) files(ctx context.Context, env source.Env, pin lock.Pin) (*tree.Tree, error) {
	trees, err := deb.Trees(ctx, env, in.arch, pin.Debian.Packages)
	if err != nil {
		return nil, err
	}
	root := tree.New()
	for i, p := range pin.Debian.Packages {
		c := component.New(packageurl.TypeDebian, "debian/"+p.Name, p.Version, "arch", string(in.arch), "distro", pin.Debian.Suite)
		c.SHA256 = p.SHA256
		if err := deb.Install(root, from(trees[i], c)); err != nil {
			return nil, err
		}
	}
	return root, nil
}
