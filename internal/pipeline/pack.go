package pipeline

import (
	"context"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/imgctl/imgctl/internal/arch"
	"github.com/imgctl/imgctl/internal/fault"
	"github.com/imgctl/imgctl/internal/lock"
	"github.com/imgctl/imgctl/internal/release"
	"github.com/imgctl/imgctl/internal/source"
	"github.com/imgctl/imgctl/layers"
)

// Pack makes one layer into the file output, which appears whole or not at all.
func Pack(ctx context.Context, env source.Env, l layers.Layer, a arch.Arch, time uint32, output string) (release.File, error) {
	if info, err := os.Stat(output); err == nil && !info.Mode().IsRegular() {
		return release.File{}, fault.Input.Errorf("%s is not a regular file; give -o the name of the image, as in %s.raw", output, l.ID)
	}
	locked, err := l.Lock(ctx, env, []arch.Arch{a}, lock.Layer{}, false)
	if err != nil {
		return release.File{}, err
	}
	assembled, err := l.Assemble(ctx, env, a, locked)
	if err != nil {
		return release.File{}, err
	}
	if err := checkLayers(env, assembled); err != nil {
		return release.File{}, err
	}
	if err := os.MkdirAll(filepath.Dir(output), 0o755); err != nil {
		return release.File{}, err
	}
	pending, err := renameio.NewPendingFile(output, renameio.WithTempDir(filepath.Dir(output)), renameio.WithPermissions(0o644))
	if err != nil {
		return release.File{}, err
	}
	defer func() { _ = pending.Cleanup() }() // After the rename there is nothing to clean up.
	file := release.File{Path: output}
	if file.SHA256, file.Size, err = layers.Pack(ctx, pending.File, assembled.Tree, time); err != nil {
		return release.File{}, err
	}
	return file, pending.CloseAtomicallyReplace()
}
