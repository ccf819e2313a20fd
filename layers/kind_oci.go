package layers

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/imgctl/imgctl/internal/artifact/lock"
	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/format/tree"
	"github.com/imgctl/imgctl/internal/source"
	"github.com/imgctl/imgctl/internal/source/oci"
)

// ociKind is a container image, in a registry or in an OCI layout.
type ociKind struct {
	Image string `yaml:"oci" fill:"placeholders" about:"A container image"`
}

// loginInName matches a user and a password before a registry's host.
var loginInName = regexp.MustCompile(`^(docker://)?[^/@]+@[^/@]+/`)

func (k ociKind) traits(s sourceSpec) traits {
	if loginInName.MatchString(k.Image) {
		const message = "the name of a container image cannot hold a login; remove it, and use `docker login`"
		return traits{mistake: s.at.Key("oci").Errorf(message)}
	}
	return traits{}
}

func (k ociKind) input(_ sourceSpec, in site) input {
	return ociInput{written: k.Image, ref: k.ref(in.definition.dir), arch: in.arch}
}

// ref tells a layout from a registry's container image. A layout is written as a path or after "oci:", or it exists.
func (k ociKind) ref(baseDir string) oci.Ref {
	name, prefixed := strings.CutPrefix(k.Image, "oci:")
	isPath := filepath.IsAbs(name) || strings.HasPrefix(name, ".")
	dir, _, _ := strings.Cut(name, ":")
	_, err := os.Stat(filepath.Join(within(baseDir, dir), "oci-layout"))
	if prefixed || isPath || err == nil {
		return oci.Ref{Name: within(baseDir, name), Layout: true}
	}
	return oci.Ref{Name: strings.TrimPrefix(name, "docker://")}
}

type ociInput struct {
	// written is ref as layer.yaml has it.
	written string
	ref     oci.Ref
	arch    arch.Arch
}

func (in ociInput) request() string     { return "oci " + in.written }
func (in ociInput) local() bool         { return in.ref.Layout }
func (ociInput) fits(pin lock.Pin) bool { return pin.Image != nil }

func (in ociInput) resolve(ctx context.Context, env source.Env) (lock.Pin, error) {
	image, err := oci.Resolve(ctx, env, in.ref, in.arch)
	return lock.Pin{Image: &image}, err
}

func (in ociInput) files(ctx context.Context, env source.Env, pin lock.Pin) (*tree.Tree, error) {
	t, err := oci.Tree(ctx, env, in.ref, in.arch, *pin.Image)
	if err != nil {
		return nil, err
	}
	return markAs(t, in.ref.Component(in.arch, *pin.Image)), nil
}
