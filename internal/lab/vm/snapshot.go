package vm

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"time"

	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/source/toolbox"
)

// Snapshot returns an overlay of the host's disk as it is when a guest with some user-data restarts for the first time.
// The overlay stays in the cache, and is for Guest.Overlay.
func (h *Host) Snapshot(ctx context.Context, userData []byte) (string, error) {
	const name = "disk.qcow2"
	// The disk's path changes with its contents, and the overlay holds that path.
	key := digest.OfStrings(h.disk, string(userData))
	entry, err := h.env.Cache.Dir(ctx, "snapshots", key, func(dir string) error {
		overlay := filepath.Join(dir, name)
		tools, err := toolbox.Open(ctx, h.env, toolbox.Disks)
		if err != nil {
			return err
		}
		if _, err := tools.Run(ctx, "qemu-img", "create", "-f", "qcow2", "-b", h.disk, "-F", "raw", overlay); err != nil {
			return err
		}
		return h.runToRestart(ctx, Guest{Ignition: userData, Overlay: overlay, Console: io.Discard, keepsWrites: true})
	})
	return filepath.Join(entry, name), err
}

func (h *Host) runToRestart(ctx context.Context, guest Guest) error {
	const limit = 15 * time.Minute
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fault.Failed.Errorf("the OS did not restart within %s of its first boot", limit))
	defer cancel()
	m, err := h.Start(ctx, guest)
	if err != nil {
		return err
	}
	defer m.Stop()
	<-m.Context().Done()
	if err := context.Cause(m.Context()); !errors.Is(err, errPoweredOff) {
		return err
	}
	return nil
}
