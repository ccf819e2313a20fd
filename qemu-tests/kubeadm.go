package qemutests

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/imgctl/imgctl/internal/kube/join"
	"github.com/imgctl/imgctl/internal/lab/cluster"
	"github.com/imgctl/imgctl/internal/lab/guest"
	"github.com/imgctl/imgctl/internal/lab/testnet"
)

// initConfig is kubeadm's config for a control plane in an emulated guest. It leaves out the add-ons, which no check needs.
type initConfig struct {
	version string
	// init and cluster are further lines of the two documents.
	init, cluster string
	// registration has further fields of nodeRegistration.
	registration string
}

const initDocuments = `apiVersion: %[1]s
kind: InitConfiguration
skipPhases: [addon/coredns, addon/kube-proxy]
nodeRegistration: {%[2]s}
%[3]s
%[4]s
---
apiVersion: %[1]s
kind: ClusterConfiguration
kubernetesVersion: v%[5]s
controllerManager: {extraArgs: %[6]s}
scheduler: {extraArgs: %[6]s}
%[7]s
%[8]s
`

func (c initConfig) String() string {
	init := "timeouts: {controlPlaneComponentHealthCheck: 30m, kubernetesAPICall: 5m, kubeletHealthCheck: 5m}"
	cluster := "encryptionAlgorithm: ECDSA-P256"
	registration := c.registration
	if takesV1beta3(c.version) {
		init = ""
		cluster = "apiServer: {timeoutForControlPlane: 30m}"
		// An old kubeadm would pull the container images of the skipped add-ons all the same.
		registration = "imagePullPolicy: Never, " + registration
	}
	noElection := extraArgs(c.version, "leader-elect", "false")
	return fmt.Sprintf(initDocuments, join.KubeadmAPI(c.version), registration, init, c.init, c.version, noElection, cluster, c.cluster)
}

func takesV1beta3(version string) bool { return strings.HasSuffix(join.KubeadmAPI(version), "v1beta3") }

// extraArgs writes pairs of a name and a value in the form that a version of kubeadm takes.
func extraArgs(version string, pairs ...string) string {
	item, whole := "{name: %s, value: %q}", "[%s]"
	if takesV1beta3(version) {
		item, whole = "%s: %q", "{%s}"
	}
	var items []string
	for pair := range slices.Chunk(pairs, 2) {
		items = append(items, fmt.Sprintf(item, pair[0], pair[1]))
	}
	return fmt.Sprintf(whole, strings.Join(items, ", "))
}

// apiFirst holds the API server's clients still while the server starts. In an emulated guest their retries would take
// most of the processor from the server, and from etcd, which the server waits for hundreds of times.
func apiFirst(g *guest.Guest) guest.Action {
	if !g.Emulated() {
		return guest.InOrder()
	}
	const (
		clients    = "'^(kubelet|kube-scheduler|kube-controller)'"
		allStarted = `for _ in $(seq 30); do test "$(pgrep -c '^(etcd$|kube-(api|sch|con))')" = 4 && exit; sleep 2; done; false`
		favourEtcd = `etcd=$(pgrep -x etcd); echo 10000 >"/sys/fs/cgroup$(cut -d: -f3- "/proc/$etcd/cgroup")/../cpu.weight"`
		apiLives   = `for _ in $(seq 10); do curl -fks --max-time 30 https://127.0.0.1:6443/livez && exit; sleep 6; done; false`
	)
	return guest.InOrder(
		g.Soon(allStarted),
		g.Does(favourEtcd, "pkill -STOP "+clients),
		g.Clock.Within(2*guest.Patience, g.Does(apiLives)),
		g.Does("pkill -CONT "+clients),
	)
}

const authoritySnippet = `variant: flatcar
version: 1.1.0
storage:
  files:
    - {path: %[1]s/ca.crt, contents: {inline: %[2]q}}
    - {path: %[1]s/ca.key, mode: 0600, contents: {inline: %[3]q}}
`

// authority makes a CA. It returns a Butane snippet with the files that kubeadm looks for below dir, and the certificate.
func authority(dir string) (snippet, certificate string, err error) {
	ca, err := testnet.NewCA()
	if err != nil {
		return "", "", err
	}
	key, err := ca.KeyPEM()
	return fmt.Sprintf(authoritySnippet, dir, ca.PEM, key), ca.PEM, err
}

// openForKubeadm opens a site whose registry has the container images of a control plane. The site's api works after adopt.
func (r *rig) openForKubeadm(ctx context.Context, b builtProject) (_ *clusterSite, err error) {
	content := serving(b)
	if content.Images, err = r.kubernetes().ServerImages(ctx, r.env, r.node.Arch); err != nil {
		return nil, err
	}
	return r.openClusterSite(ctx, content)
}

// adopt points the site's api to the control plane in a guest.
func (c *clusterSite) adopt(plane *guest.Guest) guest.Action {
	return func() error {
		kubeconfig, err := plane.Output("cat /etc/kubernetes/admin.conf")
		if err != nil {
			return err
		}
		c.api.client, err = cluster.NewClient(c.site.Network, c.programs, c.dir, kubeconfig)
		return err
	}
}
