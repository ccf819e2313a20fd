package qemutests

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/imgctl/imgctl/internal/artifact/release"
	"github.com/imgctl/imgctl/internal/lab/guest"
	"github.com/imgctl/imgctl/internal/lab/standin"
	"github.com/imgctl/imgctl/internal/source"
)

// A rig is what a scenario starts from. The scenario opens sites and builds nodes with it, and hands its steps only the
// guests, clusters and builds that they need.
type rig struct {
	env      source.Env
	pipeline Pipeline
	// lab is nil if the run boots no guest.
	lab *guest.Lab
	// built is the user's build, and node is the node under test.
	built builtProject
	node  release.Node
	// limit is the time that each site stays open.
	limit  time.Duration
	scope  *guest.Scope
	checks *checklist
	// debug, if set, gets a shell in a guest where a test has failed.
	debug Use
}

// end stops all that the scenario started, and points its failures to the logs. It may be called again.
func (r *rig) end() {
	r.scope.End()
	r.checks.attachLogs()
}

// layers returns those that the node under test passes on to a scenario's nodes.
func (r *rig) layers() []release.Layer {
	return r.built.Dist.Release.LayersOf(release.Node{Arch: r.node.Arch, Layers: r.node.Named()})
}

// kubernetes returns the build of Kubernetes that the node under test has.
func (r *rig) kubernetes() standin.Kubernetes { return kubernetesOf(r.built.Dist.Release, r.node) }

func kubernetesOf(r release.Release, n release.Node) standin.Kubernetes {
	l := layerWithID(r.LayersOf(n), n.Kubelet.Layer)
	return standin.Kubernetes{Version: l.Version, Origin: l.Origin}
}

// ownSpec describes a guest that boots the node under test as it was built.
func (r *rig) ownSpec() guest.Spec { return guest.Spec{Build: r.built.Dist, Node: r.node} }

// serving is the content of a site that has the files of some builds.
func serving(builds ...builtProject) guest.Content {
	var dirs []string
	for _, b := range builds {
		dirs = append(dirs, b.Dist.Dir)
	}
	return guest.Content{Files: guest.Dirs(dirs...)}
}

// openSite starts the scenario's time.
func (r *rig) openSite(ctx context.Context, content guest.Content) (*guest.Site, error) {
	return r.lab.OpenSite(ctx, guest.SiteOptions{
		URL:      r.built.Dist.Release.URL,
		Content:  content,
		Limit:    r.limit,
		Scope:    r.scope,
		Recorder: r.checks,
	})
}

// boot starts a guest from a node of a scenario's own build, with what `imgctl ignition` adds for a launch.
func (r *rig) boot(site *guest.Site, b builtProject, node string, launch Launch, spec guest.Spec) (*guest.Guest, error) {
	nodes := b.Dist.Release.Nodes
	i := slices.IndexFunc(nodes, func(n release.Node) bool { return n.Name == node && n.Arch == r.node.Arch })
	if i < 0 {
		return nil, errors.New("the scenario built no node " + node)
	}
	spec.Build = b.Dist
	spec.Node = nodes[i]
	if !reflect.ValueOf(launch).IsZero() {
		var err error
		if spec.UserData, err = r.pipeline.UserData(site.Clock.Context(), b.node(spec.Node), launch); err != nil {
			return nil, fmt.Errorf("the user-data of the scenario's node %s: %w", node, err)
		}
	}
	return site.PowerOn(spec)
}
