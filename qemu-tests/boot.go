package qemutests

import (
	"cmp"
	"context"
	"math"
	"net/http"

	"github.com/imgctl/imgctl/images"
	"github.com/imgctl/imgctl/internal/artifact/evidence"
	"github.com/imgctl/imgctl/internal/artifact/release"
	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/lab/guest"
	"github.com/imgctl/imgctl/internal/lab/vm"
	"github.com/imgctl/imgctl/internal/source"
)

// Use works in root's shell of a guest. Its context ends if the guest does.
type Use = func(ctx context.Context, shell *vm.Shell) error

// Start says what a guest starts from, beyond its node. Each field may be empty.
type Start struct {
	// Platform is that of the node's disk image.
	Platform images.Platform
	Machine  release.Machine
	// UserData takes the place of the node's config.
	UserData []byte
	// Published is a directory that answers at the project's address, before the build does.
	Published string
}

// disk returns the disk image to start from, which is empty for the OS's own.
func (s Start) disk(r release.Release, node release.Node) (release.DiskImage, error) {
	platform := s.Platform
	if platform == "" && s.Machine.Baked {
		platform = images.PlatformsOf(node)[0]
	}
	disk, found := diskFor(r, node, platform)
	if platform != "" && !found {
		return disk, fault.Input.Errorf("node %s has no disk image for %s; run `imgctl image %[1]s --platform %[2]s`", node.Name, platform)
	}
	return disk, nil
}

// open opens a site, and describes the guest.
func (s Start) open(ctx context.Context, r *rig, disk release.DiskImage) (site *guest.Site, spec guest.Spec, err error) {
	if disk.Platform != "" {
		return r.openBaked(ctx, disk, Launch{Machine: s.Machine})
	}
	spec = r.ownSpec()
	spec.UserData = s.UserData
	files := http.NewServeMux()
	files.Handle("/", guest.Dirs(cmp.Or(s.Published, r.built.Dist.Dir), r.built.Dist.Dir))
	if s.Machine.Name != "" {
		spec.Machine = s.Machine
		if spec.UserData, err = r.built.Dist.Read(s.Machine.Ignition); err != nil {
			return nil, spec, err
		}
		// A machine asks for the node's config by its published name.
		files.HandleFunc("/"+r.node.Ignition.PathWithDigest(), func(w http.ResponseWriter, request *http.Request) {
			http.ServeFile(w, request, r.built.Dist.Path(r.node.Ignition))
		})
	}
	site, err = r.openSite(ctx, guest.Content{Files: files})
	return site, spec, err
}

// Boot starts the request's first node as a suite would, and hands over its shell. It leaves no evidence.
func Boot(ctx context.Context, env source.Env, request Request, start Start, use Use) error {
	node := request.Nodes[0]
	disk, err := start.disk(request.Build.Release, node)
	if err != nil {
		return err
	}
	if err := request.obstacles(node); err != nil {
		return err
	}
	dir, remove, err := env.Cache.Scratch()
	if err != nil {
		return err
	}
	defer remove()
	run := &suiteRun{env: env, request: request}
	if run.record, err = evidence.Begin(dir, evidence.Run{Suite: "boot"}); err != nil {
		return err
	}
	lab, err := guest.Prepare(ctx, env, request.Target)
	if err != nil {
		return err
	}
	r := run.setupRig(lab, node, math.MaxInt64)
	defer r.end()

	site, spec, err := start.open(ctx, r, disk)
	if err != nil {
		return err
	}
	g, err := site.PowerOn(spec)
	if err != nil {
		return err
	}
	done := env.Log.Longf("booting node %s on %s; it has no way out of its network, and its disk is thrown away", node.Name, lab)
	shell, err := g.Connect(site.Clock.Context())
	done()
	if err != nil {
		return fault.Failed.Errorf("%w", err)
	}
	defer shell.Close()
	if start.Published != "" {
		if _, err := shell.Run(site.Clock.Context(), trustsSite); err != nil {
			return fault.Failed.Errorf("the guest cannot trust the published site: %w", err)
		}
	}
	return use(site.Clock.Context(), shell)
}
