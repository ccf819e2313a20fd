package qemutests

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/imgctl/imgctl/internal/artifact/release"
	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/base/hostpath"
	"github.com/imgctl/imgctl/internal/baseos"
	"github.com/imgctl/imgctl/internal/lab/cluster"
	"github.com/imgctl/imgctl/internal/lab/e2e"
	"github.com/imgctl/imgctl/internal/lab/guest"
)

// openUsersCluster makes sure that the nodes which take pods run this build, since the results will be tied to the build.
func openUsersCluster(ctx context.Context, request Request, setup *rig, program e2e.Program) (testbed, error) {
	kubeconfig, err := filepath.Abs(request.Kubeconfig)
	if err != nil {
		return testbed{}, err
	}
	client := cluster.UsersClient(program.Dir, program.Scratch, kubeconfig)
	nodes, err := listNodes(ctx, client)
	if err != nil {
		return testbed{}, fault.Input.Errorf("%w\ncheck that kubectl reaches the cluster with %s", err, request.Kubeconfig)
	}
	busybox, err := program.Image(ctx, "busybox")
	if err != nil {
		return testbed{}, err
	}
	var checks []check
	for _, n := range nodes {
		if !takesPods(n) {
			continue
		}
		setup.checks.NoteKernel(n.Status.NodeInfo.KernelVersion)
		checks = append(checks, that("the cluster's node "+n.Name+" runs this build", func() error {
			said, err := runOnHost(ctx, client, n.Name, busybox, describeHost(setup.layers()))
			if err != nil {
				return err
			}
			return requireSameHost(said, n, setup.layers(), request.Target.OS)
		}))
	}
	if len(checks) == 0 {
		return testbed{}, fault.Input.Errorf("no node of the cluster takes pods; the specs need two without a taint")
	}
	bed := testbed{
		ctx:           ctx,
		launch:        client.Launch,
		waitUntilIdle: func() error { return nil },
		saveLogs:      func(string, time.Time) []string { return nil },
	}
	return bed, setup.checks.see(checks...)
}

func listNodes(ctx context.Context, client *cluster.Client) ([]corev1.Node, error) {
	out, err := client.Run(ctx, "get", "nodes", "--output=json")
	if err != nil {
		return nil, err
	}
	var nodes corev1.NodeList
	err = json.Unmarshal([]byte(out), &nodes)
	return nodes.Items, err
}

func takesPods(n corev1.Node) bool {
	for _, taint := range n.Spec.Taints {
		if taint.Effect != corev1.TaintEffectPreferNoSchedule {
			return false
		}
	}
	return !n.Spec.Unschedulable
}

// describeHost is a line of shell that names the OS, and hashes each layer image.
func describeHost(layers []release.Layer) string {
	var links []string
	for _, l := range layers {
		links = append(links, hostpath.ExtensionLink(l.Extension()))
	}
	return `. /usr/lib/os-release; echo "os=$ID:$VERSION_ID."; sha256sum ` + strings.Join(links, " ") + " || true"
}

// requireSameHost fails unless the output of describeHost shows these layers and this OS.
func requireSameHost(said string, n corev1.Node, layers []release.Layer, system baseos.System) error {
	for _, l := range layers {
		if !strings.Contains(said, l.Image.SHA256.String()+"  "+hostpath.ExtensionLink(l.Extension())) {
			return fmt.Errorf("it does not have %s as its layer %s; boot the cluster from this build, or test the build that it has:\n%s",
				l.Image.Path, l.ID, said)
		}
	}
	sameOS := !strings.Contains(said, "os=flatcar:")
	if pin := system.Pin(); pin != nil {
		sameOS = strings.Contains(said, "os=flatcar:"+pin.Version+".")
	}
	if !sameOS {
		return fmt.Errorf("it runs %s, and the results would be for %s; name its OS with --os", n.Status.NodeInfo.OSImage, system)
	}
	return nil
}

// runOnHost runs a line of shell in a pod that sees a node's files and cannot change them. It returns the pod's log.
func runOnHost(ctx context.Context, client *cluster.Client, node, image, line string) (string, error) {
	name := "imgctl-" + strings.ToLower(rand.Text())
	hostRoot := corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/"}}
	pod, err := json.Marshal(corev1.PodSpec{
		NodeName:      node,
		RestartPolicy: corev1.RestartPolicyNever,
		Volumes:       []corev1.Volume{{Name: "host", VolumeSource: hostRoot}},
		Containers: []corev1.Container{{
			Name:         name,
			Image:        image,
			Command:      []string{"chroot", "/host", "/bin/sh", "-c", line},
			VolumeMounts: []corev1.VolumeMount{{Name: "host", MountPath: "/host", ReadOnly: true}},
		}},
	})
	if err != nil {
		return "", err
	}
	const namespace = "--namespace=kube-system"
	defer func() {
		_, _ = client.Run(context.WithoutCancel(ctx), "delete", "pod", name, namespace, "--wait=false") // The pod may not exist.
	}()
	overrides := `--overrides={"spec": ` + string(pod) + "}"
	if _, err := client.Run(ctx, "run", name, "--image="+image, "--restart=Never", overrides, namespace); err != nil {
		return "", err
	}
	const succeeded = "--for=jsonpath={.status.phase}=Succeeded"
	if _, err := client.Run(ctx, "wait", "pod/"+name, succeeded, "--timeout="+guest.Patience.String(), namespace); err != nil {
		return "", err
	}
	return client.Run(ctx, "logs", name, namespace)
}
