package qemutests

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/imgctl/imgctl/images"
	"github.com/imgctl/imgctl/internal/artifact/release"
	"github.com/imgctl/imgctl/internal/lab/guest"
)

// disksOf returns the disk images that have a node baked in.
func disksOf(r release.Release, n release.Node) []release.DiskImage {
	return slices.DeleteFunc(slices.Clone(r.DiskImages), func(disk release.DiskImage) bool { return !disk.Of(n) })
}

// diskFor returns a node's disk image for a platform.
func diskFor(r release.Release, n release.Node, platform images.Platform) (_ release.DiskImage, found bool) {
	for _, disk := range disksOf(r, n) {
		if disk.Platform == string(platform) {
			return disk, true
		}
	}
	return release.DiskImage{}, false
}

// firstDisk returns a disk image of the node under test, for a scenario to which the platform makes no difference.
func (r *rig) firstDisk() release.DiskImage { return disksOf(r.built.Dist.Release, r.node)[0] }

// bakedSpec describes a guest that starts from a disk image, with the user-data of `imgctl ignition --baked` for a launch.
func (r *rig) bakedSpec(ctx context.Context, disk release.DiskImage, launch Launch) (guest.Spec, error) {
	spec := r.ownSpec()
	dir, err := r.scope.Scratch()
	if err != nil {
		return spec, err
	}
	if err := r.built.Dist.Check(disk.Disk); err != nil {
		return spec, err
	}
	spec.Overlay, err = images.Overlay(ctx, r.env, r.lab.Target, images.Platform(disk.Platform), r.built.Dist.Path(disk.Disk), dir)
	if err != nil {
		return spec, err
	}
	launch.Baked = true
	spec.Machine = launch.Machine
	spec.UserData, err = r.pipeline.UserData(ctx, r.built.node(r.node), launch)
	return spec, err
}

// openBaked opens a site that serves no layer image, and describes a guest that starts there from a disk image.
func (r *rig) openBaked(ctx context.Context, disk release.DiskImage, launch Launch) (*guest.Site, guest.Spec, error) {
	spec, err := r.bakedSpec(ctx, disk, launch)
	if err != nil {
		return nil, spec, err
	}
	files := guest.Dirs(r.built.Dist.Dir)
	withoutLayers := func(w http.ResponseWriter, request *http.Request) {
		if strings.HasSuffix(request.URL.Path, ".raw") {
			http.NotFound(w, request)
			return
		}
		files.ServeHTTP(w, request)
	}
	site, err := r.openSite(ctx, guest.Content{Files: http.HandlerFunc(withoutLayers)})
	return site, spec, err
}
