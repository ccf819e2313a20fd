// Package testenv gives tests their caches, and the real tools that judge what we write. Only tests import it.
package testenv

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/base/cache"
	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/base/progress"
	"github.com/imgctl/imgctl/internal/format/tree"
	"github.com/imgctl/imgctl/internal/source"
	"github.com/imgctl/imgctl/internal/source/conda"
	"github.com/imgctl/imgctl/internal/source/toolbox"
)

// Private returns an environment with an empty cache. Its progress goes to log.
func Private(tb testing.TB, log io.Writer) source.Env {
	tb.Helper()
	c, err := cache.Open(tb.TempDir())
	if err != nil {
		tb.Fatal(err)
	}
	return source.Env{Cache: c, Log: progress.New(log)}
}

// Shared returns an environment with the user's own cache, so that packages are fetched once and not for each run.
func Shared(tb testing.TB) source.Env {
	tb.Helper()
	c, err := cache.Default()
	if err != nil {
		tb.Fatal(err)
	}
	return source.Env{Cache: c, Log: progress.New(tb.Output())}
}

// Tools returns a group of the toolbox. A tool that cannot be had fails the test, and never skips it.
func Tools(tb testing.TB, group toolbox.Group) toolbox.Box {
	tb.Helper()
	box, err := toolbox.Open(tb.Context(), Shared(tb), group)
	if err != nil {
		tb.Fatal(err)
	}
	return box
}

// Unsquashfs runs the real unsquashfs, and returns its standard output.
func Unsquashfs(tb testing.TB, args ...string) string {
	tb.Helper()
	out, err := Tools(tb, toolbox.Filesystems).Run(tb.Context(), "unsquashfs", args...)
	if err != nil {
		tb.Fatal(err)
	}
	return out
}

// Conda returns the path of a program that needs nothing but its own package of conda-forge.
func Conda(tb testing.TB, request, program string) string {
	tb.Helper()
	NeedMicromamba(tb)
	ctx, env := tb.Context(), Shared(tb)
	dir, err := env.Cache.Dir(ctx, "test-programs", digest.OfStrings(request), func(dir string) error {
		pin, err := conda.Resolve(ctx, env, request, arch.Host())
		if err != nil {
			return err
		}
		files, err := conda.Tree(ctx, env, pin, arch.Host())
		if err != nil {
			return err
		}
		f, err := os.OpenFile(filepath.Join(dir, program), os.O_CREATE|os.O_WRONLY, 0o755)
		if err != nil {
			return err
		}
		return errors.Join(tree.Copy(f, files.Get("/bin/"+program).Content), f.Close())
	})
	must(tb, err)
	return filepath.Join(dir, program)
}

// NeedMicromamba skips a test on a host that cannot fetch from conda-forge. In CI it fails the test.
func NeedMicromamba(tb testing.TB) {
	tb.Helper()
	if _, err := exec.LookPath("micromamba"); err == nil {
		return
	}
	const reason = "this test takes packages from conda-forge, and micromamba is not on the PATH"
	if os.Getenv("CI") != "" {
		tb.Fatal(reason + "; install it, since CI skips nothing")
	}
	tb.Skip(reason)
}
