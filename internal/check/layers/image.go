package layers

import (
	"fmt"
	"slices"
	"strings"

	"github.com/imgctl/imgctl/internal/base/hostpath"
	"github.com/imgctl/imgctl/internal/check"
	"github.com/imgctl/imgctl/internal/check/osprofile"
	"github.com/imgctl/imgctl/internal/format/sysext"
)

// extensionRelease checks the file that systemd reads before it merges a layer image. The layers that imgctl builds always pass.
func (s *subject) extensionRelease() error {
	fields, err := s.Release()
	if err != nil {
		return err
	}
	const skipped = "systemd would skip the layer image, as "
	file := hostpath.ExtensionRelease(s.Extension())
	id := fields["ID"]
	architecture := fields["ARCHITECTURE"]
	scope := fields["SYSEXT_SCOPE"]
	switch {
	case s.Tree.Get(file) == nil:
		s.refuse(check.InvalidImage, file, "without it systemd merges no layer image at all", "add it, or "+repack)
	case id != "_any" && id != osprofile.ID:
		s.refuse(check.InvalidImage, file, fmt.Sprintf(skipped+"it is for the OS %q", id), "set ID=_any")
	case !slices.Contains([]string{"", "_any", s.Arch.Systemd()}, architecture):
		s.refuse(check.InvalidImage, file, fmt.Sprintf(skipped+"%q is not its name for an architecture of ours", architecture),
			"set ARCHITECTURE="+s.Arch.Systemd())
	case scope != "" && !slices.Contains(strings.Fields(scope), "system"):
		s.refuse(check.InvalidImage, file, skipped+"its scope is not the system", "remove SYSEXT_SCOPE")
	case id == osprofile.ID && fields["SYSEXT_LEVEL"] != "1.0":
		s.warn(check.BadExtension, file, "the layer image merges on one version of the OS at most", "set SYSEXT_LEVEL=1.0, or ID=_any")
	}
	return nil
}

// CheckImage returns the findings that only a layer image shows, and the layer's tree does not.
func CheckImage(id string, size int64, whiteouts []string) (findings []check.Finding) {
	s := &subject{Layer: sysext.Layer{ID: id}, findings: &findings}
	if size%4096 != 0 {
		s.refuse(check.InvalidImage, "/", "the layer image's size is no multiple of 4096, so it cannot be mounted and no layer is merged",
			repack)
	}
	for _, name := range whiteouts {
		s.refuse(check.InvalidImage, name, "this device 0:0 would delete what the OS and other layers have there", repack)
	}
	return findings
}
