package qemutests

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/imgctl/imgctl/internal/base/hostpath"
	"github.com/imgctl/imgctl/internal/lab/guest"
	"github.com/imgctl/imgctl/internal/project"
)

const (
	// goingBack takes further keys of the node.
	goingBack = bothKeys + `layers: {probe: {path: probe}}
nodes:
  worker: {updates: kured, updateSettings: true, rollBack: true, butane: [count.bu], %s}`
	countsBoots = `variant: flatcar
version: 1.1.0
systemd:
  units:
    - name: count.service
      enabled: true
      contents: |
        [Service]
        Type=oneshot
        ExecStart=/bin/sh -c "echo >>/var/boots"
        [Install]
        WantedBy=multi-user.target
`
	breaksKubelet = "probe/files/usr/lib/systemd/system/kubelet.service.d/90-probe.conf"
	// fitsDeadline gives a generation a minute more than this boot has needed, which keeps the scenario short on any host.
	fitsDeadline = `sed -i "s/^DEADLINE=.*/DEADLINE=$(($(cut -d. -f1 /proc/uptime) + 60))/" ` + hostpath.UpdateScript + ".conf"
)

// statusHas is a line of script that passes if the updater's status has some parts.
func statusHas(parts ...string) string {
	commands := []string{"status=$(" + updater + " status --json)", `echo "$status"`}
	for _, part := range append(parts, `"onTrial": false`) {
		commands = append(commands, fmt.Sprintf(`[[ $status == *'%s'* ]] || false`, part))
	}
	return strings.Join(commands, "; ")
}

func hasBooted(times int) string { return fmt.Sprintf(`test "$(wc -l </var/boots)" = %d`, times) }

// A judgedNode has `rollBack`, and a site that can be taken down.
type judgedNode struct {
	*guest.Guest
	publisher *publisher
	// with has the last release, whose lock the next one starts from.
	with layering
	// probes has the files of each version, so that a version that is offered again has the same bytes.
	probes   map[string]map[string]string
	siteDown atomic.Bool
}

// offer publishes a version of the layer "probe" with a line for kubelet's unit, and the node with further keys.
func (n *judgedNode) offer(version, keys, kubeletDropIn string) guest.Action {
	return func() error {
		if n.probes[version] == nil {
			n.probes[version] = probeFiles(version)
		}
		files := n.probes[version]
		files[project.Name] = fmt.Sprintf(goingBack, keys)
		files["count.bu"] = countsBoots
		files[breaksKubelet] = strings.TrimSpace("[Service]\n"+kubeletDropIn) + "\n"
		b, err := n.publisher.release(n.with, files)
		if err != nil {
			return err
		}
		n.with.after = &b
		return n.publisher.publish(b)
	}
}

func (n *judgedNode) setSiteDown(to bool) guest.Action {
	return func() error {
		n.siteDown.Store(to)
		return nil
	}
}

// bootJudged returns a healthy node with version 1.0.0.
func (r *rig) bootJudged(ctx context.Context) (*judgedNode, error) {
	p, err := r.newPublisher(ctx)
	if err != nil {
		return nil, err
	}
	n := &judgedNode{publisher: p, with: sameLayers, probes: map[string]map[string]string{}}
	if err := n.offer("1.0.0", "", "")(); err != nil {
		return nil, err
	}
	first := *n.with.after
	site, err := r.openSite(ctx, guest.Content{Files: http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if n.siteDown.Load() {
			panic(http.ErrAbortHandler)
		}
		p.files(first).ServeHTTP(w, request)
	})})
	if err != nil {
		return nil, err
	}
	if n.Guest, err = r.boot(site, first, "worker", Launch{}, guest.Spec{}); err != nil {
		return nil, err
	}
	return n, r.checks.see(that("the node boots, and kubelet answers", n.Login, n.Does(trustsSite), n.Soon(healthy), n.Does(fitsDeadline)))
}

// updateRollBack gives a node one bad generation after the other.
func updateRollBack(ctx context.Context, r *rig) error {
	n, err := r.bootJudged(ctx)
	if err != nil {
		return err
	}
	const wrongProxy = `proxy: {https: "http://127.0.0.1:9"}`
	return r.checks.see(
		that("with a layer that keeps kubelet from starting, it goes back by itself, with one reboot",
			n.offer("1.0.1", "", "ExecStartPre=/bin/false"),
			n.Does(timerRuns, staged("probe", "1.0.1")),
			n.Reboot,
			n.AcrossBoots(statusHas("kubelet did not answer", `"outcome": "rejected"`)),
			n.Does(runs("probe", "1.0.0"), healthy, hasBooted(3))),
		that("it does not take that layer again", n.Does(timerRuns, staged("probe", "1.0.0"), noRebootAsked)),
		that("with a mended layer and a wrong proxy it goes back too, and its settings with it",
			n.offer("1.0.2", wrongProxy, ""),
			n.Does(timerRuns, staged("probe", "1.0.2")),
			n.Reboot,
			n.AcrossBoots(statusHas(`"reason": "the feed could not be fetched and verified"`, "probe=1.0.2", `"outcome": "rejected"`)),
			n.Does(runs("probe", "1.0.0"), "test ! -e "+hostpath.ProxyScript, hasBooted(5), timerRuns, staged("probe", "1.0.0"))),
		that("it takes the same layer once the proxy is gone from the settings",
			n.offer("1.0.2", "", ""), n.Does(timerRuns, staged("probe", "1.0.2"))),
	)
}

// updateSiteDown has a good generation boot while its site is down.
func updateSiteDown(ctx context.Context, r *rig) error {
	n, err := r.bootJudged(ctx)
	if err != nil {
		return err
	}
	return r.checks.see(
		that("a good generation that boots while the site is down stays eligible",
			n.offer("1.0.1", "", ""),
			n.Does(timerRuns, staged("probe", "1.0.1")),
			n.setSiteDown(true),
			n.Reboot,
			n.AcrossBoots(statusHas(`"outcome": "eligible"`)),
			n.Does(hasBooted(3))),
		that("once the site is back, the node takes it again, and keeps it",
			n.setSiteDown(false),
			n.Does(timerRuns, staged("probe", "1.0.1")),
			n.Reboot,
			n.Soon("journalctl --boot --unit="+hostpath.JudgeUnit+" | grep 'this generation is healthy'"),
			n.Does(runs("probe", "1.0.1"), hasBooted(4), statusHas(`"rebootNeeded": false`))),
	)
}
