package qemutests

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http/httptest"
	"strings"

	"github.com/imgctl/imgctl/internal/base/hostpath"

	"github.com/imgctl/imgctl/internal/kube/join"
	"github.com/imgctl/imgctl/internal/lab/guest"
	"github.com/imgctl/imgctl/internal/lab/standin"
	"github.com/imgctl/imgctl/internal/project"
	"github.com/imgctl/imgctl/internal/project/preload"
)

// airGapped takes the container image of pods, the registry's host, and a mirror that only the build host can reach.
const airGapped = `nodes:
  plane:
    kubelet: {mode: kubeadm, role: control-plane}
    preload: [kubeadm, %q]
    registries: {%s: {mirrors: %q, fallback: false}}`

// buildPreloaded builds a control plane's node from a registry that is gone afterwards.
func (r *rig) buildPreloaded(ctx context.Context) (builtProject, error) {
	images, err := r.kubernetes().ServerImages(ctx, r.env, r.node.Arch)
	if err != nil {
		return builtProject{}, err
	}
	registry := r.lab.NewRegistry(images)
	if !r.kubernetes().Upstream() {
		// kubeadm lists the add-ons, which the scenario skips.
		registry.Offer(standin.Images{"kube-proxy": r.lab.Idle(), "coredns/coredns": r.lab.Idle()})
	}
	mirror := httptest.NewServer(registry)
	defer mirror.Close()
	text := fmt.Sprintf(airGapped, guest.BusyboxImage, standin.Host, mirror.URL)
	b, err := r.build(ctx, sameLayers, map[string]string{project.Name: text})
	r.checks.NoteStandIns(registry.StandIns())
	return b, err
}

// isPinned is a line of script that asks the runtime about a container image as kubelet does, since a node need not have crictl.
// The request is an ImageStatusRequest in gRPC's frame, for a name of under 124 bytes. The answer's last field is `pinned`.
func isPinned(image string) string {
	request := fmt.Sprintf(`\0\0\0\0\x%02x\n\x%02x\n\x%02x%s`, len(image)+4, len(image)+2, len(image), image)
	return fmt.Sprintf(`answer=$(printf '%s' | curl -fsS --http2-prior-knowledge --unix-socket %s --data-binary @- \
			--header 'Content-Type: application/grpc' http://localhost/runtime.v1.ImageService/ImageStatus | od -An -v -tx1 | xargs)
		echo "$answer"; [[ $answer == *" 40 01" ]]`, request, hostpath.RuntimeSocket)
}

// siteAirGap starts a cluster on a node that can reach no registry.
func siteAirGap(ctx context.Context, r *rig) error {
	b, err := r.buildPreloaded(ctx)
	if err != nil {
		return err
	}
	c, err := r.openClusterSite(ctx, serving(b))
	if err != nil {
		return err
	}
	config := initConfig{version: r.kubernetes().Version, registration: "taints: []"}
	launch := Launch{Cluster: join.Request{KubeadmConfig: join.Input{Name: "init.yaml", Data: []byte(config.String())}}}
	g, err := r.boot(c.site, b, "plane", launch, guest.Spec{Name: "plane"})
	if err != nil {
		return err
	}
	word := strings.ToLower(rand.Text())
	pod := shellPod{name: "web", spec: "hostNetwork: true, nodeName: plane,", line: "echo " + word + "; sleep 1d"}
	const (
		imported = `test "$(systemctl show ` + preload.Unit + ` --property=SubState --value)" = exited`
		imports  = "journalctl --boot --unit=" + preload.Unit + " --output=cat --grep=^importing"
	)
	return r.checks.see(
		that("the container images are in containerd before kubelet starts",
			g.Login,
			g.Soon(imported, "systemctl is-active kubelet"),
			g.Does(imports, `test "$(systemctl show `+preload.Unit+` --property=ActiveEnterTimestampMonotonic --value)" -lt \
				"$(systemctl show kubelet --property=ExecMainStartTimestampMonotonic --value)"`)),
		that("the runtime tells kubelet to keep them", g.Does(isPinned(guest.BusyboxImage))),
		that("nothing can be pulled",
			g.Does("if ctr images pull --hosts-dir="+hostpath.RegistryHosts+" "+guest.BusyboxImage+"; then false; fi")),
		that("kubeadm init succeeds at its first try", apiFirst(g), kubeadmSucceeds(g, 1), c.adopt(g)),
		that("a pod runs", c.api.apply(pod.manifest()), c.api.prints("logs web", word)),
		that("a later boot imports nothing",
			g.Does("systemctl mask --now kubelet", "pkill -KILL '^(kube-|etcd|busybox)'"),
			g.Reboot,
			g.Soon(imported),
			g.Does("if "+imports+"; then false; fi")),
	)
}
