package qemutests

import (
	"context"
	"slices"

	"github.com/imgctl/imgctl/internal/artifact/feed"
	"github.com/imgctl/imgctl/internal/artifact/release"
	"github.com/imgctl/imgctl/internal/artifact/sign"
	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/baseos"
	"github.com/imgctl/imgctl/internal/dist"
	"github.com/imgctl/imgctl/internal/kube/join"
	"github.com/imgctl/imgctl/internal/project"
	"github.com/imgctl/imgctl/internal/project/nodeconfig"
	"github.com/imgctl/imgctl/internal/publish"
)

// Pipeline is all that scenarios need of imgctl's own commands. They run the very code that a user runs.
type Pipeline interface {
	// Build is `imgctl build`.
	Build(ctx context.Context, p *project.Project) (dist.Build, error)
	// Image is `imgctl image`, and returns the build with its disk images.
	Image(ctx context.Context, p *project.Project) (dist.Build, error)
	// UserData is `imgctl ignition`.
	UserData(ctx context.Context, node nodeconfig.Built, launch Launch) ([]byte, error)
	// Publish is `imgctl publish --new` to a directory.
	Publish(ctx context.Context, p *project.Project, dir string, key sign.Key, to feed.Channel) (digest.SHA256, error)
	// Rollout is `imgctl release` on a directory.
	Rollout(p *project.Project, dir string, key sign.Key) (Rollout, error)
}

// Rollout has the commands below `imgctl release`.
type Rollout interface {
	Promote(ctx context.Context, release string, to feed.Channel, require []string) (publish.Published, error)
	Withdraw(ctx context.Context, release string) (publish.Withdrawn, error)
}

// Launch has the flags of `imgctl ignition`.
type Launch struct {
	// Merge has files in the build's project.
	Merge   []string
	Cluster join.Request
	Baked   bool
	Channel feed.Channel
	Machine release.Machine
	// ProxyCredentials is USER:PASSWORD, or empty.
	ProxyCredentials string
}

// A builtProject is a finished build of the user's project, or of a scenario's.
type builtProject struct {
	Dist       dist.Build
	ProjectDir string
	// loaded is nil for the user's project, which most scenarios never need.
	loaded *project.Project
}

// Project returns the project that was built. It has the OS of the build, whichever flags chose that OS.
func (b builtProject) Project() (*project.Project, error) {
	if b.loaded != nil {
		return b.loaded, nil
	}
	return project.Load(b.ProjectDir, project.Overrides{OS: baseos.Name(b.Dist.Release.OS)})
}

func (b builtProject) node(n release.Node) nodeconfig.Built {
	return nodeconfig.Built{Build: b.Dist, Node: n, ProjectDir: b.ProjectDir, Project: b.Project}
}

// firstNode is for a scenario's project that has only one.
func (b builtProject) firstNode() release.Node { return b.Dist.Release.Nodes[0] }

// layer returns the layer with an ID. The build must have it, and only for one architecture.
func (b builtProject) layer(id string) release.Layer { return layerWithID(b.Dist.Release.Layers, id) }

func layerWithID(all []release.Layer, id string) release.Layer {
	return all[slices.IndexFunc(all, func(l release.Layer) bool { return l.ID == id })]
}
