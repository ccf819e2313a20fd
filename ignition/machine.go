package ignition

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	"github.com/coreos/ignition/v2/config/v3_4"
	"github.com/coreos/ignition/v2/config/v3_4/types"

	"github.com/imgctl/imgctl/internal/artifact/feed"
	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/base/hostpath"
	"github.com/imgctl/imgctl/internal/check"
	"github.com/imgctl/imgctl/internal/format/unitfile"
)

// Machine is what one computer has beyond its node.
type Machine struct {
	// Files are texts that all may read, by path.
	Files map[string]string
	// KubeletFlags come after the node's own. They are empty for a node without Kubernetes.
	KubeletFlags []string
	// Channel is empty for a machine that follows only the stable one.
	Channel feed.Channel
	// NoUpdates keeps the node's updater from running.
	NoUpdates bool
}

// machineDropIn comes after the node's drop-ins.
const machineDropIn = "30-imgctl-machine.conf"

func (m Machine) config() types.Config {
	var c types.Config
	for _, name := range slices.Sorted(maps.Keys(m.Files)) {
		c.Storage.Files = append(c.Storage.Files, textFile(name, 0o644, m.Files[name]))
	}
	if m.Channel != "" {
		c.Storage.Files = append(c.Storage.Files, textFile(hostpath.UpdateChannel, 0o644, string(m.Channel)+"\n"))
	}
	addDropIn := func(unit, text string) {
		c.Systemd.Units = append(c.Systemd.Units, types.Unit{Name: unit, Dropins: []types.Dropin{{Name: machineDropIn, Contents: &text}}})
	}
	if len(m.KubeletFlags) > 0 {
		command := runScript + launcherPath + " " + unitfile.Command(m.KubeletFlags...) + " $KUBELET_EXTRA_ARGS"
		addDropIn(hostpath.KubeletUnit, "[Service]\nExecStart=\nExecStart="+command+"\n")
	}
	if m.NoUpdates {
		// The node's config is merged after the machine's and enables these, so a mask would not hold.
		for _, unit := range []string{hostpath.UpdateUnit + ".service", hostpath.UpdateUnit + ".timer", hostpath.JudgeUnit} {
			addDropIn(unit, "[Unit]\n# This machine runs from memory, and gets its release at each boot.\nConditionPathExists=!/\n")
		}
	}
	return c
}

// A Frame is the part that the configs of like machines share. It is parsed once, so that each machine costs little.
type Frame struct {
	shared types.Config
	// whole has all that such a machine gets, and written the paths of that.
	whole   types.Config
	written map[string]bool
}

// NewFrame returns the frame of machines that get the config whole, by way of the user-data shared.
func NewFrame(whole, shared Config) (f Frame, err error) {
	if f.whole, _, err = v3_4.ParseCompatibleVersion(whole.Ignition); err != nil {
		return Frame{}, err
	}
	f.written = map[string]bool{}
	for _, p := range pathsOf(f.whole) {
		f.written[p.path] = true
	}
	f.shared, _, err = v3_4.ParseCompatibleVersion(shared.Ignition)
	return f, err
}

// Fetches reports whether Ignition needs a network for the frame.
func (f Frame) Fetches() bool {
	c := f.shared
	resources := slices.Concat(c.Ignition.Config.Merge, c.Ignition.Security.TLS.CertificateAuthorities)
	for _, file := range c.Storage.Files {
		resources = append(resources, check.Resources(file)...)
	}
	asksServer := func(l types.Luks) bool { return len(l.Clevis.Tang) > 0 || check.Remote(l.KeyFile) }
	return slices.ContainsFunc(resources, check.Remote) || slices.ContainsFunc(c.Storage.Luks, asksServer)
}

// SetsKernelArguments reports whether a snippet changes the kernel's arguments.
func (f Frame) SetsKernelArguments() bool {
	return len(f.whole.KernelArguments.ShouldExist)+len(f.whole.KernelArguments.ShouldNotExist) > 0
}

// Config returns a machine's config as Ignition's JSON.
func (f Frame) Config(m Machine) ([]byte, error) {
	own := m.config()
	for _, p := range pathsOf(own) {
		if f.written[p.path] {
			return nil, fault.Input.Errorf("a snippet writes %s, which the machine's own keys set; remove it from the snippet", p.path)
		}
	}
	text, err := json.Marshal(f.with(own))
	return append(Config{Ignition: text}.InASCII().Ignition, '\n'), err
}

// with returns what Ignition would merge of the shared part and a machine's files and drop-ins, which replace nothing.
// Ignition's own function would take a fifth of a large build's time.
func (f Frame) with(own types.Config) types.Config {
	c := f.shared
	c.Storage.Files = slices.Concat(c.Storage.Files, own.Storage.Files)
	units := slices.Clone(c.Systemd.Units)
	for _, u := range own.Systemd.Units {
		if i := slices.IndexFunc(units, func(shared types.Unit) bool { return shared.Name == u.Name }); i >= 0 {
			units[i].Dropins = slices.Concat(units[i].Dropins, u.Dropins)
		} else {
			units = append(units, u)
		}
	}
	c.Systemd.Units = units
	return c
}

// OwnPart returns what a machine's config has beyond plain, which is the user-data of its node alone.
func OwnPart(name string, machine []byte, plain Config) (Addition, error) {
	whole, _, err := v3_4.ParseCompatibleVersion(machine)
	if err != nil {
		return Addition{}, err
	}
	node, _, err := v3_4.ParseCompatibleVersion(plain.Ignition)
	own := without(whole, node)
	// A launch may give the node's proxy a login.
	if reflect.DeepEqual(own.Ignition.Proxy, node.Ignition.Proxy) {
		own.Ignition.Proxy = types.Proxy{}
	}
	return Addition{File: "machine " + name, Config: own}, err
}
