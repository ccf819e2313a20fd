package qemutests

import (
	"context"
	"errors"
	"fmt"

	"al.essio.dev/pkg/shellescape"

	"github.com/imgctl/imgctl/internal/artifact/feed"
	"github.com/imgctl/imgctl/internal/kube/join"
	"github.com/imgctl/imgctl/internal/kube/kubelet"
	"github.com/imgctl/imgctl/internal/lab/guest"
)

// upgradeConfig takes a version. It differs from the defaults only in what an emulated guest without add-ons needs.
const upgradeConfig = `apiVersion: kubeadm.k8s.io/v1beta4
kind: UpgradeConfiguration
timeouts: {upgradeManifests: 20m, controlPlaneComponentHealthCheck: 20m, kubernetesAPICall: 5m, etcdAPICall: 5m}
apply:
  kubernetesVersion: v%s
  ignorePreflightErrors: [CreateJob, CoreDNSUnsupportedPlugins, CoreDNSMigration]
  skipPhases: [addon]
`

// updateControlPlane takes a control plane from the minor before the project's to the project's own layer, by the manual's steps.
func updateControlPlane(ctx context.Context, r *rig) error {
	p, old, next, err := publishTwoMinors(ctx, r, "{plane: {updates: stage, kubelet: {mode: kubeadm, role: control-plane}}}")
	if err != nil {
		return err
	}
	id := r.node.Kubelet.Layer
	version := r.kubernetes().Version
	oldServers, oldErr := kubernetesOf(old.Dist.Release, old.firstNode()).ServerImages(ctx, r.env, r.node.Arch)
	nextServers, nextErr := kubernetesOf(next.Dist.Release, next.firstNode()).ServerImages(ctx, r.env, r.node.Arch)
	if err := errors.Join(oldErr, nextErr); err != nil {
		return err
	}
	c, err := r.openClusterSite(ctx, guest.Content{Files: p.files(old), Images: oldServers})
	if err != nil {
		return err
	}
	config := initConfig{version: old.layer(id).Version}
	launch := Launch{Cluster: join.Request{KubeadmConfig: join.Input{Name: "init.yaml", Data: []byte(config.String())}}}
	g, err := r.boot(c.site, old, "plane", launch, guest.Spec{Name: "plane", Heavy: true})
	if err != nil {
		return err
	}

	api := c.api
	upgrade := fmt.Sprintf("printf %%s %s >/run/upgrade.yaml; %s exec %s kubeadm upgrade apply --yes --config /run/upgrade.yaml",
		shellescape.Quote(fmt.Sprintf(upgradeConfig, version)), updater, id)
	return r.checks.see(
		that("a control plane of the minor before starts",
			g.Login,
			g.Does(trustsSite),
			apiFirst(g),
			kubeadmSucceeds(g, 1),
			c.adopt(g),
			addNetwork(g),
			api.ready("plane"),
			api.prints("get --raw=/version", `"v`+kubelet.Previous(version)+".")),
		that("its feed is switched", g.Does(updater+" follow "+id+" "+feed.Series(version), staged(id, next.layer(id).FullVersion()))),
		that("the staged kubeadm upgrades the cluster, while the old kubelet runs",
			func() error {
				// A stand-in answers every new tag of its repository, so the two minors cannot be on offer together.
				c.site.Registry.Offer(nextServers)
				_, err := g.OutputWithin(8*guest.Patience, upgrade)
				return err
			},
			api.prints("get --raw=/version", `"v`+version),
			api.runsKubelet("plane", "v"+kubelet.Previous(version)+".")),
		that("after a drain and a reboot it is the same node, on the new version",
			api.kubectl("drain plane --ignore-daemonsets --force"),
			g.Reboot,
			apiFirst(g),
			api.runsKubelet("plane", "v"+version),
			api.kubectl("uncordon plane"),
			api.ready("plane")),
	)
}
