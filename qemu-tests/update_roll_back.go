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

// updateRollBack gives a node one bad generation after the other, and then a good one while its site is down.
func updateRollBack(ctx context.Context, r *rig) error {
	p, err := r.newPublisher(ctx)
	if err != nil {
		return err
	}
	with := sameLayers
	built := map[string]map[string]string{}
	offer := func(version, keys, kubeletDropIn string) guest.Action {
		return func() error {
			if built[version] == nil {
				built[version] = probeFiles(version)
			}
			files := built[version]
			files[project.Name] = fmt.Sprintf(goingBack, keys)
			files["count.bu"] = countsBoots
			files[breaksKubelet] = strings.TrimSpace("[Service]\n"+kubeletDropIn) + "\n"
			b, err := p.release(with, files)
			if err != nil {
				return err
			}
			with.after = &b
			return p.publish(b)
		}
	}
	if err := offer("1.0.0", "", "")(); err != nil {
		return err
	}
	first := *with.after
	var down atomic.Bool
	site, err := r.openSite(ctx, guest.Content{Files: http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if down.Load() {
			panic(http.ErrAbortHandler)
		}
		p.files(first).ServeHTTP(w, request)
	})})
	if err != nil {
		return err
	}
	g, err := r.boot(site, first, "worker", Launch{}, guest.Spec{})
	if err != nil {
		return err
	}

	setDown := func(to bool) guest.Action {
		return func() error {
			down.Store(to)
			return nil
		}
	}
	const wrongProxy = `proxy: {https: "http://127.0.0.1:9"}`
	return r.checks.see(
		that("the node boots, and kubelet answers", g.Login, g.Does(trustsSite), g.Soon(healthy), g.Does(fitsDeadline)),
		that("with a layer that keeps kubelet from starting, it goes back by itself, with one reboot",
			offer("1.0.1", "", "ExecStartPre=/bin/false"),
			g.Does(timerRuns, staged("probe", "1.0.1")),
			g.Reboot,
			g.AcrossBoots(statusHas("kubelet did not answer", `"outcome": "rejected"`)),
			g.Does(runs("probe", "1.0.0"), healthy, hasBooted(3))),
		that("it does not take that layer again", g.Does(timerRuns, staged("probe", "1.0.0"), noRebootAsked)),
		that("with a mended layer and a wrong proxy it goes back too, and its settings with it",
			offer("1.0.2", wrongProxy, ""),
			g.Does(timerRuns, staged("probe", "1.0.2")),
			g.Reboot,
			g.AcrossBoots(statusHas(`"reason": "the feed could not be fetched and verified"`, "probe=1.0.2", `"outcome": "rejected"`)),
			g.Does(runs("probe", "1.0.0"), "test ! -e "+hostpath.ProxyScript, hasBooted(5), timerRuns, staged("probe", "1.0.0"))),
		that("a good generation that boots while the site is down stays eligible",
			offer("1.0.2", "", ""),
			g.Does(timerRuns, staged("probe", "1.0.2")),
			setDown(true),
			g.Reboot,
			g.AcrossBoots(statusHas(`"outcome": "eligible"`)),
			g.Does(hasBooted(7))),
		that("once the site is back, the node takes it again, and keeps it",
			setDown(false),
			g.Does(timerRuns, staged("probe", "1.0.2")),
			g.Reboot,
			g.Soon("journalctl --boot --unit="+hostpath.JudgeUnit+" | grep 'this generation is healthy'"),
			g.Does(runs("probe", "1.0.2"), hasBooted(8), statusHas(`"rebootNeeded": false`))),
	)
}
