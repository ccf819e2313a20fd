package pipeline

import (
	"context"
	"fmt"

	"github.com/imgctl/imgctl/images"
	"github.com/imgctl/imgctl/internal/artifact/release"
	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/dist"
	"github.com/imgctl/imgctl/internal/source"
)

// ImageOptions choose what to bake. By default that is each node, for each architecture and for its own platforms.
type ImageOptions struct {
	Node      string
	Arch      arch.Arch
	Platforms []images.Platform
}

func (o ImageOptions) platformsOf(n release.Node) []images.Platform {
	switch {
	case o.Node != "" && o.Node != n.Name, o.Arch != "" && o.Arch != n.Arch:
		return nil
	case len(o.Platforms) > 0:
		return o.Platforms
	}
	return images.PlatformsOf(n)
}

// arches returns the architectures to bake for.
func (o ImageOptions) arches(r release.Release) (chosen []arch.Arch) {
	for _, n := range r.Nodes {
		if o.Arch == "" || o.Arch == n.Arch {
			chosen = append(chosen, n.Arch)
		}
	}
	return chosen
}

// Images bakes the nodes of the last build into dist/images, and adds the disk images to release.json one by one.
func Images(ctx context.Context, env source.Env, projectDir string, options ImageOptions) (baked []release.DiskImage, err error) {
	unlock, err := dist.LockProject(ctx, env.Log, projectDir)
	if err != nil {
		return nil, err
	}
	defer unlock()
	build, err := dist.Open(dist.Dir(projectDir))
	if err != nil {
		return nil, err
	}
	if _, err := build.Release.Select(options.Node, options.Arch); err != nil {
		return nil, err
	}
	WarnIfStale(ctx, env, projectDir, build)
	if build, baked, err = bake(ctx, env, build, options); err != nil {
		return nil, err
	}
	results, err := build.Results(env.Log)
	build.WarnOfUnbooted(env.Log, baked, results)
	return baked, err
}

// bake returns the build with the chosen disk images, and those images.
func bake(ctx context.Context, env source.Env, build dist.Build, options ImageOptions) (_ dist.Build, baked []release.DiskImage, _ error) {
	for _, n := range build.Release.Nodes {
		for _, platform := range options.platformsOf(n) {
			if platform.CheckArch(n.Arch) != nil && platform.CheckArch(options.arches(build.Release)...) == nil {
				env.Log.Warnf("node %s gets no %s disk image for %s, since Flatcar has none", n.Name, platform, n.Arch)
				continue
			}
			image, err := images.BakeNode(ctx, env, build, n, platform)
			if err == nil {
				build, err = build.WithDiskImage(image)
			}
			if err != nil {
				return build, nil, fmt.Errorf("the %s disk image of node %s: %w", platform, n.Name, err)
			}
			baked = append(baked, image)
		}
	}
	return build, baked, nil
}
