package qemutests

import (
	"context"
	"fmt"
)

// layersRuntimes has a node join a cluster, and runs a pod of each RuntimeClass that the build wrote for it.
func layersRuntimes(ctx context.Context, r *rig) error {
	classes, err := r.built.Dist.Read(r.built.Dist.Release.RuntimeClasses)
	if err != nil {
		return err
	}
	w, err := r.openWorkers(ctx, r.built, r.node, 1)
	if err != nil {
		return err
	}
	checks := []check{that("the cluster takes the RuntimeClass manifests", w.api.apply(string(classes)))}
	for _, name := range r.node.Runtimes {
		pod := shellPod{name: name, spec: fmt.Sprintf("runtimeClassName: %q,", name), line: "echo started; sleep 1d"}
		checks = append(checks, that("a pod runs under "+name,
			w.api.apply(pod.manifest()),
			w.api.prints("get pod "+name, "Running"),
			w.api.prints("logs "+name, "started")))
	}
	return r.checks.see(checks...)
}
