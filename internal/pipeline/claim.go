package pipeline

import (
	"context"
	"os"
	"time"

	"github.com/gofrs/flock"

	"github.com/imgctl/imgctl/internal/source"
)

// claim keeps other commands from changing a project meanwhile. It locks the directory itself, and so leaves no file.
func claim(ctx context.Context, env source.Env, dir string) (unlock func(), err error) {
	lock := flock.New(dir, flock.SetFlag(os.O_RDONLY))
	got, err := lock.TryLock()
	if err == nil && !got {
		env.Log.Stepf("waiting for another imgctl in %s", dir)
		_, err = lock.TryLockContext(ctx, 50*time.Millisecond)
	}
	if err != nil && ctx.Err() == nil {
		// NFS cannot lock a directory.
		env.Log.Warnf("cannot lock %s (%v); run one build there at a time", dir, err)
	}
	return func() { _ = lock.Close() }, ctx.Err()
}
