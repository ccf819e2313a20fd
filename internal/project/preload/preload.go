// Package preload pins the container images that a node has from the start, and makes the files of their layer.
package preload

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/imgctl/imgctl/internal/base/fault"

	"github.com/google/go-containerregistry/pkg/name"

	"github.com/imgctl/imgctl/internal/artifact/lock"
	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/base/yamlfile"
	"github.com/imgctl/imgctl/internal/source"
	"github.com/imgctl/imgctl/internal/source/oci"
)

// kubeadmItem stands for the container images that kubeadm needs.
const kubeadmItem = "kubeadm"

// List is a node's `preload:`.
type List struct {
	Items []string
	// Dir is where the paths of layouts start.
	Dir string
	// Sources is that of the node's site.
	Sources map[string][]string
	At      yamlfile.Place
	Kubeadm Kubeadm
}

// Validate checks what can be checked without any input.
func (l List) Validate() error {
	var errs []error
	for i, item := range l.Items {
		if _, err := fullName(item); err != nil && !isLayout(item) {
			errs = append(errs, l.At.Index(i).Errorf("this is no container image; "+
				"write REGISTRY/NAME:TAG, ./DIR for an OCI layout, or kubeadm"))
		}
	}
	return errors.Join(errs...)
}

func isLayout(item string) bool { return strings.HasPrefix(item, ".") || filepath.IsAbs(item) }

func (l List) layout(item string) oci.Ref {
	if !filepath.IsAbs(item) {
		item = filepath.Join(l.Dir, item)
	}
	return oci.Ref{Name: item, Layout: true}
}

// fullName returns a reference as containerd keeps it, which is how kubelet finds the container image.
func fullName(reference string) (string, error) {
	parsed, err := name.ParseReference(reference)
	if err != nil {
		return "", err
	}
	if rest, isHub := strings.CutPrefix(parsed.Name(), name.DefaultRegistry+"/"); isHub {
		return "docker.io/" + rest, nil
	}
	return parsed.Name(), nil
}

func (l List) request(item string) string {
	if item == kubeadmItem {
		return "kubeadm " + l.Kubeadm.Locked.Version
	}
	return "oci " + item
}

// Pin returns the pins for an architecture. It keeps those of old that still apply, unless update asks for what the tags name now.
func (l List) Pin(ctx context.Context, env source.Env, a arch.Arch, old []lock.Pin, update bool) ([]lock.Pin, error) {
	all := []lock.Pin{}
	for i, item := range l.Items {
		pins := l.pinsOf(item, old)
		if len(pins) == 0 || update || isLayout(item) {
			images, err := l.resolve(ctx, env, a, item)
			if err != nil {
				return nil, l.At.Index(i).Wrap(err)
			}
			pins = nil
			for _, image := range images {
				pins = append(pins, lock.Pin{Request: l.request(item), Image: &image})
			}
		}
		for _, pin := range pins {
			differs := func(other lock.Pin) bool { return other.Image.Name == pin.Image.Name && *other.Image != *pin.Image }
			if slices.ContainsFunc(all, differs) {
				return nil, l.At.Index(i).Errorf("another of the node's container images is also called %s; "+
					"remove or rename one", pin.Image.Name)
			}
		}
		if slices.Index(l.Items, item) == i {
			all = append(all, pins...)
		}
	}
	return all, nil
}

// Lacks names an item that pins do not cover, or returns "". It needs no network.
func (l List) Lacks(pins []lock.Pin) string {
	for _, item := range l.Items {
		if len(l.pinsOf(item, pins)) == 0 {
			return item
		}
	}
	return ""
}

// pinsOf passes over a pin whose name is not one that Pin gives. The name goes into a file that a script reads.
func (l List) pinsOf(item string, pins []lock.Pin) []lock.Pin {
	return slices.DeleteFunc(slices.Clone(pins), func(pin lock.Pin) bool {
		if pin.Request != l.request(item) || pin.Image == nil {
			return true
		}
		full, err := fullName(pin.Image.Name)
		return err != nil || full != pin.Image.Name
	})
}

func (l List) resolve(ctx context.Context, env source.Env, a arch.Arch, item string) (images []lock.Image, err error) {
	if isLayout(item) {
		image, err := resolveLayout(ctx, env, a, l.layout(item))
		return []lock.Image{image}, err
	}
	references := []string{item}
	if item == kubeadmItem {
		if references, err = l.Kubeadm.images(ctx, env); err != nil {
			return nil, err
		}
	}
	for _, reference := range references {
		full, err := fullName(reference)
		if err != nil {
			return nil, err
		}
		image, err := fromFirst(l.places(full), func(ref oci.Ref) (lock.Image, error) { return oci.Resolve(ctx, env, ref, a) })
		if err != nil {
			return nil, err
		}
		image.Name = full
		images = append(images, image)
	}
	return images, nil
}

// resolveLayout calls a container image localhost/FOLDER:TAG if its layout has no name for it.
func resolveLayout(ctx context.Context, env source.Env, a arch.Arch, ref oci.Ref) (lock.Image, error) {
	image, err := oci.Resolve(ctx, env, ref, a)
	if err != nil {
		return image, err
	}
	given, err := oci.NameInLayout(ref.Name, a)
	if err != nil {
		return image, err
	}
	if !strings.ContainsAny(given, "/:") {
		folder, _, _ := strings.Cut(path.Base(ref.Name), ":")
		given = "localhost/" + strings.ToLower(folder) + ":" + cmp.Or(given, "latest")
	}
	if image.Name, err = fullName(given); err != nil {
		return image, fault.Input.Errorf("a container image cannot be called %q; rename the folder, or export it with a name", given)
	}
	return image, nil
}

// places returns where the node's containerd would look for a container image, in its order.
func (l List) places(full string) (refs []oci.Ref) {
	host, rest, _ := strings.Cut(full, "/")
	addresses, found := l.Sources[host]
	if !found {
		addresses = l.Sources["*"]
	}
	for _, address := range addresses {
		u, _ := url.Parse(address) // The site has checked it.
		project, inAPI := strings.CutPrefix(u.Path+"/", "/v2/")
		switch {
		case address == "":
			refs = append(refs, oci.Ref{Name: full})
		case u.Path == "":
			refs = append(refs, oci.Ref{Name: u.Host + "/" + rest, Plain: u.Scheme == "http"})
		case inAPI:
			refs = append(refs, oci.Ref{Name: fmt.Sprint(u.Host, "/", project, rest), Plain: u.Scheme == "http"})
		}
	}
	if len(refs) == 0 {
		return []oci.Ref{{Name: full}}
	}
	return refs
}

// fromFirst returns the first result that get gives without an error, or else all errors.
func fromFirst[T any](refs []oci.Ref, get func(oci.Ref) (T, error)) (result T, err error) {
	var errs []error
	for _, ref := range refs {
		if result, err = get(ref); err == nil {
			return result, nil
		}
		errs = append(errs, err)
	}
	return result, errors.Join(errs...)
}

// Sandbox returns the name of the last pause image among pins, or "". containerd would pull a version of its own choice.
func Sandbox(pins []lock.Pin) (sandbox string) {
	for _, pin := range pins {
		if base := path.Base(pin.Image.Name); strings.HasPrefix(base, "pause:") || strings.HasPrefix(base, "pause@") {
			sandbox = pin.Image.Name
		}
	}
	return sandbox
}
