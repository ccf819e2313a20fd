package gomod

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/imgctl/imgctl/internal/base/command"
	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/source"
)

// workspace is a scratch module in which the go command runs.
type workspace struct {
	dir string
	env []string
	// main, if set, is a module of the user's, in which the go command runs instead.
	main string
	// module is where the go command has unpacked the module that is required.
	module string
}

// newWorkspace keeps the user's settings for reaching modules, and overrides the settings that would change the output.
func newWorkspace(env source.Env) (*workspace, func(), error) {
	if _, err := exec.LookPath("go"); err != nil {
		return nil, nil, fault.Host.Errorf("building from source needs Go, which is not on PATH; " +
			"install it, or choose another origin with `from:`")
	}
	dir, remove, err := env.Cache.Scratch()
	if err != nil {
		return nil, nil, err
	}
	ws := &workspace{dir: dir}
	ws.env = append(os.Environ(),
		"GO111MODULE=on", "GOWORK=off", "GOFLAGS=-mod=mod", "GOTMPDIR="+dir,
		"GOAMD64=v1", "GOARM64=v8.0", "GOEXPERIMENT=", "GOFIPS140=off")
	if env.Offline {
		ws.env = append(ws.env, "GOPROXY=off")
	}
	// A go.mod of its own keeps the go command from finding a go.mod above the cache.
	if err := ws.write("go.mod", []byte("module scratch\n")); err != nil {
		remove()
		return nil, nil, err
	}
	return ws, remove, nil
}

func (ws *workspace) run(ctx context.Context, args ...string) (string, error) {
	cmd := command.New(ctx, "go", args...)
	cmd.Dir = cmp.Or(ws.main, ws.dir)
	cmd.Env = ws.env
	return command.Output(cmd)
}

// runOn runs the go command on packages, unless there are none.
func (ws *workspace) runOn(ctx context.Context, packages, args []string) (string, error) {
	if len(packages) == 0 {
		return "", nil
	}
	return ws.run(ctx, slices.Concat(args, packages)...)
}

func (ws *workspace) version(ctx context.Context) (string, error) {
	out, err := ws.run(ctx, "env", "GOVERSION")
	version, _, _ := strings.Cut(strings.TrimSpace(out), " ")
	return version, err
}

// downloaded is the answer of `go mod download -json`.
type downloaded struct{ Path, Version, Sum, GoMod, Dir, Error string }

func (ws *workspace) download(ctx context.Context, request string) (downloaded, error) {
	var info downloaded
	out, err := ws.run(ctx, "mod", "download", "-json", "--", request)
	if json.Unmarshal([]byte(out), &info) == nil && info.Error != "" {
		err = errors.New(info.Error)
	}
	if err != nil {
		return info, fault.Download.Errorf("cannot get Go module %s: %w; check its path and version, and GOPROXY", request, err)
	}
	return info, nil
}

func (ws *workspace) write(name string, data []byte) error {
	return os.WriteFile(filepath.Join(ws.dir, name), data, 0o644)
}
