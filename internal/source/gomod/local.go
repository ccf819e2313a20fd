package gomod

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/mod/modfile"

	"github.com/imgctl/imgctl/internal/artifact/lock"
	"github.com/imgctl/imgctl/internal/artifact/release"
	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/base/userfile"
	"github.com/imgctl/imgctl/internal/format/tree"
	"github.com/imgctl/imgctl/internal/source"
)

// ResolveLocal pins the toolchain for the module in a folder. The module's files are the project's own, and need no pin.
func ResolveLocal(ctx context.Context, env source.Env, dir string) (lock.Module, error) {
	mod, err := readModFile(dir)
	if err != nil {
		return lock.Module{}, err
	}
	ws, remove, err := newLocalWorkspace(env, dir)
	if err != nil {
		return lock.Module{}, err
	}
	defer remove()
	toolchain, err := ws.version(ctx)
	return lock.Module{Path: mod.Module.Mod.Path, Go: toolchain}, err
}

func newLocalWorkspace(env source.Env, dir string) (*workspace, func(), error) {
	ws, remove, err := newWorkspace(env)
	if err == nil {
		ws.main = dir
		// The go command must not edit the user's go.mod. A flag that is not empty keeps the user's own flags out.
		ws.env = append(ws.env, "GOFLAGS=-buildvcs=false")
	}
	return ws, remove, err
}

func readModFile(dir string) (*modfile.File, error) {
	name := filepath.Join(dir, "go.mod")
	data, err := userfile.Read(name)
	if err != nil {
		return nil, fault.Input.Errorf("%w; name the folder with go.mod, and its programs under `packages:`", err)
	}
	mod, err := modfile.Parse(name, data, nil)
	if err == nil && mod.Module == nil {
		err = fmt.Errorf("%s names no module", name)
	}
	if err != nil {
		return nil, fault.Input.Errorf("%w; correct it", err)
	}
	return mod, nil
}

// LocalDigest changes with the files of the module in a folder, and with those of the folders that its go.mod points to.
func LocalDigest(dir string) (digest.SHA256, error) {
	mod, err := readModFile(dir)
	if err != nil {
		return digest.SHA256{}, err
	}
	roots := []string{dir}
	for _, r := range mod.Replace {
		switch {
		case filepath.IsAbs(r.New.Path):
			roots = append(roots, r.New.Path)
		case r.New.Version == "":
			roots = append(roots, filepath.Join(dir, r.New.Path))
		}
	}
	var parts []string
	for _, root := range roots {
		err := fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
			if err != nil {
				return err
			}
			file := filepath.Join(root, name)
			// A module at the top of a repository has git's files and our own output in it.
			_, noRelease := os.Stat(filepath.Join(file, release.Name))
			if entry.IsDir() && (entry.Name() == ".git" || entry.Name() == "dist" && noRelease == nil) {
				return fs.SkipDir
			}
			if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() && entry.Name() != lock.Name {
				sum, _, err := digest.OfFile(file)
				parts = append(parts, name, sum.String())
				return err
			}
			return nil
		})
		if err != nil {
			return digest.SHA256{}, fault.Input.Errorf("reading the Go module in %s: %w", root, err)
		}
	}
	return digest.OfStrings(parts...), nil
}

// LocalTree is Tree for the module in a folder.
func LocalTree(ctx context.Context, env source.Env, dir string, pin lock.Module, a arch.Arch, b Build) (*tree.Tree, error) {
	sum, err := LocalDigest(dir)
	if err != nil {
		return nil, err
	}
	mod, err := readModFile(dir)
	if err != nil {
		return nil, err
	}
	pin.Path, pin.Version, pin.Sum = mod.Module.Mod.Path, "(local)", sum.String()
	return b.tree(ctx, env, pin, a, func([]string) (*workspace, func(), error) {
		ws, remove, err := newLocalWorkspace(env, dir)
		if err != nil {
			return nil, nil, err
		}
		ws.module = dir
		return ws, remove, ws.target(ctx, pin, a, b)
	})
}
