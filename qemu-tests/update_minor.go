package qemutests

import (
	"context"
	"errors"

	"github.com/imgctl/imgctl/internal/artifact/feed"
	"github.com/imgctl/imgctl/internal/base/hostpath"
	"github.com/imgctl/imgctl/internal/kube/kubelet"
	"github.com/imgctl/imgctl/internal/lab/guest"
	"github.com/imgctl/imgctl/internal/project"
)

// publishTwoMinors builds and publishes some nodes with the minor before the project's, and then with the project's own layer.
func publishTwoMinors(ctx context.Context, r *rig, nodes string) (p *publisher, old, next builtProject, err error) {
	if p, err = r.newPublisher(ctx); err != nil {
		return nil, old, next, err
	}
	files := map[string]string{project.Name: bothKeys + "nodes: " + nodes}
	if old, err = p.release(otherKubernetes(kubelet.Previous(r.kubernetes().Version)), files); err != nil {
		return nil, old, next, err
	}
	if next, err = p.release(sameLayers, files); err != nil {
		return nil, old, next, err
	}
	return p, old, next, errors.Join(p.publish(old), p.publish(next))
}

// updateMinor takes a kubeadm worker from the minor before the project's to the project's own layer, by the manual's steps.
func updateMinor(ctx context.Context, r *rig) error {
	p, old, next, err := publishTwoMinors(ctx, r, "{worker: {updates: stage, rollBack: true, kubelet: {mode: kubeadm}}}")
	if err != nil {
		return err
	}
	id := r.node.Kubelet.Layer
	version := r.kubernetes().Version
	c, err := r.openCluster(ctx, guest.Content{Files: p.files(old)})
	if err != nil {
		return err
	}
	g, err := r.boot(c.site, old, "worker", c.joining(), guest.Spec{})
	if err != nil {
		return err
	}

	api := c.api
	podRuns := func(name string) guest.Action {
		pod := shellPod{name: name, spec: "hostNetwork: true,", line: "sleep 1d"}
		return guest.InOrder(api.apply(pod.manifest()), api.prints("get pod "+name, "Running"))
	}
	stagedKubeadm := updater + " exec " + id + " kubeadm"
	return r.checks.see(
		that("a worker of the minor before joins, and runs a pod",
			g.Login,
			g.Does(trustsSite),
			kubeadmSucceeds(g, 1),
			addNetwork(g),
			api.ready("guest"),
			api.runsKubelet("guest", "v"+kubelet.Previous(version)+"."),
			podRuns("before")),
		that("the timer leaves it on its minor", g.Does(timerRuns, staged(id, old.layer(id).FullVersion()))),
		that("it is drained", api.kubectl("drain guest --ignore-daemonsets --force")),
		that("its feed is switched",
			g.Does(updater+" follow "+id+" "+feed.Series(version), staged(id, next.layer(id).FullVersion()))),
		that("the staged kubeadm upgrades it",
			g.Does(stagedKubeadm+" version --output=short | grep -F v"+version, stagedKubeadm+" upgrade node")),
		that("it loses its keys, so that its next boot is judged to have failed",
			g.Does(": >"+hostpath.UpdateKeyring, "sed -i 's/^DEADLINE=.*/DEADLINE=30/' "+hostpath.UpdateScript+".conf")),
		that("after a reboot it is the same node, on the new version, and runs pods",
			g.Reboot,
			g.Soon(isJoined),
			api.runsKubelet("guest", "v"+version),
			api.kubectl("uncordon guest"),
			api.ready("guest"),
			podRuns("after")),
		that("it has not gone back across the minor",
			g.Soon(statusHas(`"outcome": "stayed"`)), g.Does(staged(id, next.layer(id).FullVersion()))),
	)
}
