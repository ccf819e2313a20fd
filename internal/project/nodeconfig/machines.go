package nodeconfig

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/imgctl/imgctl/ignition"
	"github.com/imgctl/imgctl/internal/artifact/release"
	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/dist"
	"github.com/imgctl/imgctl/internal/project"
)

// fleet makes the configs of one node's machines.
type fleet struct {
	Builder
	checker checker
	node    release.Node
	config  ignition.Config
	// frames has those made so far, so that a snippet that many machines name is checked once. One that failed is nil.
	frames map[frameKey]*ignition.Frame
}

type frameKey struct {
	snippets string
	baked    bool
}

// addMachines adds the configs of a node's machines to the next build, and returns their entries for release.json.
func (b Builder) addMachines(c checker, node release.Node, config ignition.Config) (added []release.Machine, _ error) {
	f := fleet{Builder: b, checker: c, node: node, config: config, frames: map[frameKey]*ignition.Frame{}}
	var errs []error
	for _, m := range b.Project.Machines {
		if m.Node == node.Name && m.Arch == node.Arch {
			entry, err := f.add(m)
			added = append(added, entry)
			errs = append(errs, err)
		}
	}
	return added, errors.Join(errs...)
}

func (f fleet) add(m project.Machine) (release.Machine, error) {
	entry := release.Machine{
		Name: m.Name, Node: m.Node, Arch: m.Arch, MACs: m.MACTexts(), Channel: string(m.Channel),
		Netboot: m.Netboot, Install: m.Install, Wipe: m.Wipe, Baked: m.Baked,
	}
	for _, address := range m.Network.Addresses {
		entry.Addresses = append(entry.Addresses, address.Prefix)
	}
	frame, err := f.frameOf(m)
	if frame == nil {
		return entry, err
	}
	own := ignition.Machine{Files: m.Files(), NoUpdates: m.Diskless() && f.node.Updates != ""}
	if f.node.Updates != "" && !m.Diskless() {
		own.Channel = m.Channel
	}
	own.KubeletFlags, err = f.kubeletFlags(m)
	if err := errors.Join(err, checkStart(m, *frame)); err != nil {
		return entry, err
	}
	text, err := frame.Config(own)
	entry.Ignition = f.Out.Add("machines/"+m.Name+".ign", text)
	return entry, m.At.Wrap(err)
}

// frameOf returns nil for snippets that have faults, which it reports for the first machine that names them.
func (f fleet) frameOf(m project.Machine) (*ignition.Frame, error) {
	key := frameKey{strings.Join(m.Butane, "\n"), m.Baked}
	if frame, tried := f.frames[key]; tried {
		return frame, nil
	}
	f.frames[key] = nil
	whole, err := f.checker.addMachineSnippets(f.Project, m, f.config)
	if err != nil {
		return nil, err
	}
	shared, err := beyondNode(dist.Build{Release: f.Release}, f.node, f.config, whole, m.Baked)
	if err != nil {
		return nil, m.At.Wrap(err)
	}
	frame, err := ignition.NewFrame(whole, shared)
	if err == nil {
		f.frames[key] = &frame
	}
	return f.frames[key], err
}

// beyondNode returns user-data with the effect of whole, which is a node's config, built, with anything added.
// It leaves that config to the node's disk image if baked is set, and otherwise merges it from where it is published.
func beyondNode(b dist.Build, n release.Node, built, whole ignition.Config, baked bool) (ignition.Config, error) {
	if !baked {
		return whole.Pointer(built, publishedConfig(b, n))
	}
	baking, err := built.BakeLayersOf(b, n)
	if err != nil {
		return ignition.Config{}, err
	}
	return baking.UserData(whole)
}

func publishedConfig(b dist.Build, n release.Node) string {
	return b.Release.URL + "/" + n.Ignition.Published(digest.SHA256{})
}

// checkStart refuses a machine that would not get through its initrd.
func checkStart(m project.Machine, frame ignition.Frame) error {
	const tooLate = "this starts after the initrd, and there Ignition has to fetch "
	switch late := m.Network.Late(); {
	case late != "" && !m.Baked:
		return m.At.Key("network").Key(late).Errorf(tooLate+"the node's config; give the machine a disk under `install:`, "+
			"or give node %s a platform with a disk image in place of pxe", m.Node)
	case late != "" && frame.Fetches():
		return m.At.Key("network").Key(late).Errorf(tooLate + "what a snippet names; move that into a layer, or into the snippet")
	case m.Diskless() && frame.SetsKernelArguments():
		return m.At.Errorf("a snippet has `kernel_arguments`, which a machine without a disk cannot keep; " +
			"give it a disk under `install:`, or set imgctl-arguments in iPXE")
	}
	return nil
}

// kubeletFlags gives kubelet the machine's name, addresses and labels.
func (f fleet) kubeletFlags(m project.Machine) ([]string, error) {
	plan := f.checker.kubelet
	if plan == nil && len(m.Labels) > 0 {
		return nil, m.At.Key("labels").Errorf("node %s has no kubelet to set them; add the kubernetes layer, or remove this", m.Node)
	}
	if plan == nil {
		return nil, nil
	}
	flags := []string{"--hostname-override=" + m.Name}
	if addresses := m.Network.NodeIP(); addresses != "" {
		flags = append(flags, "--node-ip="+addresses)
	}
	var errs []error
	for _, key := range slices.Sorted(maps.Keys(m.Labels)) {
		if err := plan.CheckLabel(key, m.Labels[key]); err != nil {
			errs = append(errs, m.At.Key("labels").Key(key).Errorf("%w", err))
		}
		// kubelet joins the values of a repeated --node-labels.
		flags = append(flags, "--node-labels="+key+"="+m.Labels[key])
	}
	return flags, errors.Join(errs...)
}

// ForMachines returns the node's part of its machines' user-data. whole is the node's config with what a launch adds.
func (b Built) ForMachines(whole ignition.Config, baked bool) (ignition.Config, error) {
	built, err := ignition.ConfigOf(b.Build, b.Node)
	if err != nil {
		return ignition.Config{}, err
	}
	return beyondNode(b.Build, b.Node, built, whole, baked)
}
