package gomod

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/imgctl/imgctl/internal/artifact/lock"
	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/format/spool"
	"github.com/imgctl/imgctl/internal/format/tree"
	"github.com/imgctl/imgctl/internal/source"
)

// Build says what to make of a module.
type Build struct {
	// Packages are main packages, relative to the module. PACKAGE.test is the program of a package's tests.
	Packages []string
	Tags     []string
	// Set gives string variables their values, by import path and name.
	Set map[string]string
	// Siblings is the version of the modules that go.mod replaces with folders.
	Siblings string
	// Compiler returns the words of the command that compiles C. Without it, cgo is off.
	Compiler func(context.Context) ([]string, error)
	// Static links the C libraries in.
	Static bool
}

// Tree returns a tree with the programs in its root, named as `go build` names them, and the module's licences.
func Tree(ctx context.Context, env source.Env, pin lock.Module, a arch.Arch, b Build) (*tree.Tree, error) {
	return b.tree(ctx, env, pin, a, func(packages []string) (*workspace, func(), error) {
		ws, remove, err := newWorkspace(env)
		if err != nil {
			return nil, nil, err
		}
		return ws, remove, ws.prepare(ctx, env, pin, a, b, packages)
	})
}

// An opener returns a workspace that is ready to compile some packages. Unless remove is nil it must be called, also after an error.
type opener func(packages []string) (_ *workspace, remove func(), _ error)

func (b Build) tree(ctx context.Context, env source.Env, pin lock.Module, a arch.Arch, open opener) (*tree.Tree, error) {
	args, err := b.arguments()
	if err != nil {
		return nil, err
	}
	var packages []string
	for _, name := range b.Packages {
		packages = append(packages, path.Join(pin.Path, name))
	}
	subject := []string{"go programs", pin.Path, pin.Version, pin.Sum, pin.Go, string(a), b.Siblings, fmt.Sprint(b.Compiler != nil)}
	key := digest.OfStrings(slices.Concat(subject, args, packages)...)
	return spool.Tree(ctx, env.Cache, key, func(w *spool.Writer) (*tree.Tree, error) {
		ws, remove, err := open(packages)
		if remove != nil {
			defer remove()
		}
		if err != nil {
			return nil, err
		}
		done := env.Log.Longf("compiling %s %s (%s)", pin.Path, pin.Version, b.summary())
		defer done()
		if err := ws.compile(ctx, args, packages); err != nil {
			return nil, fault.Input.Errorf("cannot build %s: %w\ncheck `packages:`, `tags:` and the version", pin.Path, err)
		}
		t := tree.New()
		return t, errors.Join(
			collect(w, t, filepath.Join(ws.dir, "bin"), everything, "/", 0o755),
			collect(w, t, ws.module, licenseFile, source.Licenses, 0o644))
	})
}

// splitTests returns the main packages, and the packages whose tests are wanted.
func splitTests(packages []string) (programs, tests []string) {
	for _, name := range packages {
		if tested, ok := strings.CutSuffix(name, ".test"); ok {
			tests = append(tests, tested)
		} else {
			programs = append(programs, name)
		}
	}
	return programs, tests
}

func (ws *workspace) compile(ctx context.Context, args, packages []string) error {
	programs, tests := splitTests(packages)
	bin := filepath.Join(ws.dir, "bin") + "/"
	if _, err := ws.runOn(ctx, programs, append([]string{"build", "-o", bin}, args...)); err != nil {
		return err
	}
	_, err := ws.runOn(ctx, tests, append([]string{"test", "-c", "-vet=off", "-o", bin}, args...))
	return err
}

func (b Build) summary() string {
	if len(b.Packages) > 3 {
		return fmt.Sprintf("%d programs", len(b.Packages))
	}
	return strings.Join(b.Packages, ", ")
}

// arguments returns the flags of a build without paths and debug information. Not even compiling that information saves time.
func (b Build) arguments() ([]string, error) {
	linker := []string{"-s", "-w", "-buildid="}
	if b.Static {
		linker = append(linker, "-linkmode=external", "-extldflags=-static")
	}
	for _, name := range slices.Sorted(maps.Keys(b.Set)) {
		linker = append(linker, "-X", name+"="+b.Set[name])
	}
	ldflags, err := joinWords(linker)
	return []string{"-trimpath", "-buildvcs=false", "-gcflags=all=-dwarf=false", b.tagsFlag(), "-ldflags=" + ldflags}, err
}

func (b Build) tagsFlag() string { return "-tags=" + strings.Join(b.Tags, ",") }

// joinWords quotes as the go command reads -ldflags and CC, with two kinds of quote and no escapes.
func joinWords(words []string) (string, error) {
	quoted := make([]string, len(words))
	for i, word := range words {
		switch {
		case word != "" && !strings.ContainsAny(word, "'\" \t\r\n"):
			quoted[i] = word
		case !strings.Contains(word, "'"):
			quoted[i] = "'" + word + "'"
		case !strings.Contains(word, `"`):
			quoted[i] = `"` + word + `"`
		default:
			return "", fault.Input.Errorf("the go command cannot be given %q; use only one kind of quote in it", word)
		}
	}
	return strings.Join(quoted, " "), nil
}

var (
	everything  = regexp.MustCompile("")
	licenseFile = regexp.MustCompile(`(?i)^(licen[cs]e|copying|notice)([.-][a-z]+)?(\.md|\.txt)?$`)
)

// collect puts the files in dir whose names match into the directory to of t.
func collect(w *spool.Writer, t *tree.Tree, dir string, names *regexp.Regexp, to string, perm tree.Perm) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if !entry.Type().IsRegular() || !names.MatchString(entry.Name()) {
			continue
		}
		content, err := w.AddFile(filepath.Join(dir, entry.Name()))
		if err != nil {
			return err
		}
		if err := t.Put(path.Join(to, entry.Name()), tree.NewFile(perm, content)); err != nil {
			return err
		}
	}
	return err
}
