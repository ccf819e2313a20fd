package qemutests

import (
	"cmp"
	"context"
	"errors"
	"strings"
)

// openGuests boots two nodes, and gives their cluster the add-ons that specs take for granted.
func (r *specRun) openGuests(ctx context.Context, setup *rig) (bed testbed, err error) {
	if r.fixtures, err = prepare(ctx, r.env, r.plan.Base, r.node.Arch); err != nil {
		return bed, err
	}
	r.record.Accelerator = r.host.Accelerator
	images, err := setup.kubernetes().E2EImages(ctx, r.env, r.node.Arch)
	if err != nil {
		return bed, err
	}
	r.env.Log.Stepf("%s: starting a cluster of node %s, on %s (%s)", r.plan.Suite, r.node.Name, r.plan.Base, r.host.Accelerator)
	setup.images = images
	w, err := setup.openWorkers(ctx, r.plan.Build, r.node, 2)
	if err != nil {
		return bed, err
	}
	bed = testbed{ctx: w.ctx, launch: w.client.Launch, settle: w.settle, logs: w.saveJournals}
	addOns := func() error {
		dns, err := w.dns()
		if err != nil {
			return err
		}
		if len(dns.Servers) == 0 || dns.Domain == "" {
			r.env.Log.Warnf("node %s has no clusterDNS or no clusterDomain under `config:`, so the specs that need DNS will fail", r.node.Name)
		}
		dns.Domain = cmp.Or(dns.Domain, "cluster.local")
		bed.flags = []string{"--dns-domain=" + dns.Domain}
		return w.apply(w.plane.AddOns(dns))()
	}
	err = setup.see(that("kube-proxy and CoreDNS run", addOns,
		w.prints("get daemonset kube-proxy --namespace=kube-system --output=jsonpath={.status.numberReady}", "2"),
		w.prints("get deployment coredns --namespace=kube-system --output=jsonpath={.status.readyReplicas}", "1")))
	return bed, err
}

// settle gives the nodes time to remove the pods of earlier specs. If they do not, the next spec will say so.
func (w *workers) settle() error {
	_ = w.within(patience, func() error {
		pods, err := w.client.Run(w.ctx, "get", "pods", "--all-namespaces", "--output=name", "--field-selector=metadata.namespace!=kube-system")
		if strings.Count(pods, "pod/") > 2*len(w.guests) {
			return errors.New("pods are left")
		}
		return err
	})()
	return context.Cause(w.ctx)
}
