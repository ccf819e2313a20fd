// Package standin makes container images that stand in for upstream's, from Debian packages, and serves them.
package standin

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"io"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/imgctl/imgctl/internal/arch"
	"github.com/imgctl/imgctl/internal/source"
	"github.com/imgctl/imgctl/internal/source/deb"
	"github.com/imgctl/imgctl/internal/tree"
)

// Busybox returns an image that has /bin/busybox and nothing else. By default it waits to be stopped, as pause does.
func Busybox(ctx context.Context, env source.Env, a arch.Arch) (v1.Image, error) {
	pinned, err := deb.Remembered(ctx, env, a, []string{"busybox-static"}, nil)
	if err != nil {
		return nil, err
	}
	files, err := deb.Tree(ctx, env, a, pinned)
	if err != nil {
		return nil, err
	}
	_, program := files.Resolve("/bin/busybox")
	if !program.Executable() {
		return nil, errors.New("Debian's busybox-static has no /bin/busybox")
	}
	data, err := tree.ReadAll(program.Content)
	if err != nil {
		return nil, err
	}
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	headerErr := w.WriteHeader(&tar.Header{Name: "bin/busybox", Mode: 0o755, Size: int64(len(data))})
	_, err = w.Write(data)
	if err := errors.Join(headerErr, err, w.Close()); err != nil {
		return nil, err
	}
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive.Bytes())), nil })
	if err != nil {
		return nil, err
	}
	base, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: string(a), RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{Entrypoint: []string{"/bin/busybox", "sh", "-c", "trap exit INT TERM; /bin/busybox sleep 100000d & wait"}}})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(base, layer)
}
