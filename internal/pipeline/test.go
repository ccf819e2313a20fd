package pipeline

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/imgctl/imgctl/images"
	"github.com/imgctl/imgctl/internal/arch"
	"github.com/imgctl/imgctl/internal/evidence"
	"github.com/imgctl/imgctl/internal/fault"
	"github.com/imgctl/imgctl/internal/release"
	"github.com/imgctl/imgctl/internal/source"
	qemutests "github.com/imgctl/imgctl/qemu-tests"
)

// TestOptions choose what to test. Node, Arch, OS and Focus may be empty.
type TestOptions struct {
	Suites  []string
	Focus   string
	Node    string
	Arch    arch.Arch
	OS      images.OS
	Timeout time.Duration
	// Time is that which the build was given.
	Time uint32
}

// Test runs suites on the build in a project's dist/. It returns the records of those that started.
func Test(ctx context.Context, env source.Env, projectDir string, options TestOptions) ([]*evidence.Run, error) {
	plan := qemutests.Plan{Focus: options.Focus, Dist: Dist(projectDir), Timeout: options.Timeout}
	for _, plan.Suite = range options.Suites {
		if err := plan.Validate(); err != nil {
			return nil, err
		}
	}
	var err error
	if plan.Release, err = release.Read(plan.Dist); err != nil {
		return nil, err
	}
	if plan.Nodes, err = plan.Release.Select(options.Node, options.Arch); err != nil {
		return nil, err
	}
	if plan.Base, err = images.BaseOf(plan.Release); err != nil {
		return nil, err
	}
	if os := cmp.Or(options.OS, plan.Base.OS); os != plan.Base.OS || plan.Base.Pin == nil {
		if plan.Base, err = os.Resolve(ctx, env, []arch.Arch{plan.Nodes[0].Arch}); err != nil {
			return nil, err
		}
	}
	plan.Builder = trials{env, projectDir, plan.Release, options.Time}.build
	runs, failures := []*evidence.Run{}, []error(nil)
	for _, plan.Suite = range options.Suites {
		run, err := qemutests.Run(ctx, env, plan)
		if run != nil {
			runs = append(runs, run)
		}
		if err != nil && fault.ClassOf(err) != fault.Failed {
			return runs, err
		}
		failures = append(failures, err)
	}
	return runs, errors.Join(failures...)
}
