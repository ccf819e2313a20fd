package images

import (
	"context"
	"errors"
	"os"
	"path"
	"path/filepath"

	"github.com/imgctl/imgctl/ignition"
	"github.com/imgctl/imgctl/internal/artifact/netboot"
	"github.com/imgctl/imgctl/internal/artifact/release"
	"github.com/imgctl/imgctl/internal/baseos"
	"github.com/imgctl/imgctl/internal/dist"
	"github.com/imgctl/imgctl/internal/source"
)

// addNetboot adds the OS's kernel and initrd to the build, and the config that installs a node's disk image.
func addNetboot(
	ctx context.Context, env source.Env, baking dist.Baking, target baseos.Target, n release.Node, disk release.File,
) (added release.Netboot, err error) {
	kernel, initrd, err := target.OS.Netboot(ctx, env, target.Arch)
	if err != nil {
		return release.Netboot{}, err
	}
	installer, err := ignition.Installer(disk)
	if err != nil {
		return release.Netboot{}, err
	}
	if err := os.WriteFile(filepath.Join(baking.Dir, path.Base(netboot.InstallerPath(n))), installer.Ignition, 0o644); err != nil {
		return release.Netboot{}, err
	}
	var kernelErr, initrdErr error
	added.Kernel, kernelErr = baking.TakeCopy(kernel, netboot.KernelPath(n.Arch))
	added.Initrd, initrdErr = baking.TakeCopy(initrd, netboot.InitrdPath(n.Arch))
	added.Installer, err = baking.Take(netboot.InstallerPath(n))
	return added, errors.Join(kernelErr, initrdErr, err)
}
