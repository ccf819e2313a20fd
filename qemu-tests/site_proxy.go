package qemutests

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/imgctl/imgctl/internal/base/hostpath"
	"github.com/imgctl/imgctl/internal/lab/guest"
	"github.com/imgctl/imgctl/internal/lab/standin"
	"github.com/imgctl/imgctl/internal/lab/storageserver"
	"github.com/imgctl/imgctl/internal/lab/testnet"
	"github.com/imgctl/imgctl/internal/project"
)

const (
	mirrorHost = "mirror.site.test"
	// behindProxy takes the proxy's host, the registry's and the mirror's.
	behindProxy = bothKeys + `layers: {probe: {path: probe}}
defaults:
  updates: stage
  proxy: {https: "http://%[1]s:3128", http: "http://%[1]s:3128"}
  trust: [ca.pem]
  registries: {%[2]s: {mirrors: "https://%[3]s", fallback: false}}
nodes: {worker: {staticPods: [early.yaml]}}`
)

// onlyThroughProxy drops each connection that comes straight from a guest.
func onlyThroughProxy(server http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if !strings.HasPrefix(request.RemoteAddr, testnet.Gateway.String()+":") {
			panic(http.ErrAbortHandler)
		}
		server.ServeHTTP(w, request)
	})
}

// startProxy starts tinyproxy for some hosts, and returns its login and the path of its log.
func (r *rig) startProxy(ctx context.Context, site *guest.Site, hosts ...string) (login, log string, _ error) {
	box, err := storageserver.Proxy.Fetch(ctx, r.env)
	if err != nil {
		return "", "", err
	}
	dir, err := r.scope.Scratch()
	if err != nil {
		return "", "", err
	}
	if err := writeFiles(dir, map[string]string{"hosts": strings.Join(hosts, " ")}); err != nil {
		return "", "", err
	}
	options := storageserver.Options{Launch: site.Network.Start, Dir: dir, Log: r.checks.LogPath("proxy"), Failed: site.Clock.Fail}
	server, err := storageserver.Proxy.Start(site.Clock.Context(), box, options)
	if err != nil {
		return "", "", err
	}
	r.scope.AtEnd(server.Stop)
	return "node:" + server.Secret, options.Log, nil
}

// siteProxy has a node do all its fetching through a proxy that asks for a login, from servers with a private CA.
// The node has that CA from its own settings alone.
func siteProxy(ctx context.Context, r *rig) error {
	p, err := r.newPublisher(ctx)
	if err != nil {
		return err
	}
	site, err := r.openSite(ctx, guest.Content{Files: onlyThroughProxy(guest.Dirs(p.public))})
	if err != nil {
		return err
	}
	address, err := url.Parse(r.built.Dist.Release.URL)
	if err := errors.Join(err, site.Network.Serve(ctx, "https://"+mirrorHost, onlyThroughProxy(site.Registry))); err != nil {
		return err
	}
	login, log, err := r.startProxy(ctx, site, address.Hostname(), mirrorHost)
	if err != nil {
		return err
	}
	offer := func(version string) (builtProject, error) {
		files := probeFiles(version)
		files[project.Name] = fmt.Sprintf(behindProxy, testnet.Gateway, standin.Host, mirrorHost)
		files["ca.pem"], files["early.yaml"] = site.Network.CA.PEM, earlyPod
		b, err := p.release(sameLayers, files)
		if err != nil {
			return b, err
		}
		return b, p.publish(b)
	}
	first, err := offer("1.0.0")
	if err != nil {
		return err
	}
	g, err := r.boot(site, first, "worker", Launch{ProxyCredentials: login}, guest.Spec{ThroughProxy: true})
	if err != nil {
		return err
	}
	offersNext := func() error {
		_, err := offer("1.0.1")
		return err
	}
	return r.checks.see(
		that("Ignition fetches the layers through the proxy", g.Login, g.Does(runs("probe", "1.0.0")), logHas(log, address.Hostname())),
		that("there is no way past the proxy", g.Does("if curl --insecure --max-time 20 https://"+mirrorHost+"/v2/; then false; fi")),
		that("containerd pulls from the mirror through the proxy, and the pod runs", g.Soon(healthy, earlyAnswers),
			logHas(log, mirrorHost)),
		that("the updater stages a new version through the proxy", offersNext, g.Does(timerRuns, staged("probe", "1.0.1"))),
		that("only root can read the proxy's login", g.Does(
			`test -z "$(find `+hostpath.ProxyCredentials+" "+hostpath.ProxyVariables+` -perm /077)"`)),
	)
}

// logHas passes if a server's log has a text.
func logHas(file, text string) guest.Action {
	return func() error {
		log, err := os.ReadFile(file)
		if err == nil && !bytes.Contains(log, []byte(text)) {
			return fmt.Errorf("%s says nothing of %s", filepath.Base(file), text)
		}
		return err
	}
}
