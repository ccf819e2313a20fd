// Package oci reads the file system of a container image, from a registry or from an OCI layout on the disk.
package oci

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"path"
	"strings"

	"github.com/package-url/packageurl-go"

	"github.com/imgctl/imgctl/internal/format/component"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/imgctl/imgctl/internal/artifact/lock"
	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/format/spool"
	"github.com/imgctl/imgctl/internal/format/tree"
	"github.com/imgctl/imgctl/internal/format/unpack"
	"github.com/imgctl/imgctl/internal/source"
)

// Ref names a container image: in a registry, or as DIR or DIR:TAG in a layout.
type Ref struct {
	Name   string
	Layout bool
	// Plain is set for a registry that speaks HTTP.
	Plain bool
}

// Component describes the pinned container image for an SBOM.
func (r Ref) Component(a arch.Arch, pin lock.Image) component.Component {
	base, _, _ := strings.Cut(path.Base(r.Name), "@")
	base, tag, _ := strings.Cut(base, ":")
	qualifiers := []string{"arch", string(a)}
	if !r.Layout {
		qualifiers = append(qualifiers, "repository_url", path.Join(path.Dir(r.Name), base))
	}
	c := component.New(packageurl.TypeOCI, strings.ToLower(base), "sha256:"+pin.Manifest.String(), qualifiers...)
	c.Version = tag
	c.SHA256 = pin.Manifest
	return c
}

// Resolve pins the container image that ref names now, for one architecture.
func Resolve(ctx context.Context, env source.Env, ref Ref, a arch.Arch) (lock.Image, error) {
	image, err := ref.open(ctx, env, a, digest.SHA256{})
	if err != nil {
		return lock.Image{}, err
	}
	config, err := image.ConfigFile()
	if err != nil {
		return lock.Image{}, ref.explain(err)
	}
	if config.Architecture != "" && config.Architecture != string(a) {
		return lock.Image{}, fault.Input.Errorf("container image %s is for %s, not for %s; "+
			"use one that has both, or change the architecture", ref.Name, config.Architecture, a)
	}
	hash, err := image.Digest()
	if err != nil {
		return lock.Image{}, ref.explain(err)
	}
	manifest, err := digest.Parse(hash.Hex)
	return lock.Image{Manifest: manifest}, err
}

// Tree returns what a container of the pinned container image would see.
func Tree(ctx context.Context, env source.Env, ref Ref, a arch.Arch, pin lock.Image) (*tree.Tree, error) {
	return spool.Tree(ctx, env.Cache, digest.OfStrings("oci", pin.Manifest.String()), func(w *spool.Writer) (*tree.Tree, error) {
		image, err := ref.open(ctx, env, a, pin.Manifest)
		if err != nil {
			return nil, err
		}
		manifest, err := image.Manifest()
		if err != nil {
			return nil, ref.explain(err)
		}
		env.Log.Stepf("unpacking container image %s", ref.Name)
		t := tree.New()
		for _, layer := range manifest.Layers {
			path, err := ref.fetchLayer(ctx, env, image, layer)
			if err != nil {
				return nil, err
			}
			if err := unpack.Changeset(ctx, w, t, path); err != nil {
				return nil, fmt.Errorf("container image %s, layer %s: %w", ref.Name, layer.Digest, err)
			}
		}
		return t, nil
	})
}

// open returns the container image with the given manifest, or for a zero manifest the container image that r names now.
func (r Ref) open(ctx context.Context, env source.Env, a arch.Arch, manifest digest.SHA256) (v1.Image, error) {
	if r.Layout {
		found, err := findInLayout(r.Name, a, manifest)
		if err != nil {
			return nil, err
		}
		image, err := found.open()
		if err != nil {
			return nil, r.explain(err)
		}
		return image, nil
	}
	var options []name.Option
	if r.Plain {
		options = append(options, name.Insecure)
	}
	parsed, err := name.ParseReference(r.Name, options...)
	if err != nil {
		return nil, fault.Input.Errorf("%w; write REGISTRY/NAME:TAG, or ./DIR for a layout", err)
	}
	if err := env.Online("container image " + r.Name); err != nil {
		return nil, err
	}
	if !manifest.IsZero() {
		parsed = parsed.Context().Digest("sha256:" + manifest.String())
	}
	image, err := remote.Image(parsed, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain),
		remote.WithPlatform(v1.Platform{OS: "linux", Architecture: string(a)}))
	if err != nil {
		return nil, r.explain(err)
	}
	return image, nil
}

// fetchLayer verifies an OCI layer into the cache, where other container images find it too. The registry client retries
// requests by itself, but not a transfer that breaks.
func (r Ref) fetchLayer(ctx context.Context, env source.Env, image v1.Image, descriptor v1.Descriptor) (string, error) {
	want, err := digest.Parse(descriptor.Digest.String())
	if err != nil {
		return "", r.explain(err)
	}
	blob, cached := env.Cache.Blob(want)
	if cached {
		return blob.Path, nil
	}
	layer, err := image.LayerByDigest(descriptor.Digest)
	if err != nil {
		return "", r.explain(err)
	}
	err = source.Retry(ctx, func() (again bool, err error) {
		compressed, err := layer.Compressed()
		if err != nil {
			return false, err
		}
		defer compressed.Close()
		tracked, done := env.Log.Track(descriptor.Digest.Hex[:12], descriptor.Size, compressed)
		defer done()
		blob, err = env.Cache.PutBlob(tracked, want)
		_, broken := errors.AsType[*net.OpError](err)
		return broken || errors.Is(err, io.ErrUnexpectedEOF), err
	})
	if err != nil {
		return "", r.explain(err)
	}
	return blob.Path, nil
}

func (r Ref) explain(err error) error {
	refusal, _ := errors.AsType[*transport.Error](err)
	denied := refusal != nil && (refusal.StatusCode == http.StatusUnauthorized || refusal.StatusCode == http.StatusForbidden)
	_, local := errors.AsType[*fs.PathError](err)
	switch {
	case r.Layout:
		return fault.Input.Errorf("the OCI layout %s is damaged: %w; export it again", r.Name, err)
	case local:
		return fmt.Errorf("container image %s: %w", r.Name, err)
	case denied:
		const remedy = "check the name, and log in with `docker login` or set DOCKER_CONFIG"
		return fault.Download.Errorf("container image %s: %w; %s", r.Name, err, remedy)
	}
	return fault.Download.Errorf("container image %s: %w; check the name, the architecture and the network", r.Name, err)
}
