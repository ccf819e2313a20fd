package guest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"strings"
	"time"

	"github.com/imgctl/imgctl/internal/artifact/release"
	"github.com/imgctl/imgctl/internal/baseos"
	"github.com/imgctl/imgctl/internal/dist"
	"github.com/imgctl/imgctl/internal/lab/vm"
)

// A Spec describes a guest.
type Spec struct {
	// Name is the host name. It is empty for a scenario's only guest.
	Name string
	// Build has the Node to boot.
	Build dist.Build
	Node  release.Node
	// UserData, if set, is what `imgctl ignition` made of the node's config, and takes that config's place.
	UserData []byte
	// Files are written by Ignition, by path.
	Files map[string]string
	// ThroughProxy is set if the scenario has the node's proxy, mirrors and CA. Otherwise the guest passes any proxy by,
	// and is given the site's CA.
	ThroughProxy bool
	// Light is set for one of several guests that can do with one processor. Emulating two costs more on a small host.
	Light bool
	// Heavy is set for a guest that keeps its two processors on any host, as kubeadm asks of a control plane.
	Heavy bool
	// Overlay is set for a guest that starts from a disk image.
	Overlay string
	// Machine, if set, gives the guest its name and its network cards. UserData is then that machine's.
	Machine release.Machine
	// Netboot has the guest try PXE first. As a Machine, it then has no OS of its own, and no card or address of the test's.
	Netboot bool
	// Disks are added to those that the node asks for.
	Disks []vm.Disk
	// ConfigDrive has the guest take itself for one of Proxmox, and find its user-data on a drive.
	ConfigDrive bool
	// OnLine is set for a guest without a network. It sees each line of the console, which is all that such a guest has.
	OnLine func(line string) error
}

// Hostname is the name that the guest gives itself.
func (s Spec) Hostname() string { return cmp.Or(s.Machine.Name, s.Name, "guest") }

// bare reports whether all that the guest has comes by PXE.
func (s Spec) bare() bool { return s.Netboot && s.Machine.Name != "" }

// CloudName is the value of each of the cloud's variables that is not an address.
func (s Spec) CloudName() string { return "cloud-" + s.Hostname() }

// bootedFiles leaves out a config that was added to at launch, since no build has those bytes.
func (s Spec) bootedFiles() []release.File {
	var files []release.File
	if s.UserData == nil {
		files = append(files, s.Node.Ignition)
	}
	for _, l := range s.Build.Release.LayersOf(s.Node) {
		files = append(files, l.Image)
	}
	return files
}

// A Guest is a node that was booted on a site.
type Guest struct {
	Spec Spec
	// Address is the guest's own on the site's network.
	Address netip.Addr
	// Clock is the site's.
	Clock *Clock
	// SerialLog is the path of the file with all that the serial port said.
	SerialLog string

	site    *Site
	key     vm.Key
	machine *vm.Machine
	// shell is nil until Login.
	shell *vm.Shell
	// poweredOn is zero once the timeline of the boot has been taken.
	poweredOn time.Time
}

// PowerOn starts a guest, which runs until the site's scope ends. If the guest dies before, so does the site's clock.
func (s *Site) PowerOn(spec Spec) (*Guest, error) {
	key, err := vm.NewKey()
	if err != nil {
		return nil, err
	}
	if !spec.ThroughProxy {
		if err := s.serveMirrors(spec.Node); err != nil {
			return nil, err
		}
	}
	port, err := s.Network.Attach()
	if err != nil {
		return nil, err
	}
	if spec.bare() {
		port.Address = spec.Machine.Addresses[0].Addr()
	}
	config, err := wrapper{spec: spec, port: port, key: key, ca: s.Network.CA.PEM}.encode()
	if err != nil {
		return nil, err
	}
	g := &Guest{Spec: spec, Address: port.Address, Clock: s.Clock, site: s, key: key}
	g.SerialLog = g.logPath("serial")
	serial, err := os.Create(g.SerialLog)
	if err != nil {
		return nil, err
	}
	s.scope.AtEnd(func() { _ = serial.Close() }) // Each write went straight to the file.

	machine, err := s.hardware(spec, port)
	if err != nil {
		return nil, err
	}
	if err := s.deliver(config, spec, &machine); err != nil {
		return nil, err
	}
	machine.Console = serial
	machine.OnLine = spec.OnLine
	g.poweredOn = time.Now()
	if g.machine, err = s.lab.Host.Start(s.machines, machine); err != nil {
		return nil, err
	}
	s.scope.AtEnd(g.powerOff)
	context.AfterFunc(g.machine.Context(), func() {
		s.Clock.Fail(fmt.Errorf("%s: %w", spec.Hostname(), context.Cause(g.machine.Context())))
	})
	if spec.OnLine == nil {
		s.Clock.watch(g.busy)
	}
	s.recorder.NoteBooted(spec.bootedFiles())
	return g, nil
}

// Layers returns those of the guest's node.
func (g *Guest) Layers() []release.Layer { return g.Spec.Build.Release.LayersOf(g.Spec.Node) }

// OS returns the system that the guest runs.
func (g *Guest) OS() baseos.System { return g.site.lab.Target.OS }

// Emulated reports whether the guest runs without the processor's help, and so slowly.
func (g *Guest) Emulated() bool { return g.site.lab.Host.Emulated() }

func (g *Guest) logPath(kind string) string {
	return g.site.recorder.LogPath(strings.TrimPrefix(g.Spec.Name+"-"+kind, "-"))
}

// powerOff saves the journal if the guest still answers, and cuts the power.
func (g *Guest) powerOff() {
	defer g.machine.Stop()
	if g.shell == nil {
		return
	}
	g.shell.Close()
	ctx, cancel := context.WithTimeout(g.machine.Context(), 2*time.Minute)
	defer cancel()
	shell, err := g.Connect(ctx)
	if err != nil {
		return
	}
	defer shell.Close()
	g.noteTimeline(ctx, shell)
	g.saveJournal(ctx, shell, g.logPath("journal"), time.Time{})
}

// SaveJournal writes the entries since a time to a file. A failure only warns, as there may be worse to report.
func (g *Guest) SaveJournal(ctx context.Context, path string, since time.Time) {
	g.saveJournal(ctx, g.shell, path, since)
}

func (g *Guest) saveJournal(ctx context.Context, shell *vm.Shell, path string, since time.Time) {
	journal, err := shell.Run(ctx, fmt.Sprintf("journalctl --no-pager --output=short-precise --since=@%d", max(since.Unix(), 0)))
	if err := errors.Join(err, os.WriteFile(path, []byte(journal), 0o644)); err != nil {
		g.site.lab.log.Warnf("the journal of %s was not saved: %v", g.Spec.Hostname(), err)
	}
}

// Reboot returns once the guest can be logged into again.
func (g *Guest) Reboot() error { return g.RestartBy("systemctl reboot") }

// CutPower loses all that the guest has not written to its disk yet, and starts the guest again.
func (g *Guest) CutPower() error {
	// The delay lets the answer out, since nothing would ever close the connection.
	return g.RestartBy("systemd-run --quiet sh -c 'sleep 2; echo b >/proc/sysrq-trigger'; sleep 1")
}

// RestartBy runs a script after which the guest starts anew, and returns once it can be logged into again.
func (g *Guest) RestartBy(script string) error {
	const bootID = "cat /proc/sys/kernel/random/boot_id"
	before, err := g.Output(bootID)
	if err != nil {
		return err
	}
	g.noteTimeline(g.Clock.Context(), g.shell)
	_ = g.Run(script) // The connection may end before the answer; the boot's ID tells whether the script worked.
	for {
		g.shell.Close()
		if err := g.Clock.pause(); err != nil {
			return err
		}
		if g.Login() != nil {
			continue
		}
		if after, err := g.Output(bootID); err == nil && after != before {
			return nil
		}
	}
}

// AcrossBoots is Soon for a guest that restarts by itself in the meantime.
func (g *Guest) AcrossBoots(lines ...string) Action {
	return g.Clock.Within(4*Patience, func() error {
		g.shell.Close()
		if err := g.Login(); err != nil {
			return err
		}
		_, err := g.OutputWithin(Patience/4, lines...)
		return err
	})
}
