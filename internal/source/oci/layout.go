package oci

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"

	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/base/suggest"
	"github.com/imgctl/imgctl/internal/base/userfile"
)

const (
	tagAnnotation = "org.opencontainers.image.ref.name"
	// NameAnnotation is where containerd and Docker keep a container image's whole reference.
	NameAnnotation = "io.containerd.image.name"
	maxNesting     = 4
)

// listed is a container image as a layout's index names it.
type listed struct {
	index      v1.ImageIndex
	descriptor v1.Descriptor
	// name is the whole reference, which only some tools record.
	name, tag string
}

// runsOn is also true if the index names no platform.
func (l listed) runsOn(a arch.Arch) bool {
	platform := l.descriptor.Platform
	return platform == nil || platform.OS == "linux" && platform.Architecture == string(a)
}

// open checks the manifest's bytes, which a layout merely files under a digest.
func (l listed) open() (v1.Image, error) {
	image, err := l.index.Image(l.descriptor.Digest)
	if err != nil {
		return nil, err
	}
	got, err := image.Digest()
	if err == nil && got != l.descriptor.Digest {
		err = fmt.Errorf("the manifest %s has the digest %s", l.descriptor.Digest, got)
	}
	return image, err
}

// NameInLayout returns the name that a layout gives its container image for an architecture. That may be a bare tag, or empty.
func NameInLayout(ref string, a arch.Arch) (string, error) {
	found, err := findInLayout(ref, a, digest.SHA256{})
	return cmp.Or(found.name, found.tag), err
}

func findInLayout(ref string, a arch.Arch, manifest digest.SHA256) (listed, error) {
	dir, tag := ref, ""
	if _, err := os.Stat(ref); err != nil {
		dir, tag, _ = strings.Cut(ref, ":")
	}
	blobs, _ := filepath.Glob(filepath.Join(dir, "blobs", "*", "*")) // A path that is no pattern has none to check.
	for _, name := range append(blobs, filepath.Join(dir, "index.json")) {
		if err := userfile.Check(name); err != nil {
			return listed{}, fault.Input.Errorf("%w; export the layout again", err)
		}
	}
	index, err := layout.ImageIndexFromPath(dir)
	if err != nil {
		return listed{}, fault.Input.Errorf("%s is not an OCI layout: %w; name a directory with an index.json", dir, err)
	}
	all, err := list(index, listed{}, 0)
	if err != nil {
		return listed{}, Ref{Name: ref, Layout: true}.explain(err)
	}
	matches := map[v1.Hash]listed{}
	var tags []string
	for _, image := range all {
		if !image.runsOn(a) {
			continue
		}
		if image.tag != "" {
			tags = append(tags, image.tag)
		}
		pinned := manifest.String() == image.descriptor.Digest.Hex
		named := tag == "" || tag == image.tag
		if pinned || manifest.IsZero() && named {
			matches[image.descriptor.Digest] = image
		}
	}
	if len(matches) > 1 {
		choice := strings.Join(tags, ", ")
		return listed{}, fault.Input.Errorf("%s holds %d container images for %s; name one as DIR:TAG (tags: %s)",
			dir, len(matches), a, choice)
	}
	for _, match := range matches {
		return match, nil
	}
	if !manifest.IsZero() {
		const remedy = "to take what it has now, run `imgctl lock --update`"
		return listed{}, fault.Input.Errorf("%s no longer has the locked container image %s; %s", dir, manifest, remedy)
	}
	if tag != "" {
		return listed{}, fault.Input.Errorf("%s has no container image %q for %s; %s", dir, tag, a, suggest.Hint(tag, tags))
	}
	return listed{}, fault.Input.Errorf("%s has no container image for %s; export one for that architecture", dir, a)
}

// list flattens nested indexes. A container image has the tag and the name of the outermost entry that has one.
func list(index v1.ImageIndex, outer listed, depth int) ([]listed, error) {
	manifest, err := index.IndexManifest()
	if err != nil {
		return nil, err
	}
	var all []listed
	for _, descriptor := range manifest.Manifests {
		image := listed{index: index, descriptor: descriptor}
		image.tag = cmp.Or(outer.tag, descriptor.Annotations[tagAnnotation])
		image.name = cmp.Or(outer.name, descriptor.Annotations[NameAnnotation])
		if descriptor.MediaType.IsImage() {
			all = append(all, image)
		}
		if descriptor.MediaType.IsIndex() && depth < maxNesting {
			child, err := index.ImageIndex(descriptor.Digest)
			if err != nil {
				return nil, err
			}
			nested, err := list(child, image, depth+1)
			if err != nil {
				return nil, err
			}
			all = append(all, nested...)
		}
	}
	return all, nil
}
