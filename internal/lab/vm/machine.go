package vm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/imgctl/imgctl/internal/base/command"
	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/lab/testnet"
)

// Guest describes a machine to start.
type Guest struct {
	// Ignition is given to the guest as user-data of the qemu platform.
	Ignition []byte
	// Overlay, if set, is a qcow2 file to boot in place of the host's disk. The guest does not write to that file either.
	Overlay string
	// Netboot has the guest try iPXE before its disks, at each start.
	Netboot bool
	// NoSystem leaves the disk with the OS out.
	NoSystem bool
	// Ports has one for each network card. It may be empty.
	Ports []testnet.Port
	// Disks come after the one that the guest boots from.
	Disks []Disk
	TPM   bool
	// Memory is in MiB, and 3 GiB by default.
	Memory int64
	// Processors is 2 by default.
	Processors int
	// Console gets the serial output as it comes.
	Console io.Writer
	// OnLine, if set, sees each line of that output, and may end the guest with an error.
	OnLine func(line string) error

	// keepsWrites is set for a guest that writes to Overlay, and ends where it would restart.
	keepsWrites bool
}

var errPoweredOff = errors.New("the guest powered itself off")

// Machine is a running guest.
type Machine struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
	exited chan struct{}
}

// Start powers a guest on. It runs until ctx ends, Stop is called or its boot fails.
func (h *Host) Start(ctx context.Context, guest Guest) (*Machine, error) {
	scratch, release, err := h.env.Cache.Scratch()
	if err != nil {
		return nil, err
	}
	m := &Machine{exited: make(chan struct{})}
	m.ctx, m.cancel = context.WithCancelCause(ctx)
	wait, err := h.launch(m.ctx, guest, scratch)
	if err != nil {
		m.cancel(err)
		release()
		return nil, err
	}
	go func() {
		defer close(m.exited)
		defer release()
		err := wait()
		// Nothing of the node's has run yet, so a second start hides no fault of the node's.
		if errors.Is(err, errStillborn) {
			h.env.Log.Warnf("%v; it is started once more", err)
			if wait, err = h.launch(m.ctx, guest, scratch); err == nil {
				err = wait()
			}
		}
		m.cancel(err)
	}()
	return m, nil
}

// launch starts QEMU, and returns a function that waits for QEMU and says why the guest ended.
func (h *Host) launch(ctx context.Context, guest Guest, scratch string) (wait func() error, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer func() {
		if err != nil {
			cancel(err)
		}
	}()
	var own devices
	own.addCards(guest.Ports)
	if err := own.addDisks(guest.Disks, scratch); err != nil {
		return nil, err
	}
	if guest.Netboot {
		if err := h.addIPXE(ctx, &own); err != nil {
			return nil, err
		}
	}
	waitForTPM := func() error { return nil }
	if guest.TPM {
		if waitForTPM, err = h.addTPM(ctx, &own, scratch); err != nil {
			return nil, err
		}
	}
	args := append(h.arguments(guest), own.args...)
	if guest.Ignition != nil {
		config := filepath.Join(scratch, "config.ign")
		if err := os.WriteFile(config, guest.Ignition, 0o600); err != nil {
			return nil, err
		}
		args = append(args, "-fw_cfg", "name=opt/com.coreos/config,file="+option(config))
	}
	cmd, err := h.box.Command(ctx, h.program(), args...)
	if err != nil {
		return nil, err
	}
	// QEMU unlinks its overlays at once, so even a kill leaves none behind.
	cmd.Env = append(cmd.Env, "TMPDIR="+scratch)
	cmd.ExtraFiles = own.files
	var said strings.Builder
	watcher := &console{cancel: cancel, onLine: guest.OnLine}
	cmd.Stdout = io.MultiWriter(guest.Console, &lines{each: watcher.line})
	cmd.Stderr = io.MultiWriter(&said, &lines{each: func(line string) {
		// QEMU only pauses on this.
		if strings.Contains(line, "KVM internal error") || strings.Contains(line, "KVM: entry failed") {
			cancel(fault.Host.Errorf("%s\nset IMGCTL_ACCEL=tcg to emulate the processor", line))
		}
	}})
	if err := cmd.Start(); err != nil {
		return nil, fault.Host.Errorf("cannot start QEMU: %w", err)
	}
	return func() error {
		if err := cmd.Wait(); err != nil {
			cancel(fmt.Errorf("QEMU ended: %w\n%s", err, command.Tail(said.String(), 10)))
		}
		// The first cause stays.
		cancel(errPoweredOff)
		return errors.Join(context.Cause(ctx), waitForTPM())
	}, nil
}

// option escapes a value in one of QEMU's lists of options.
func option(value string) string { return strings.ReplaceAll(value, ",", ",,") }

func (h *Host) arguments(guest Guest) []string {
	b := boards[h.arch]
	disk := "format=raw,file=" + option(h.disk)
	if guest.Overlay != "" {
		disk = "format=qcow2,file=" + option(guest.Overlay)
	}
	throwAway, restart := "on", "reset"
	if guest.keepsWrites {
		throwAway, restart = "off", "shutdown"
	}
	accelerator, cpu := "tcg,thread=multi,tb-size=1024", b.emulatedCPU
	if h.Accelerator == kvm {
		accelerator, cpu = kvm, "host"
	}
	args := []string{
		"-nodefaults", "-no-user-config", "-display", "none", "-serial", "stdio", "-action", "reboot=" + restart,
		"-machine", b.machine, "-accel", accelerator, "-cpu", cpu, "-smp", strconv.Itoa(cmp.Or(guest.Processors, 2)),
		"-m", strconv.FormatInt(cmp.Or(guest.Memory, 3<<10), 10),
		"-drive", "if=pflash,format=raw,readonly=on,file=" + option(h.firmware.code),
		"-drive", "if=pflash,format=raw,snapshot=on,file=" + option(h.firmware.variables),
	}
	if !guest.NoSystem {
		args = append(args, "-drive", "if=none,id=disk,snapshot="+throwAway+","+disk, "-device", "virtio-blk-pci,drive=disk,bootindex=1")
	}
	return append(args, "-device", "virtio-rng-pci")
}

// Emulated reports whether guests run without the processor's help, and so slowly.
func (h *Host) Emulated() bool { return h.Accelerator == emulated }

// Context ends when the guest does. Its cause says why, and quotes the console if the boot failed.
func (m *Machine) Context() context.Context { return m.ctx }

// Stop cuts the power, and waits until QEMU is gone.
func (m *Machine) Stop() {
	m.cancel(errors.New("the guest was stopped"))
	<-m.exited
}
