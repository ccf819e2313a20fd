package qemutests

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"strings"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/imgctl/imgctl/internal/standin"
	"github.com/imgctl/imgctl/internal/testnet"
	"github.com/imgctl/imgctl/internal/vm"
	"github.com/imgctl/imgctl/internal/release"
)

const (
	// patience is how long something that should come about by itself may take, on a slow emulated guest.
	patience = 3 * time.Minute

	// The run answers for upstream's registry, so that a runtime's own setting for the pause image works.
	registryHost = "registry.k8s.io"
	busyboxImage = registryHost + "/imgctl/busybox:1"
)

// guest is a node that was booted from the build's config, on a network of its own.
type guest struct {
	*rig
	network *testnet.Network
	port    testnet.Port
	key     vm.Key
	machine *vm.Machine
	shell   *vm.Shell
	serial  *os.File
}

// setup is what a scenario adds to a plain boot.
type setup struct {
	// files are written by Ignition, by path.
	files map[string]string
	// serve, if set, stands between the guest and the server of dist/.
	serve func(http.Handler) http.Handler
}

// powerOn starts a guest, which the caller must close.
func (r *rig) powerOn(ctx context.Context, s setup) (*guest, error) {
	network, err := testnet.New(ctx)
	if err != nil {
		return nil, err
	}
	g := &guest{rig: r, network: network}
	if err = g.serve(ctx, s); err == nil {
		err = g.start(ctx, s)
	}
	if err != nil {
		g.close()
		return nil, err
	}
	return g, nil
}

func (g *guest) serve(ctx context.Context, s setup) error {
	dist := http.FileServer(http.Dir(g.plan.Dist))
	if s.serve != nil {
		dist = s.serve(dist)
	}
	registry, err := standin.Registry(ctx, map[string]v1.Image{"pause": g.busybox, "imgctl/busybox": g.busybox})
	if err != nil {
		return err
	}
	return errors.Join(g.network.Serve(ctx, "https://"+registryHost, registry), g.network.Serve(ctx, g.plan.Release.URL, dist))
}

func (g *guest) start(ctx context.Context, s setup) (err error) {
	if g.key, err = vm.NewKey(); err != nil {
		return err
	}
	if g.port, err = g.network.Attach(); err != nil {
		return err
	}
	config, err := g.wrapper(g.network.CA.PEM, g.key, s.files)
	if err != nil {
		return err
	}
	if g.serial, err = os.Create(g.logPath("serial")); err != nil {
		return err
	}
	g.machine, err = g.host.Start(ctx, vm.Guest{Ignition: config, Port: &g.port, Console: g.serial})
	return err
}

func (g *guest) logPath(kind string) string {
	return g.record.Path(fmt.Sprintf("%s-%s-%s.log", g.node.Name, g.scenario, kind))
}

// close saves the journal if the guest still answers, and cuts the power.
func (g *guest) close() {
	if g.shell != nil {
		ctx, cancel := context.WithTimeout(g.machine.Context(), time.Minute)
		defer cancel()
		if journal, err := g.shell.Run(ctx, "journalctl --no-pager --output=short-precise"); err == nil {
			if err := os.WriteFile(g.logPath("journal"), []byte(journal), 0o644); err != nil {
				g.env.Log.Warnf("the guest's journal was not saved: %v", err)
			}
		}
		g.shell.Close()
	}
	if g.machine != nil {
		g.machine.Stop()
	}
	if g.serial != nil {
		_ = g.serial.Close() // Each write went straight to the file.
	}
	g.network.Close()
}

// login waits for the guest's boot.
func (g *guest) login() (err error) {
	dial := func(ctx context.Context) (net.Conn, error) {
		return g.network.Dial(ctx, netip.AddrPortFrom(g.port.Address, 22))
	}
	if g.shell, err = vm.Login(g.machine.Context(), dial, g.key); err != nil {
		return err
	}
	kernel, err := g.output("uname -r")
	g.record.Kernel = strings.TrimSpace(kernel)
	return err
}

// reboot returns once the guest can be logged into again.
func (g *guest) reboot() error {
	const bootID = "cat /proc/sys/kernel/random/boot_id"
	before, err := g.output(bootID)
	if err != nil {
		return err
	}
	_ = g.run("systemctl reboot") // The connection may end before the answer; the boot's ID tells whether it worked.
	for {
		g.shell.Close()
		if err := g.pause(2 * time.Second); err != nil {
			return err
		}
		last := g.shell
		if err := g.login(); g.shell == nil {
			g.shell = last
			return err
		}
		if after, err := g.output(bootID); err == nil && after != before {
			return nil
		}
	}
}

func (g *guest) pause(d time.Duration) error {
	select {
	case <-g.machine.Context().Done():
		return context.Cause(g.machine.Context())
	case <-time.After(d):
		return nil
	}
}

// output runs a bash script as root. Any command in it that fails is an error.
func (g *guest) output(script string) (string, error) {
	ctx, cancel := context.WithTimeoutCause(g.machine.Context(), 2*patience, errors.New("the guest stopped answering"))
	defer cancel()
	return g.shell.Run(ctx, script)
}

func (g *guest) run(script string) error {
	_, err := g.output(script)
	return err
}

// eventually repeats a script until it passes.
func (g *guest) eventually(script string) error {
	for deadline := time.Now().Add(patience); ; {
		err := g.run(script)
		if err == nil || time.Now().After(deadline) {
			return err
		}
		if ended := g.pause(2 * time.Second); ended != nil {
			return fmt.Errorf("%w; the last try gave: %w", ended, err)
		}
	}
}

// usesStandIns notes in the record that pods ran on images of ours.
func (g *guest) usesStandIns() {
	if !slices.Contains(g.record.StandIns, busyboxImage) {
		g.record.StandIns = append(g.record.StandIns, registryHost+"/pause", busyboxImage)
	}
}

// script is a step that passes if a script does.
func script(name, text string) step { return step{name, func(g *guest) error { return g.run(text) }} }

// forEachLayer joins the lines of script that line gives for the node's layers.
func (g *guest) forEachLayer(line func(release.Layer) string) string {
	var text strings.Builder
	for _, l := range g.layers {
		text.WriteString(line(l) + "\n")
	}
	return text.String()
}
