package qemutests

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strings"

	"github.com/imgctl/imgctl/internal/lab/cluster"
	"github.com/imgctl/imgctl/internal/lab/guest"
)

// openGuestCluster boots two nodes, and gives their cluster the add-ons that specs take for granted.
func openGuestCluster(ctx context.Context, run *suiteRun, setup *rig) (bed testbed, err error) {
	if setup.lab, err = guest.Prepare(ctx, run.env, run.request.Target); err != nil {
		return bed, err
	}
	run.record.Accelerator = setup.lab.Host.Accelerator
	content := serving(setup.built)
	if content.Images, err = setup.kubernetes().E2EImages(ctx, run.env, setup.node.Arch); err != nil {
		return bed, err
	}
	run.env.Log.Stepf("%s: starting a cluster of node %s, on %s", run.request.Suite, setup.node.Name, setup.lab)
	c, err := setup.openCluster(ctx, content)
	if err != nil {
		return bed, err
	}
	w, err := setup.addWorkers(c, setup.built, setup.node, 2)
	if err != nil {
		return bed, err
	}
	bed = testbed{ctx: c.site.Clock.Context(), launch: c.api.client.Launch, waitUntilIdle: w.waitUntilIdle, saveLogs: w.saveJournals}
	// The add-ons would take a share of the processors.
	if bed.lanes, err = w.lanes(run.env.Log); err != nil {
		return bed, err
	}
	installAddOns := func() error {
		dns, err := clusterDNS(c.api, w.names[0])
		if err != nil {
			return err
		}
		if len(dns.Servers) == 0 || dns.Domain == "" {
			run.env.Log.Warnf("node %s has no clusterDNS or no clusterDomain under `config:`, so the specs that need DNS will fail",
				setup.node.Name)
		}
		dns.Domain = cmp.Or(dns.Domain, "cluster.local")
		bed.flags = []string{"--dns-domain=" + dns.Domain}
		return c.api.apply(c.plane.AddOns(dns))()
	}
	err = setup.checks.see(that("kube-proxy and CoreDNS run",
		installAddOns,
		c.api.prints("get daemonset kube-proxy --namespace=kube-system --output=jsonpath={.status.numberReady}", "2"),
		c.api.prints("get deployment coredns --namespace=kube-system --output=jsonpath={.status.readyReplicas}", "1")))
	return bed, err
}

// clusterDNS returns what a node's kubelet tells its pods.
func clusterDNS(api *kubeAPI, node string) (cluster.DNS, error) {
	var answer struct {
		Config cluster.DNS `json:"kubeletconfig"`
	}
	err := api.clock.Within(guest.Patience, func() error {
		out, err := api.output("get", "--raw=/api/v1/nodes/"+node+"/proxy/configz")
		if err != nil {
			return err
		}
		return json.Unmarshal([]byte(out), &answer)
	})()
	return answer.Config, err
}

// waitUntilIdle gives the nodes time to remove the pods of earlier specs. If pods stay, the next spec will say so.
func (w *workers) waitUntilIdle() error {
	_ = w.site.Clock.Within(guest.Patience, func() error {
		pods, err := w.api.output("get", "pods", "--all-namespaces", "--output=name", "--field-selector=metadata.namespace!=kube-system")
		if strings.Count(pods, "pod/") > 2*len(w.guests) {
			return errors.New("pods are left")
		}
		return err
	})()
	return w.site.Clock.Err()
}
