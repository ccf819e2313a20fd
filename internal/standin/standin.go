// Package standin gets the programs and container images that tests need, and serves the images. Where upstream's cannot
// be used, it makes stand-ins from Go modules and from Debian and conda-forge packages.
package standin

import (
	"context"
	"errors"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/imgctl/imgctl/internal/arch"
	"github.com/imgctl/imgctl/internal/ociimage"
	"github.com/imgctl/imgctl/internal/source"
	"github.com/imgctl/imgctl/internal/source/deb"
	"github.com/imgctl/imgctl/internal/tree"
)

func debian(ctx context.Context, env source.Env, a arch.Arch, names ...string) (*tree.Tree, error) {
	pinned, err := deb.Remembered(ctx, env, a, names, nil)
	if err != nil {
		return nil, err
	}
	return deb.Tree(ctx, env, a, pinned)
}

// Busybox returns an image that has /bin/busybox and nothing else. By default it waits to be stopped, as pause does.
func Busybox(ctx context.Context, env source.Env, a arch.Arch) (v1.Image, error) {
	files, err := debian(ctx, env, a, "busybox-static")
	if err != nil {
		return nil, err
	}
	_, program := files.Resolve("/bin/busybox")
	if !program.Executable() {
		return nil, errors.New("Debian's busybox-static has no /bin/busybox")
	}
	root := tree.New()
	if err := root.Put("/bin/busybox", program); err != nil {
		return nil, err
	}
	return ociimage.Cached(ctx, env.Cache, ociimage.Spec{Tree: root, Arch: a,
		Entrypoint: []string{"/bin/busybox", "sh", "-c", "trap exit INT TERM; /bin/busybox sleep 100000d & wait"}})
}

// servers are the repositories that kubeadm pulls a control plane from. Each is named after its program.
var servers = []string{"etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"}

// ServerImages returns the images of a control plane that kubeadm makes, by repository.
func (k Kubernetes) ServerImages(ctx context.Context, env source.Env, a arch.Arch) (map[string]Source, error) {
	images := map[string]Source{}
	if k.Upstream() {
		for _, name := range append([]string{"pause"}, servers...) {
			images[name] = Upstream(Host+"/"+name, a)
		}
		return images, nil
	}
	programs, err := k.ControlPlane(ctx, env, a)
	if err != nil {
		return nil, err
	}
	// conda-forge's programs name a loader.
	libc, err := debian(ctx, env, a, "libc6")
	if err != nil {
		return nil, err
	}
	libc.Remove("/usr/share")
	libc.Remove("/usr/lib/" + a.Triplet() + "/gconv")
	for _, name := range servers {
		root := tree.New()
		_, program := programs.Resolve("/usr/bin/" + name)
		if err := errors.Join(root.Overlay(libc), root.Put("/usr/bin/"+name, program)); err != nil {
			return nil, err
		}
		image, err := ociimage.Cached(ctx, env.Cache, ociimage.Spec{Tree: root, Arch: a})
		if err != nil {
			return nil, err
		}
		images[name] = StandIn(image)
	}
	return images, nil
}
