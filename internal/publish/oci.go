package publish

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/imgctl/imgctl/internal/artifact/feed"
	"github.com/imgctl/imgctl/internal/artifact/ledger"
	"github.com/imgctl/imgctl/internal/artifact/release"
	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/format/ociimage"
	"github.com/imgctl/imgctl/internal/publish/registry"
	"github.com/imgctl/imgctl/internal/publish/store"
)

// repository is a destination in an OCI registry. Its tags never move, and it has no feeds. An SBOM or a snippet
// that has changed needs no new name here, since each manifest names its files by their digests.
type repository struct{ remote *registry.Repository }

func openRepository(at address) (Destination, error) {
	remote, err := registry.Open(strings.TrimRight(at.location, "/"))
	if err != nil {
		return nil, err
	}
	return repository{remote}, nil
}

func (r repository) String() string { return "oci://" + r.remote.String() }

// CheckWritable implements Destination.
func (repository) CheckWritable(string) error { return nil }

var errNoFeeds = fault.Input.Errorf("no node updates from a registry, so it has no channels and no recall; " +
	"name the directory or the bucket that serves the feeds")

// Rollout implements Destination.
func (repository) Rollout(Editor) (Rollout, error) { return Rollout{}, errNoFeeds }

// Publish implements Destination. The container images of self-hosted kubelets go to a repository below this one.
func (r repository) Publish(ctx context.Context, p Publisher) (Published, error) {
	if p.Channel != feed.Stable {
		return Published{}, errNoFeeds
	}
	artifacts := p.Bundle.artifacts()
	if err := r.remote.Prepare(ctx, p.Env.Log, artifacts[0].Tag, p.DryRun); err != nil {
		return Published{}, err
	}
	changes, files, err := r.plan(ctx, artifacts)
	if err != nil {
		return Published{}, advise(err)
	}
	pushed, err := r.pushKubelets(ctx, p)
	if err != nil {
		return Published{}, err
	}
	done := Published{Release: p.Bundle.Digest, Changes: append(pushed, changes...)}
	if p.DryRun {
		return done, nil
	}
	if err := send(ctx, p.Env.Log, files, parallel, r.remote.Upload); err != nil {
		return Published{}, err
	}
	for _, t := range artifacts {
		if err := t.put(ctx, r.remote); err != nil {
			return Published{}, advise(err)
		}
	}
	return done, nil
}

// plan returns a change for each manifest that the repository lacks, and the files of those manifests without repeats.
func (r repository) plan(ctx context.Context, artifacts []tagged) (changes []Change, files []store.Object, _ error) {
	planned := map[digest.SHA256]bool{}
	for _, t := range artifacts {
		lacking, err := t.lacking(ctx, r.remote)
		if err != nil {
			return nil, nil, err
		}
		for _, a := range lacking {
			name := r.remote.String() + ":" + t.Tag
			if a.Tag == "" {
				name += " (" + a.Type + ")"
			}
			changes = append(changes, Change{Name: name, Size: totalSize(a.Files)})
			for _, o := range a.Files {
				if !planned[o.SHA256] {
					planned[o.SHA256] = true
					files = append(files, o)
				}
			}
		}
	}
	return changes, files, nil
}

// pushKubelets pushes the container images of self-hosted nodes that are not there yet. The result is never nil.
func (r repository) pushKubelets(ctx context.Context, p Publisher) ([]Change, error) {
	to, err := r.remote.Below("kubelet")
	if err != nil {
		return nil, err
	}
	changes := []Change{}
	for _, n := range p.Bundle.Release.Nodes {
		if n.Kubelet == nil || n.Kubelet.Pod == nil {
			continue
		}
		pushed, err := p.pushKubelet(ctx, to, n.Name, n.Kubelet.Pod)
		if err != nil {
			return nil, err
		}
		changes = append(changes, pushed...)
	}
	return changes, nil
}

// pushKubelet returns no change if the repository has the container image's tag already.
func (p Publisher) pushKubelet(ctx context.Context, to *registry.Repository, node string, pod *release.KubeletPod) ([]Change, error) {
	reference, _, _ := strings.Cut(pod.Image, "@")
	colon := strings.LastIndex(reference, ":")
	pulledFrom, tag := reference[:colon], reference[colon+1:]
	if pulledFrom != to.String() {
		p.Env.Log.Warnf("the DaemonSet of node %s pulls from %s; to use the container image that is published here, "+
			"set `image: %s` under its `kubelet:`", node, pulledFrom, to)
	}
	if err := to.Prepare(ctx, p.Env.Log, tag, p.DryRun); err != nil {
		return nil, err
	}
	if _, err := to.Get(ctx, tag); !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	change := Change{Name: to.String() + ":" + tag}
	for _, f := range pod.Files {
		change.Size += f.Size
	}
	containerImage, err := ociimage.Open(filepath.Join(p.Bundle.build.Dir, pod.Layout))
	if err != nil {
		return nil, err
	}
	if p.DryRun {
		return []Change{change}, nil
	}
	return []Change{change}, to.PushImage(ctx, tag, containerImage)
}

// Catalog implements Destination.
func (r repository) Catalog(ctx context.Context) (Catalog, error) {
	tags, err := r.remote.Tags(ctx)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	catalog := repositoryCatalog{remote: r.remote, manifests: map[digest.SHA256]registry.Stored{}}
	for _, tag := range tags {
		d, err := digest.Parse(strings.TrimPrefix(tag, releaseTagPrefix))
		if err != nil {
			continue
		}
		if catalog.manifests[d], err = r.remote.Get(ctx, tag); err != nil {
			return nil, err
		}
	}
	return catalog, nil
}

// repositoryCatalog has the manifest of each release in a repository, by the release's digest.
type repositoryCatalog struct {
	remote    *registry.Repository
	manifests map[digest.SHA256]registry.Stored
}

func (c repositoryCatalog) Releases() []digest.SHA256 {
	newestFirst := func(a, b digest.SHA256) int { return cmp.Compare(c.manifests[b].Created, c.manifests[a].Created) }
	return slices.SortedFunc(maps.Keys(c.manifests), newestFirst)
}

func (c repositoryCatalog) Ledger(ctx context.Context) (ledger.Ledger, error) {
	s := state{list: latest{Releases: c.Releases()}}
	err := s.catchUp(ctx, func(ctx context.Context, d digest.SHA256) (signedRelease, error) {
		return reader{from: c.remote.Files(c.manifests[d]), unchecked: true}.release(ctx, d)
	})
	return s.Ledger, err
}

func (c repositoryCatalog) Contents(ctx context.Context, d digest.SHA256) (Contents, error) {
	runs, err := c.remote.Referrers(ctx, c.manifests[d].Descriptor, evidenceType)
	if err != nil {
		return Contents{}, err
	}
	contents := Contents{Files: c.remote.Files(append(runs, c.manifests[d])...)}
	isManifest := func(o store.Object) bool { return path.Base(o.Name) == feed.ManifestName }
	for _, run := range runs {
		if i := slices.IndexFunc(run.Files, isManifest); i >= 0 {
			contents.Runs = append(contents.Runs, run.Files[i].SHA256)
		}
	}
	return contents, nil
}
