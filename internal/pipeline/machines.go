package pipeline

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/imgctl/imgctl/ignition"
	"github.com/imgctl/imgctl/internal/artifact/netboot"
	"github.com/imgctl/imgctl/internal/artifact/release"
	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/base/memo"
	"github.com/imgctl/imgctl/internal/base/parallel"
	"github.com/imgctl/imgctl/internal/project/nodeconfig"
	"github.com/imgctl/imgctl/internal/publish"
	"github.com/imgctl/imgctl/internal/source"
)

// machineKind is what decides the node's part of a machine's user-data.
type machineKind struct {
	node  string
	arch  arch.Arch
	baked bool
}

// nodePart is that part: as the build made it, and with what a launch adds.
type nodePart struct{ built, launched ignition.Config }

// MachineUserData returns a machine's config for a launch. The node in b does not matter.
func MachineUserData(ctx context.Context, env source.Env, b nodeconfig.Built, m release.Machine, launch Launch) (ignition.Config, error) {
	configs, err := userDataOfEach(ctx, env, b, []release.Machine{m}, launch)
	if err != nil {
		return ignition.Config{}, err
	}
	return configs[0], nil
}

func userDataOfEach(
	ctx context.Context, env source.Env, b nodeconfig.Built, machines []release.Machine, launch Launch,
) ([]ignition.Config, error) {
	b.HostName = "the name of each machine"
	if len(machines) == 1 {
		b.HostName = machines[0].Name
	}
	partOf := memo.Of(func(kind machineKind) (nodePart, error) { return launch.nodePart(ctx, env, b, kind) })
	// A fault of the launch is the same for all machines of a kind, and is reported once.
	for _, m := range machines {
		if _, err := partOf(machineKind{m.Node, m.Arch, m.Baked}); err != nil {
			return nil, err
		}
	}
	return parallel.Map(ctx, machines, func(_ context.Context, m release.Machine) (ignition.Config, error) {
		part, _ := partOf(machineKind{m.Node, m.Arch, m.Baked}) // It has succeeded above.
		stored, err := b.Build.Read(m.Ignition)
		if err != nil {
			return ignition.Config{}, err
		}
		own, err := ignition.OwnPart(m.Name, stored, part.built)
		if err != nil {
			return ignition.Config{}, err
		}
		config, err := part.launched.Merge(own)
		if err != nil {
			return ignition.Config{}, err
		}
		return config.InASCII(), nodeconfig.CheckSize(config, launch.Platform)
	})
}

func (l Launch) nodePart(ctx context.Context, env source.Env, b nodeconfig.Built, kind machineKind) (part nodePart, err error) {
	if b.Node, err = b.Build.Node(kind.node, kind.arch); err != nil {
		return nodePart{}, err
	}
	built, err := ignition.ConfigOf(b.Build, b.Node)
	if err != nil {
		return nodePart{}, err
	}
	if part.built, err = b.ForMachines(built, kind.baked); err != nil {
		return nodePart{}, err
	}
	whole, err := l.addTo(ctx, env, b, built)
	if err != nil {
		return nodePart{}, err
	}
	part.launched, err = b.ForMachines(whole, kind.baked || l.Baked)
	return part, err
}

// WriteUserData writes the config of each of some machines to NAME.ign in a folder, for the folder's owner alone.
func WriteUserData(
	ctx context.Context, env source.Env, b nodeconfig.Built, machines []release.Machine, launch Launch, dir string,
) error {
	if err := checkPrivate(dir, b.Build.Dir); err != nil {
		return err
	}
	configs, err := userDataOfEach(ctx, env, b, machines, launch)
	if err != nil {
		return err
	}
	for i, m := range machines {
		err := writePrivate(filepath.Join(dir, netboot.UserDataName(m)), configs[i].Ignition)
		if err == nil && m.Netboot {
			err = writePrivate(filepath.Join(dir, netboot.PinnedUserDataName(m)), configs[i].Ignition)
		}
		if err != nil {
			return fault.Input.Errorf("%w; give -o a folder that you can write", err)
		}
	}
	return nil
}

func writePrivate(name string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return err
	}
	// A file that is there already must not pass its mode on.
	if err := os.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.WriteFile(name, data, 0o600)
}

// checkPrivate refuses a folder whose files would be published: one in a build, or in a destination.
func checkPrivate(dir, distDir string) error {
	built, err := os.Stat(distDir)
	if err != nil {
		return err
	}
	at, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	for ; at != filepath.Dir(at); at = filepath.Dir(at) {
		// A link counts as the place that it leads to.
		if target, err := filepath.EvalSymlinks(at); err == nil {
			at = target
		}
		info, err := os.Stat(at)
		if err == nil && os.SameFile(info, built) || publish.IsSite(at) {
			return fault.Input.Errorf("user-data may hold secrets, and what is in %s gets published; give -o a folder outside it", at)
		}
	}
	return nil
}
