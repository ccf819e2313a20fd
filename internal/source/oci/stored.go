package oci

import (
	"bytes"
	"context"
	"errors"
	"sync"

	"github.com/imgctl/imgctl/internal/artifact/lock"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/base/cache"
	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/source"
)

const manifestsKind = "oci-manifests"

// Stored is a container image in the cache, byte for byte as its registry has it.
type Stored struct {
	MediaType types.MediaType `json:"mediaType"`
	Manifest  []byte          `json:"manifest"`
	// Blobs has the files of the config and of the OCI layers.
	Blobs map[v1.Hash]string `json:"-"`
}

// Store fetches into the cache whatever it lacks of a container image. No lock pins that image: a tag keeps naming the manifest
// that it named when it was first stored, so a second call needs no network.
func Store(ctx context.Context, env source.Env, ref Ref, a arch.Arch) (Stored, error) {
	stored, err := cache.Pins(ctx, env.Cache, manifestsKind, digest.OfStrings(ref.Name, string(a)), func() (Stored, error) {
		return ref.fetchManifest(ctx, env, a, digest.SHA256{})
	})
	if err != nil {
		return Stored{}, err
	}
	return stored.withBlobs(ctx, env, ref, a)
}

// StorePinned is Store for a container image that a lock pins. It needs ref only for what the cache lacks.
func StorePinned(ctx context.Context, env source.Env, ref Ref, a arch.Arch, pin lock.Image) (Stored, error) {
	stored, err := cache.Pins(ctx, env.Cache, manifestsKind, pin.Manifest, func() (Stored, error) {
		return ref.fetchManifest(ctx, env, a, pin.Manifest)
	})
	if err != nil {
		return Stored{}, err
	}
	if got := digest.Of(stored.Manifest); got != pin.Manifest {
		return Stored{}, env.Cache.Damaged(manifestsKind, pin.Manifest, cache.MismatchError{Got: got, Want: pin.Manifest})
	}
	return stored.withBlobs(ctx, env, ref, a)
}

func (s Stored) withBlobs(ctx context.Context, env source.Env, ref Ref, a arch.Arch) (Stored, error) {
	manifest, err := v1.ParseManifest(bytes.NewReader(s.Manifest))
	if err != nil {
		return Stored{}, ref.explain(err)
	}
	open := sync.OnceValues(func() (v1.Image, error) { return ref.open(ctx, env, a, digest.Of(s.Manifest)) })
	s.Blobs = map[v1.Hash]string{}
	for _, descriptor := range append(manifest.Layers, manifest.Config) {
		want, err := digest.Parse(descriptor.Digest.String())
		if err != nil {
			return Stored{}, ref.explain(err)
		}
		if blob, cached := env.Cache.Blob(want); cached {
			s.Blobs[descriptor.Digest] = blob.Path
			continue
		}
		image, err := open()
		if err != nil {
			return Stored{}, err
		}
		if s.Blobs[descriptor.Digest], err = ref.fetchLayer(ctx, env, image, descriptor); err != nil {
			return Stored{}, err
		}
	}
	return s, nil
}

func (r Ref) fetchManifest(ctx context.Context, env source.Env, a arch.Arch, pinned digest.SHA256) (Stored, error) {
	image, err := r.open(ctx, env, a, pinned)
	if err != nil {
		return Stored{}, err
	}
	env.Log.Stepf("fetching container image %s", r.Name)
	mediaType, typeErr := image.MediaType()
	manifest, err := image.RawManifest()
	if err := errors.Join(typeErr, err); err != nil {
		return Stored{}, r.explain(err)
	}
	return Stored{MediaType: mediaType, Manifest: manifest}, nil
}
