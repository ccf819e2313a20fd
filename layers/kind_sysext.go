package layers

import (
	"cmp"
	"context"
	"path"

	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/base/hostpath"
	"github.com/imgctl/imgctl/internal/format/sysext"
	"github.com/imgctl/imgctl/internal/format/tree"
	"github.com/imgctl/imgctl/internal/source"
	"github.com/imgctl/imgctl/internal/source/archive"
)

// sysextKind is an extension image that someone else has made, on the disk or at an address.
type sysextKind struct {
	Place string `yaml:"sysext" fill:"placeholders" about:"An extension image in squashfs, by path or address"`
}

func (k sysextKind) traits(s sourceSpec) traits {
	t := archiveKind(k).traits(s)
	// An extension's programs and units count on their paths.
	t.ignores = []string{"to", "strip", "mode"}
	return t
}

func (k sysextKind) input(s sourceSpec, in site) input {
	return fileAt(k.Place, s, in, func(ctx context.Context, env source.Env, file archive.File) (*tree.Tree, error) {
		t, err := archive.Squashfs(ctx, env, file)
		if err != nil {
			return nil, err
		}
		return t, adopt(t, path.Base(file.Name), in.arch)
	})
}

// adopt checks the extension-release file of an extension's tree, and takes it out, since the layer gets its own.
func adopt(t *tree.Tree, fileName string, a arch.Arch) error {
	extension, err := sysext.Describe(t, fileName)
	if err != nil {
		return fault.Input.Errorf("%s: %w", fileName, err)
	}
	fields, err := extension.Release()
	switch builtFor := cmp.Or(fields["ARCHITECTURE"], "_any"); {
	case err != nil:
		return err
	case len(fields) == 0:
		return fault.Input.Errorf("%s is no system extension, as it has no file in %s; name the image that nodes merge",
			fileName, hostpath.ExtensionReleases)
	case builtFor != "_any" && builtFor != a.Systemd():
		return fault.Input.Errorf("%s is for %.40q, and the layer is built for %s; "+
			"write {systemd_arch} in its name, or limit it with `arch:`",
			fileName, builtFor, a.Systemd())
	}
	if version := fields["VERSION_ID"]; version != "" && fields["ID"] != "_any" && fields["SYSEXT_LEVEL"] == "" {
		t.Notef(hostpath.ExtensionRelease(extension.ID), "ties the extension to version %.40q of the OS, but a layer is merged on any; "+
			"set `osUpdates: off` if that matters, and list this under `omit:`", version)
	}
	t.Remove(hostpath.ExtensionReleases)
	return nil
}
