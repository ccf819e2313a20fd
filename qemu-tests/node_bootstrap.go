package qemutests

import "context"

func nodeBootstrap(ctx context.Context, r *rig) error { return nil }
