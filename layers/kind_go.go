package layers

import (
	"context"
	"path/filepath"
	"strings"

	"github.com/package-url/packageurl-go"

	"github.com/imgctl/imgctl/internal/artifact/lock"
	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/format/component"
	"github.com/imgctl/imgctl/internal/format/tree"
	"github.com/imgctl/imgctl/internal/source"
	"github.com/imgctl/imgctl/internal/source/gomod"
	"github.com/imgctl/imgctl/internal/source/toolbox"
)

// goKind is programs that are built from a Go module: a published one, or one in a folder.
type goKind struct {
	Module   string            `yaml:"go" fill:"placeholders" about:"MODULE@VERSION or ./FOLDER, built by go"`
	Packages []string          `yaml:"packages"`
	Tags     []string          `yaml:"tags"`
	Siblings string            `yaml:"siblings" fill:"placeholders"`
	Set      map[string]string `yaml:"set" fill:"placeholders"`
	CGO      bool              `yaml:"cgo"`
	Static   bool              `yaml:"static" about:"With cgo: link the C libraries in, so that the programs need none of the OS's"`
	// Libraries are not in the cache's key: a program either needs one, or is the same without it.
	Libraries []string `yaml:"libraries" about:"Debian packages with the headers and libraries that cgo needs"`
}

func (k goKind) inFolder() bool { return strings.HasPrefix(k.Module, ".") || filepath.IsAbs(k.Module) }

func (k goKind) traits(s sourceSpec) traits {
	t := traits{root: "/usr/bin", licenses: true}
	if (len(k.Libraries) > 0 || k.Static) && !k.CGO {
		t.mistake = s.at.Errorf("`libraries:` and `static:` are for cgo; add `cgo: true`, or remove them")
	}
	if k.inFolder() {
		t.ignores = []string{"siblings"}
		return t
	}
	t.version = func(pin lock.Pin) string { return pin.Module.Version }
	if strings.Contains(k.Module, "{version}") {
		t.newest = func(ctx context.Context, env source.Env, s boundSource) (string, error) {
			version, err := versionOfNewPin(ctx, env, s)
			return strings.TrimSuffix(version, "+incompatible"), err
		}
	}
	return t
}

func (k goKind) input(_ sourceSpec, in site) input {
	if k.inFolder() {
		return localGoInput{goInput: goInput{keys: k, arch: in.arch}, dir: within(in.definition.dir, k.Module)}
	}
	return goInput{keys: k, arch: in.arch}
}

type goInput struct {
	keys goKind
	arch arch.Arch
}

func (in goInput) request() string     { return "go " + in.keys.Module }
func (goInput) local() bool            { return false }
func (goInput) fits(pin lock.Pin) bool { return pin.Module != nil }

func (in goInput) resolve(ctx context.Context, env source.Env) (lock.Pin, error) {
	module, err := gomod.Resolve(ctx, env, in.keys.Module)
	return lock.Pin{Module: &module}, err
}

func (in goInput) build(env source.Env) gomod.Build {
	build := gomod.Build{Packages: in.keys.Packages, Tags: in.keys.Tags, Set: in.keys.Set, Siblings: in.keys.Siblings,
		Static: in.keys.Static}
	if len(build.Packages) == 0 {
		build.Packages = []string{"."}
	}
	if in.keys.CGO {
		build.Compiler = func(ctx context.Context) ([]string, error) {
			return toolbox.Compiler(ctx, env, in.arch, in.keys.Libraries...)
		}
	}
	return build
}

func (in goInput) files(ctx context.Context, env source.Env, pin lock.Pin) (*tree.Tree, error) {
	t, err := gomod.Tree(ctx, env, *pin.Module, in.arch, in.build(env))
	if err != nil {
		return nil, err
	}
	return markAs(t, component.New(packageurl.TypeGolang, pin.Module.Path, pin.Module.Version)), nil
}

// localGoInput is a module in a folder. The lock pins only its toolchain.
type localGoInput struct {
	goInput
	dir string
}

func (in localGoInput) resolve(ctx context.Context, env source.Env) (lock.Pin, error) {
	module, err := gomod.ResolveLocal(ctx, env, in.dir)
	return lock.Pin{Module: &module}, err
}

func (in localGoInput) files(ctx context.Context, env source.Env, pin lock.Pin) (*tree.Tree, error) {
	t, err := gomod.LocalTree(ctx, env, in.dir, *pin.Module, in.arch, in.build(env))
	if err != nil {
		return nil, err
	}
	c := component.New(packageurl.TypeGolang, pin.Module.Path, "")
	c.Local = true
	return markAs(t, c), nil
}
