package pipeline

import (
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
}

// Test runs suites on the build in a project's dist/. It returns the records of those that started.
func Test(ctx context.Context, env source.Env, projectDir string, options TestOptions) ([]*evidence.Run, error) {
	plan := qemutests.Plan{Focus: options.Focus, Dist: Dist(projectDir), OS: options.OS, Timeout: options.Timeout}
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
	if plan.OS == "" {
		if err := plan.OS.UnmarshalText([]byte(plan.Release.OS)); err != nil {
			return nil, fault.Input.Errorf("%s: %w", release.Name, err)
		}
	}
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
