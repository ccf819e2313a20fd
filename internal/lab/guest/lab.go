// Package guest has what suites run on. A Lab opens sites, a Site is a private network with its servers, and a Guest is
// a node that was booted there. The package knows nothing of suites or checks.
package guest

import (
	"context"
	"encoding/json"
	"fmt"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/imgctl/imgctl/images"
	"github.com/imgctl/imgctl/internal/base/progress"
	"github.com/imgctl/imgctl/internal/baseos"
	"github.com/imgctl/imgctl/internal/lab/standin"
	"github.com/imgctl/imgctl/internal/lab/testnet"
	"github.com/imgctl/imgctl/internal/lab/vm"
	"github.com/imgctl/imgctl/internal/source"
	"github.com/imgctl/imgctl/internal/source/toolbox"
)

// A Lab has all that must be fetched or built before a guest of one target can start.
type Lab struct {
	Target baseos.Target
	Host   *vm.Host
	// Tools has the programs of toolbox.Filesystems.
	Tools toolbox.Box
	// Crowded is set if the host has only one core for each guest, which then gets one processor.
	Crowded bool

	log     *progress.Log
	busybox v1.Image
	// withConsole is an overlay of the OS's disk, on which Ignition has applied the test's kernel argument and nothing else.
	withConsole string
}

// Prepare returns the lab for a target. On an empty cache this takes minutes.
func Prepare(ctx context.Context, env source.Env, target baseos.Target) (*Lab, error) {
	// Find out that guests cannot have a network before minutes go into the rest.
	network, err := testnet.New(ctx)
	if err != nil {
		return nil, err
	}
	network.Close()

	defer env.Log.Longf("setting up QEMU and the disk of %s", target.OS)()
	disk, err := images.BaseDisk(ctx, env, target, images.QEMU)
	if err != nil {
		return nil, err
	}
	lab := &Lab{Target: target, log: env.Log}
	if lab.Tools, err = toolbox.Open(ctx, env, toolbox.Filesystems); err != nil {
		return nil, err
	}
	if lab.busybox, err = standin.Busybox(ctx, env, target.Arch); err != nil {
		return nil, err
	}
	if lab.Host, err = vm.NewHost(ctx, env, target.Arch, disk); err != nil {
		return nil, err
	}
	config, err := json.Marshal(serialConsole(target.Arch))
	if err != nil {
		return nil, err
	}
	lab.withConsole, err = lab.Host.Snapshot(ctx, config)
	return lab, err
}

// String names the OS and the accelerator, for messages.
func (l *Lab) String() string { return fmt.Sprintf("%s (%s)", l.Target.OS, l.Host.Accelerator) }
