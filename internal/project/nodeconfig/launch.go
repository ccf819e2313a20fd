package nodeconfig

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/imgctl/imgctl/ignition"
	"github.com/imgctl/imgctl/images"
	"github.com/imgctl/imgctl/internal/artifact/release"
	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/base/hostpath"
	"github.com/imgctl/imgctl/internal/base/progress"
	"github.com/imgctl/imgctl/internal/baseos"
	"github.com/imgctl/imgctl/internal/check"
	"github.com/imgctl/imgctl/internal/dist"
	"github.com/imgctl/imgctl/internal/format/sysext"
	"github.com/imgctl/imgctl/internal/kube/join"
	"github.com/imgctl/imgctl/internal/kube/kubelet"
	"github.com/imgctl/imgctl/internal/project"
	"github.com/imgctl/imgctl/internal/source"
)

// Built is a node of a finished build, with the project that a launch may have to read.
type Built struct {
	Build dist.Build
	Node  release.Node
	// ProjectDir is where the names of snippets start.
	ProjectDir string
	// Project is called for the node's kubelet settings. Only joining a cluster cannot do without them.
	Project func() (*project.Project, error)
	// HostName, if set, is the name that a machine gives kubelet. A config for kubeadm must not give another.
	HostName string
}

// Plan returns the node's kubelet settings, if the project still has those that were built.
func (b Built) Plan() (kubelet.Plan, error) {
	if b.Node.Kubelet == nil {
		return kubelet.Plan{}, fault.Input.Errorf("node %s has no kubelet, so it cannot join a cluster; add the kubernetes layer to it",
			b.Node.Name)
	}
	p, err := b.Project()
	if err != nil {
		return kubelet.Plan{}, err
	}
	return p.BuiltPlan(b.Node)
}

// knownPlan returns the node's kubelet settings, or nil if the project no longer tells them.
func (b Built) knownPlan() *kubelet.Plan {
	if !project.Exists(b.ProjectDir) {
		return nil
	}
	plan, err := b.Plan()
	if err != nil {
		return nil
	}
	return &plan
}

// checker returns the node with what its build allowed, and as yet without its OS and its layers.
func (b Built) checker(log *progress.Log) checker {
	return checker{node: b.Node, judge: check.Judge{Log: log}, allowed: check.Recorded(b.Node.Allow, "")}
}

// Join adds the files with which the node joins a cluster, or starts one.
func (b Built) Join(log *progress.Log, config ignition.Config, cluster join.Request) (ignition.Config, error) {
	if cluster.IsZero() {
		return config, nil
	}
	plan, err := b.Plan()
	if err != nil {
		return config, err
	}
	plan.NodeName = cmp.Or(kubelet.Template(b.HostName), plan.NodeName)
	files, findings, err := cluster.Files(join.Node{Name: b.Node.Name, Version: b.Node.Kubelet.Version, Plan: plan})
	if err := errors.Join(err, b.checker(log).decide(findings)); err != nil {
		return config, err
	}
	if hosts := clusterHosts(files); b.Node.Proxied && len(hosts) > 0 {
		files = append(files, join.File{Path: hostpath.ProxyExempt, Mode: 0o644, Text: strings.Join(hosts, ",") + "\n"})
	}
	for _, f := range files {
		if config, err = config.WithFile(f.Path, f.Mode, f.Text); err != nil {
			return config, err
		}
	}
	return config, nil
}

// Merge adds snippets that may hold secrets. They are checked against the node's layer images and its OS.
func (b Built) Merge(ctx context.Context, env source.Env, config ignition.Config, snippets []string) (ignition.Config, error) {
	if len(snippets) == 0 {
		return config, nil
	}
	err := b.Build.ReadLayers(b.Node, func(layers []sysext.Layer) error {
		system, err := baseos.Of(b.Build.Release)
		if err != nil {
			return err
		}
		profile, err := system.Profile(ctx, env, b.Node.Arch)
		if err != nil {
			return err
		}
		c := b.checker(env.Log)
		c.os = profile.With(b.Node.FlatcarExtensions)
		c.layers = layers
		c.kubelet = b.knownPlan()
		config, err = c.addLaunchSnippets(b.ProjectDir, snippets, config)
		return err
	})
	return config, err
}

// Unbaked returns the part of a launch's config that the node's disk images lack.
func (b Built) Unbaked(config ignition.Config) (ignition.Config, error) {
	baking, err := ignition.BakingOf(b.Build, b.Node)
	if err != nil {
		return config, err
	}
	return baking.UserData(config)
}

// Fit returns a launch's config as it is if the platform takes that many bytes.
// Otherwise it returns one that points to the published config, which is built, and keeps only what the launch added.
func (b Built) Fit(log *progress.Log, config, built ignition.Config, platform images.Platform) (ignition.Config, error) {
	if fits(config, platform) {
		return config, nil
	}
	address := publishedConfig(b.Build, b.Node)
	log.Stepf("the config has %d bytes and %s takes %d, so this points to %s; publish the build before you launch",
		userDataSize(config), platform, platform.UserDataLimit(), address)
	return config.Pointer(built, address)
}

// CheckSize refuses user-data that has more bytes than the platform takes.
func CheckSize(config ignition.Config, platform images.Platform) error {
	if fits(config, platform) {
		return nil
	}
	return fault.Input.Errorf("what has to stay in the user-data has %d bytes, and %s takes %d; "+
		"move what is large and not secret into a layer, or into files of root's under `butane:`",
		userDataSize(config), platform, platform.UserDataLimit())
}

func fits(config ignition.Config, platform images.Platform) bool {
	limit := platform.UserDataLimit()
	return limit == 0 || userDataSize(config) <= limit
}

// userDataSize is the number of bytes that a config is printed as.
func userDataSize(config ignition.Config) int { return len(config.InASCII().Ignition) }
