package selfhosted_test

import (
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/imgctl/imgctl/internal/artifact/release"
	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/base/hostpath"
	"github.com/imgctl/imgctl/internal/base/yamlfile"
	"github.com/imgctl/imgctl/internal/check"
	"github.com/imgctl/imgctl/internal/check/checktest"
	"github.com/imgctl/imgctl/internal/format/tree"
	"github.com/imgctl/imgctl/internal/kube/kubelet"
	"github.com/imgctl/imgctl/internal/kube/selfhosted"
)

func podFor(t *testing.T, settings kubelet.Settings) corev1.PodSpec {
	t.Helper()
	plan, _, err := kubelet.Resolve(settings, "1.34.3", yamlfile.Place{})
	if err != nil {
		t.Fatal(err)
	}
	manifest, err := selfhosted.DaemonSet("worker", arch.ARM64, "registry.example.com/kubelet:1", plan)
	if err != nil {
		t.Fatal(err)
	}
	var set appsv1.DaemonSet
	if err := yaml.UnmarshalStrict(manifest, &set); err != nil {
		t.Fatal(err)
	}
	return set.Spec.Template.Spec
}

func TestDaemonSetFollowsTheNodesSettings(t *testing.T) {
	pod := podFor(t, kubelet.Settings{
		Mode: release.SelfHosted, NodeIP: "${COREOS_ADDRESS}",
		Flags:  map[string]string{"root-dir": "/data/kubelet", "runtime-cgroups": "/$(NODE_NAME) a"},
		Config: map[string]yamlfile.Value{"volumePluginDir": yamlfile.Text("/plugins/flex")},
	})
	if pod.NodeSelector[selfhosted.Label] != "worker" || pod.NodeSelector[corev1.LabelArchStable] != "arm64" {
		t.Errorf("it would run on the nodes %v", pod.NodeSelector)
	}
	args := pod.Containers[0].Args
	for arg, want := range map[string]bool{
		"--runtime-cgroups=/$$(NODE_NAME) a": true,
		"--node-ip=$(NODE_IPS)":              true,
		"--exit-on-lock-contention":          false,
	} {
		if slices.Contains(args, arg) != want {
			t.Errorf("%q among the arguments %q: want %t", arg, args, want)
		}
	}
	for dir, want := range map[string]corev1.MountPropagationMode{
		"/data/kubelet":    corev1.MountPropagationBidirectional,
		"/plugins":         corev1.MountPropagationHostToContainer,
		"/dev":             corev1.MountPropagationHostToContainer,
		"/usr/lib/modules": corev1.MountPropagationNone,
	} {
		wanted := func(m corev1.VolumeMount) bool { return m.MountPath == dir && *m.MountPropagation == want }
		if !slices.ContainsFunc(pod.Containers[0].VolumeMounts, wanted) {
			t.Errorf("%s is not mounted with the propagation %s", dir, want)
		}
	}
}

// The pod has the host's /etc but not its /usr, into which much of Flatcar's /etc is linked.
func TestLinksOfTheHostsEtcLeadSomewhereInThePod(t *testing.T) {
	mounts := podFor(t, kubelet.Settings{Mode: release.SelfHosted}).Containers[0].VolumeMounts
	inPod := func(name string) bool {
		return slices.ContainsFunc(mounts, func(m corev1.VolumeMount) bool { return tree.Within(name, m.MountPath) })
	}
	// Only systemd, logins and the OS's updater read these.
	forTheHost := []string{"/usr/lib/pam", "/usr/lib/systemd", "/usr/share/flatcar"}
	for _, lts := range []bool{false, true} {
		flatcar := checktest.Flatcar(t, lts)
		node, err := check.Merge(flatcar, nil)
		if err != nil {
			t.Fatal(err)
		}
		followed := 0
		for _, files := range []*tree.Tree{flatcar.Base, flatcar.More} {
			for name, file := range files.Below(hostpath.EtcDefaults) {
				name = strings.Replace(name, hostpath.EtcDefaults, "/etc", 1)
				target, _ := node.Resolve(name)
				if file.Kind != tree.Symlink || slices.ContainsFunc(forTheHost, func(dir string) bool { return tree.Within(target, dir) }) {
					continue
				}
				followed++
				if !inPod(target) {
					t.Errorf("on %s, %s leads to %s, which the pod lacks", flatcar.Name, name, target)
				}
			}
		}
		if followed == 0 {
			t.Errorf("the profile of %s has no links in /etc", flatcar.Name)
		}
	}
}
