package pipeline

import (
	"context"

	"github.com/imgctl/imgctl/internal/check"

	"github.com/imgctl/imgctl/internal/artifact/lock"
	"github.com/imgctl/imgctl/internal/dist"
	"github.com/imgctl/imgctl/internal/project"
	"github.com/imgctl/imgctl/internal/source"
)

// Lock brings the project's lock up to date, and returns it.
func Lock(ctx context.Context, env source.Env, p *project.Project, options project.LockOptions) (lock.File, error) {
	unlock, err := dist.LockProject(ctx, env.Log, p.Dir)
	if err != nil {
		return lock.File{}, err
	}
	defer unlock()
	pinned, err := p.Pin(ctx, env, options)
	if err != nil {
		return lock.File{}, err
	}
	// What a generated layer holds is known only once the others are assembled.
	if len(p.GeneratedIDs()) > 0 {
		env.PublishedAt = p.URL
		if _, err := newPlan(ctx, env, p, check.Judge{Log: env.Log}, &pinned); err != nil {
			return lock.File{}, err
		}
	}
	return pinned.File, pinned.Save(env.Log)
}
