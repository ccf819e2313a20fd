package preload

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/imgctl/imgctl/internal/artifact/lock"
	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/base/command"
	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/format/tree"
	"github.com/imgctl/imgctl/internal/source"
	"github.com/imgctl/imgctl/layers"
)

// Kubeadm is the node's layer of Kubernetes.
type Kubeadm struct {
	Layer  layers.Layer
	Locked lock.Layer
}

// images asks kubeadm itself, since a patch release may take another etcd or CoreDNS.
func (k Kubeadm) images(ctx context.Context, env source.Env) ([]string, error) {
	const remedy = "write out the names that `kubeadm config images list` prints"
	if runtime.GOOS != "linux" {
		return nil, fault.Host.Errorf("only Linux can run the layer's kubeadm; run `imgctl lock` there, or " + remedy)
	}
	files, err := k.forHost(ctx, env)
	if err != nil {
		return nil, err
	}
	_, program := files.Resolve("/usr/bin/kubeadm")
	if !program.Executable() {
		return nil, fault.Input.Errorf("layer %s has no kubeadm; %s", k.Layer.ID, remedy)
	}
	dir, release, err := env.Cache.Scratch()
	if err != nil {
		return nil, err
	}
	defer release()
	f, err := os.OpenFile(filepath.Join(dir, "kubeadm"), os.O_WRONLY|os.O_CREATE, 0o755)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(tree.Copy(f, program.Content), f.Close()); err != nil {
		return nil, err
	}
	// With a version, kubeadm asks no server.
	said, err := command.Output(command.New(ctx, f.Name(), "config", "images", "list", "--kubernetes-version=v"+k.Locked.Version))
	if err != nil {
		return nil, fault.Host.Errorf("the layer's kubeadm does not list its container images: %w; %s", err, remedy)
	}
	return strings.Fields(said), nil
}

// forHost returns the layer's files for this host, whose architecture the project need not have.
func (k Kubeadm) forHost(ctx context.Context, env source.Env) (_ *tree.Tree, err error) {
	locked := k.Locked
	if _, pinned := locked.Inputs[arch.Host()]; !pinned {
		k.Layer.With = nil
		if locked, err = k.Layer.Lock(ctx, env, []arch.Arch{arch.Host()}, locked, false); err != nil {
			return nil, err
		}
	}
	assembled, err := k.Layer.Assemble(ctx, env, arch.Host(), locked)
	return assembled.Tree, err
}
