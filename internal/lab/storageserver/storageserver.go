// Package storageserver runs real storage servers on a test network. Each sees the toolbox as its root, in namespaces of
// its own, so that it finds its plugins where they belong and leaves neither a file nor a process on the host.
package storageserver

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/imgctl/imgctl/internal/base/command"
	"github.com/imgctl/imgctl/internal/lab/testnet"
	"github.com/imgctl/imgctl/internal/source"
	"github.com/imgctl/imgctl/internal/source/toolbox"
)

// scripts each start a server in /data, write the file /data/ready once it serves, and end if it does.
//
//go:embed scripts
var scripts embed.FS

// Kind is a kind of server.
type Kind struct {
	// Name is the name of the server's script.
	Name string
	// needsRoot says why the server needs real root, or is empty.
	needsRoot string
	packages  []string
}

// The kinds. What each offers is in its script.
var (
	NFS = Kind{
		Name:      "nfs-ganesha",
		needsRoot: "it opens files by handle",
		packages:  []string{"nfs-ganesha", "nfs-ganesha-vfs", "nfs-common", "rpcbind", "netbase"},
	}
	// Proxy stores nothing, but runs as the others do.
	Proxy   = Kind{Name: "tinyproxy", packages: []string{"tinyproxy-bin"}}
	ISCSI   = Kind{Name: "tgtd", packages: []string{"tgt"}}
	Ceph    = Kind{Name: "ceph", packages: []string{"ceph-mon", "ceph-osd"}}
	Gluster = Kind{Name: "glusterd", needsRoot: "its bricks use trusted attributes", packages: []string{"glusterfs-server", "netbase"}}
)

// ErrNeedsRoot is returned for a server that cannot run as this user.
var ErrNeedsRoot = errors.New("it needs root")

// Fetch gets a server's programs.
func (k Kind) Fetch(ctx context.Context, env source.Env) (toolbox.Box, error) {
	if k.needsRoot != "" && !testnet.Privileged() {
		return toolbox.Box{}, fmt.Errorf("%s was not started: %w, as %s", k.Name, ErrNeedsRoot, k.needsRoot)
	}
	packages := slices.Concat([]string{"bash", "bubblewrap", "coreutils"}, k.packages)
	return toolbox.Open(ctx, env, toolbox.Group{Name: k.Name, Packages: packages})
}

// Options say where to start a server.
type Options struct {
	Launch command.Launcher
	// Dir is for the server's data, and Log is the file for its output.
	Dir, Log string
	// Failed is called if the server ends after it has started, and was not stopped.
	Failed func(error)
}

// Server is a storage server that serves.
type Server struct {
	// Secret is what clients log in with, if the server asks for a secret.
	Secret string
	// Stop ends all the server's processes.
	Stop func()
}

const startTime = 3 * time.Minute

// Start returns once the server serves at the network's gateway.
func (k Kind) Start(ctx context.Context, box toolbox.Box, o Options) (*Server, error) {
	common, commonErr := scripts.ReadFile("scripts/common.sh")
	own, ownErr := scripts.ReadFile("scripts/" + k.Name + ".sh")
	bwrap, err := box.Program("bwrap")
	if err := errors.Join(commonErr, ownErr, err); err != nil {
		return nil, err
	}
	return start(ctx, k.Name, o, command.Program{
		Path:   bwrap,
		Args:   append(sandbox(box, o.Dir), "/usr/bin/bash", "-c", string(common)+string(own)),
		Stdout: o.Log,
		Stderr: o.Log,
		Env:    []string{"PATH=/usr/sbin:/usr/bin", "HOME=/data", "LC_ALL=C", "ADDRESS=" + testnet.Gateway.String()},
	})
}

// sandbox returns bwrap's arguments for a root made of the toolbox, with dir as /data.
func sandbox(box toolbox.Box, dir string) []string {
	args := strings.Fields("--die-with-parent --unshare-pid --unshare-ipc --unshare-uts --hostname storage --cap-add ALL " +
		"--dev /dev --proc /proc --ro-bind /sys /sys --tmpfs /tmp --tmpfs /run --dir /etc --dir /var --symlink ../run /var/run")
	for _, name := range []string{"bin", "sbin", "lib", "lib64"} {
		args = append(args, "--symlink", "usr/"+name, "/"+name)
	}
	// The toolbox's programs name their loader by its path on the host.
	return append(args, "--ro-bind", box.Path("/usr"), "/usr", "--ro-bind", box.Path("/usr"), box.Path("/usr"),
		"--ro-bind", box.Path("/etc"), "/defaults", "--bind", dir, "/data", "--chdir", "/data")
}

// start runs a program, and waits until the program has written the file "ready".
func start(ctx context.Context, name string, o Options, program command.Program) (*Server, error) {
	running, stop := context.WithCancelCause(ctx)
	process, err := o.Launch(running, program)
	if err != nil {
		stop(err)
		return nil, err
	}
	said := func() string {
		log, _ := os.ReadFile(o.Log) // Without the log, the message is only shorter.
		return command.Tail(string(log), 12)
	}
	stopped := errors.New("it was stopped")
	server := &Server{Stop: func() {
		stop(stopped)
		process.Stop()
	}}
	go func() { stop(errors.Join(errors.New("it ended"), process.Wait())) }()
	deadline := time.After(startTime)
	for {
		if ready, err := os.ReadFile(filepath.Join(o.Dir, "ready")); err == nil {
			context.AfterFunc(running, func() {
				if cause := context.Cause(running); !errors.Is(cause, stopped) && ctx.Err() == nil {
					o.Failed(fmt.Errorf("the server %s stopped: %w\n%s", name, cause, said()))
				}
			})
			server.Secret = strings.TrimSpace(string(ready))
			return server, nil
		}
		select {
		case <-deadline:
			stop(fmt.Errorf("it does not serve after %s", startTime))
		case <-running.Done():
			process.Stop()
			return nil, fmt.Errorf("the server %s did not start: %w\n%s", name, context.Cause(running), said())
		case <-time.After(100 * time.Millisecond):
		}
	}
}
