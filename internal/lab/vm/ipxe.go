package vm

import (
	"context"
	"os"

	"github.com/imgctl/imgctl/internal/source/toolbox"
)

var ipxe = toolbox.Group{Name: "iPXE", Packages: []string{"ipxe"}}

// addIPXE has the firmware start iPXE first. If that gives up, the firmware goes on to the disks.
func (h *Host) addIPXE(ctx context.Context, d *devices) error {
	box, err := toolbox.Open(ctx, h.env, ipxe)
	if err != nil {
		return err
	}
	program := box.Path("/usr/lib/ipxe/ipxe-" + string(h.arch) + ".efi")
	if _, err := os.Stat(program); err != nil {
		return box.Missing("iPXE for UEFI")
	}
	d.args = append(d.args, "-kernel", program)
	return nil
}
