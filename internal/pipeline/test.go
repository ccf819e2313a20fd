package pipeline

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"

	"github.com/imgctl/imgctl/images"
	"github.com/imgctl/imgctl/internal/artifact/evidence"
	"github.com/imgctl/imgctl/internal/artifact/evidence/report"
	"github.com/imgctl/imgctl/internal/artifact/feed"
	"github.com/imgctl/imgctl/internal/artifact/release"
	"github.com/imgctl/imgctl/internal/artifact/sign"
	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/base/progress"
	"github.com/imgctl/imgctl/internal/baseos"
	"github.com/imgctl/imgctl/internal/dist"
	"github.com/imgctl/imgctl/internal/project"
	"github.com/imgctl/imgctl/internal/project/nodeconfig"
	"github.com/imgctl/imgctl/internal/source"
	qemutests "github.com/imgctl/imgctl/qemu-tests"
)

// TestOptions choose what to test. Node, Arch and OS may be empty.
type TestOptions struct {
	Suites []string
	Node   string
	Arch   arch.Arch
	OS     baseos.Name
	qemutests.Options
	// Debug, if set, gets a shell in the guest after each of the user's tests that fails.
	Debug qemutests.Use
	// Time is that which the build was given.
	Time uint32
}

// Test runs suites on the build in a project's dist/. It returns the records of the suites that started.
// A suite that fails lets the next one run; any other error ends all. The error has every failure up to then.
func Test(ctx context.Context, env source.Env, projectDir string, options TestOptions) ([]*evidence.Run, error) {
	// A build must not replace the files that the guests are booting.
	unlock, err := dist.ShareProject(ctx, env.Log, projectDir)
	if err != nil {
		return nil, err
	}
	defer unlock()
	request, err := testRequest(ctx, env, projectDir, options)
	if err != nil {
		return nil, err
	}
	runs := []*evidence.Run{}
	var failures []error
	for _, suite := range options.Suites {
		request.Suite = suite
		run, err := qemutests.Run(ctx, env, request)
		if run != nil {
			runs = append(runs, run)
			failures = append(failures, writeReports(env, request.Build, run))
		}
		failures = append(failures, err)
		if err != nil && (fault.ClassOf(err) != fault.Failed || ctx.Err() != nil) {
			break
		}
	}
	return runs, errors.Join(failures...)
}

// Boot starts one node of the last build, and hands over its shell. With a platform, the node starts from its disk image.
// With a machine's name, that machine decides the node.
func Boot(ctx context.Context, env source.Env, projectDir string, options BootOptions, use qemutests.Use) error {
	start := options.Start
	if options.Machine != "" {
		built, err := dist.Open(dist.Dir(projectDir))
		if err != nil {
			return err
		}
		if start.Machine, err = built.Release.Machine(options.Machine); err != nil {
			return err
		}
		options.Node, options.Arch = start.Machine.Node, start.Machine.Arch
	}
	request, err := testRequest(ctx, env, projectDir, options.TestOptions)
	if err != nil {
		return err
	}
	return qemutests.Boot(ctx, env, request, start, use)
}

// BootOptions choose what Boot starts, and from what.
type BootOptions struct {
	TestOptions
	Start qemutests.Start
	// Machine, if set, names the one for Start.
	Machine string
}

// testRequest returns a request that lacks only its suite.
func testRequest(ctx context.Context, env source.Env, projectDir string, options TestOptions) (qemutests.Request, error) {
	request := qemutests.Request{Options: options.Options, ProjectDir: projectDir, Pipeline: forScenarios{env: env, time: options.Time}}
	request.Debug = options.Debug
	for _, request.Suite = range options.Suites {
		if err := request.Validate(); err != nil {
			return request, err
		}
	}
	built, err := dist.Open(dist.Dir(projectDir))
	if err != nil {
		return request, err
	}
	request.Build = built
	testable := built.Release
	if slices.Contains(options.Suites, qemutests.LayersSuite) {
		testable = qemutests.WithMinimalNodes(testable)
	}
	if request.Nodes, err = testable.Select(options.Node, options.Arch); err != nil {
		return request, err
	}
	if err := request.CheckBuild(); err != nil {
		return request, err
	}
	WarnIfStale(ctx, env, projectDir, built)
	request.Target.Arch = request.Nodes[0].Arch
	request.Target.OS, err = systemToBoot(ctx, env, built.Release, options.OS, request.Target.Arch)
	return request, err
}

// systemToBoot returns the OS that a release is pinned to, unless the release has no pin or another OS is asked for.
func systemToBoot(ctx context.Context, env source.Env, r release.Release, asked baseos.Name, a arch.Arch) (baseos.System, error) {
	built, err := baseos.Of(r)
	if err != nil {
		return nil, err
	}
	name := cmp.Or(asked, built.Name())
	if name == built.Name() && built.Pin() != nil {
		return built, nil
	}
	return baseos.New(name, nil).Resolve(ctx, env, []arch.Arch{a}, images.BaseFiles())
}

// writeReports brings the page up to date after a run.
func writeReports(env source.Env, b dist.Build, run *evidence.Run) error {
	if run.Submittable() {
		dir, err := run.WriteSubmission()
		if err != nil {
			return err
		}
		env.Log.Stepf("the folder for a CNCF submission: %s", dir)
	}
	results, err := b.Results(env.Log)
	if err != nil {
		return err
	}
	env.Log.Stepf("results and logs: %s; report: %s", run.Path(""), report.Path(b.Dir))
	return report.Write(b.Dir, b.Release, results)
}

// forScenarios is the qemutests.Pipeline: it gives scenarios the commands that a user has.
type forScenarios struct {
	env  source.Env
	time uint32
}

func (s forScenarios) Build(ctx context.Context, p *project.Project) (dist.Build, error) {
	built, _, err := Build(ctx, s.env, p, BuildOptions{Time: s.time})
	return built, err
}

func (s forScenarios) UserData(ctx context.Context, node nodeconfig.Built, launch qemutests.Launch) ([]byte, error) {
	flags := Launch{Merge: launch.Merge, Cluster: launch.Cluster, Baked: launch.Baked, Channel: launch.Channel}
	if launch.ProxyCredentials != "" {
		flags.ProxyCredentials = []byte(launch.ProxyCredentials)
	}
	if launch.Machine.Name != "" {
		config, err := MachineUserData(ctx, s.env, node, launch.Machine, flags)
		return config.Ignition, err
	}
	config, err := UserData(ctx, s.env, node, flags)
	return config.Ignition, err
}

func (s forScenarios) Image(ctx context.Context, p *project.Project) (dist.Build, error) {
	build, err := dist.Open(dist.Dir(p.Dir))
	if err == nil {
		build, _, err = bake(ctx, s.env, build, ImageOptions{})
	}
	return build, err
}

// silent is for changes to a scenario's own site, whose warnings a user would take to be about theirs.
func (s forScenarios) silent() source.Env {
	s.env.Log = progress.New(io.Discard)
	return s.env
}

func (s forScenarios) Publish(ctx context.Context, p *project.Project, dir string, key sign.Key, to feed.Channel) (digest.SHA256, error) {
	done, err := Publish(ctx, s.silent(), p, PublishOptions{Destination: dir, Key: key, Channel: to, New: true})
	return done.Release, err
}

func (s forScenarios) Rollout(p *project.Project, dir string, key sign.Key) (qemutests.Rollout, error) {
	return OpenRollout(s.silent(), p, RolloutOptions{Place: dir, Key: key})
}
