// Package testenv gives tests their caches, and the real tools that judge what we write. Only tests import it.
package testenv

import (
	"io"
	"testing"

	"github.com/imgctl/imgctl/internal/cache"
	"github.com/imgctl/imgctl/internal/progress"
	"github.com/imgctl/imgctl/internal/source"
	"github.com/imgctl/imgctl/internal/toolbox"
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
