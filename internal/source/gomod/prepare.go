package gomod

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/imgctl/imgctl/internal/artifact/lock"
	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/source"
)

// target chooses the toolchain, the architecture and the compiler of C.
func (ws *workspace) target(ctx context.Context, pin lock.Module, a arch.Arch, b Build) error {
	if err := ws.selectToolchain(ctx, pin); err != nil {
		return err
	}
	// GOGC trades the compiler's memory for time.
	ws.env = append(ws.env, "GOOS=linux", "GOARCH="+string(a), "CGO_ENABLED=0", "GOGC=400")
	if b.Compiler != nil {
		words, err := b.Compiler(ctx)
		if err != nil {
			return err
		}
		cc, err := joinWords(words)
		if err != nil {
			return err
		}
		ws.env = append(ws.env, "CGO_ENABLED=1", "CC="+cc, "CGO_CFLAGS=-O2", "CGO_CPPFLAGS=", "CGO_LDFLAGS=-O2")
	}
	return nil
}

// prepare fetches all that the build needs, so that a failed download is not taken for a failed build.
func (ws *workspace) prepare(ctx context.Context, env source.Env, pin lock.Module, a arch.Arch, b Build, packages []string) error {
	if err := ws.target(ctx, pin, a, b); err != nil {
		return err
	}
	request := pin.Path + "@" + pin.Version
	env.Log.Stepf("fetching Go module %s and what it imports", request)
	info, err := ws.download(ctx, request)
	if err != nil {
		return blameOffline(env, request, err)
	}
	if info.Sum != pin.Sum {
		return fault.Download.Errorf("Go module %s has the sum %s, but the lock has %s; find out why before `imgctl lock --update`",
			request, info.Sum, pin.Sum)
	}
	if err := ws.require(info, b.Siblings); err != nil {
		return err
	}
	return blameOffline(env, request, ws.fetchImports(ctx, info, b, packages))
}

// blameOffline replaces the error of a failed download if --offline is the reason.
func blameOffline(env source.Env, request string, err error) error {
	if err != nil && env.Offline && fault.ClassOf(err) == fault.Download {
		return env.Online("the build of Go module " + request)
	}
	return err
}

func (ws *workspace) fetchImports(ctx context.Context, m downloaded, b Build, packages []string) error {
	for _, name := range b.Packages {
		if _, err := os.Stat(filepath.Join(m.Dir, strings.TrimSuffix(name, ".test"))); err != nil || !filepath.IsLocal(name) {
			return fault.Input.Errorf("Go module %s has no folder %s; `packages:` are relative to the module", m.Path, name)
		}
	}
	libraries, err := ws.list(ctx, b, packages)
	if err != nil {
		const remedy = "check GOPROXY; a module whose go.mod points to its own folders needs `siblings:`"
		return fault.Download.Errorf("cannot get what %s imports: %w\n%s", m.Path, err, remedy)
	}
	if names := strings.Fields(libraries); len(names) > 0 {
		return fault.Input.Errorf("%s is not a main package, and gives no program; correct `packages:`", names[0])
	}
	return nil
}

// list has the go command load the packages with all their imports. It returns the would-be programs that are libraries.
func (ws *workspace) list(ctx context.Context, b Build, packages []string) (libraries string, err error) {
	const notMain = `-f={{if and (not .DepOnly) (ne .Name "main")}}{{.ImportPath}}{{end}}`
	programs, tests := splitTests(packages)
	list := []string{"list", "-deps", notMain, b.tagsFlag()}
	libraries, err = ws.runOn(ctx, programs, list)
	if err != nil {
		return "", err
	}
	_, err = ws.runOn(ctx, tests, append(list, "-test"))
	return libraries, err
}

// selectToolchain has the go command fetch the locked toolchain, unless the user has forbidden that.
func (ws *workspace) selectToolchain(ctx context.Context, pin lock.Module) error {
	installed, err := ws.version(ctx)
	if err != nil || installed == pin.Go {
		return err
	}
	policy, err := ws.run(ctx, "env", "GOTOOLCHAIN")
	if err == nil && strings.TrimSpace(policy) == "local" {
		return fault.Host.Errorf("the lock builds %s with %s, but this host has %s and GOTOOLCHAIN=local; "+
			"install that version, set GOTOOLCHAIN=auto, or run `imgctl lock --update`", pin.Path, pin.Go, installed)
	}
	ws.env = append(ws.env, "GOTOOLCHAIN="+pin.Go)
	return err
}
