package selfhosted

import (
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/base/hostpath"
	"github.com/imgctl/imgctl/internal/format/tree"
	"github.com/imgctl/imgctl/internal/kube/kubelet"
)

const (
	// Label is on each self-hosted node. Its value is the node's name in the project.
	Label = "imgctl-self-hosted"
	// Namespace is where the DaemonSets run.
	Namespace = metav1.NamespaceSystem

	// The config travels in the pod itself, so that a new config rolls out as a new container image does.
	configAnnotation = "imgctl-kubelet-config"
	configDir        = "/pod/config"
	stateDir         = "/pod/state"
)

// Name returns the name of a node's DaemonSet, which is also the value of the label "app" on its pods.
func Name(node string, a arch.Arch) string { return "kubelet-" + node + "-" + string(a) }

// daemonSet is the part of apps/v1 that we write. The real type would print an empty status.
type daemonSet struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        metav1.ObjectMeta `json:"metadata"`
	Spec            struct {
		Selector        metav1.LabelSelector   `json:"selector"`
		MinReadySeconds int                    `json:"minReadySeconds"`
		Template        corev1.PodTemplateSpec `json:"template"`
	} `json:"spec"`
}

// DaemonSet returns the manifest that runs a container image as the kubelet of the nodes of one kind.
func DaemonSet(node string, a arch.Arch, containerImage string, plan kubelet.Plan) ([]byte, error) {
	labels := map[string]string{"app": Name(node, a)}
	set := daemonSet{
		TypeMeta: metav1.TypeMeta{APIVersion: "apps/v1", Kind: "DaemonSet"},
		Metadata: metav1.ObjectMeta{Name: Name(node, a), Namespace: Namespace, Labels: labels},
	}
	set.Spec.Selector.MatchLabels = labels
	// A roll-out stops at the first node on which the new kubelet does not hold the lock for this long.
	set.Spec.MinReadySeconds = 30
	set.Spec.Template.Labels = labels
	set.Spec.Template.Annotations = map[string]string{configAnnotation: string(plan.Joined.Config)}
	volumes, mounts := volumesOf(plan.Paths)
	set.Spec.Template.Spec = corev1.PodSpec{
		NodeSelector:                 map[string]string{Label: node, corev1.LabelArchStable: string(a)},
		Tolerations:                  []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
		PriorityClassName:            "system-node-critical",
		HostNetwork:                  true,
		HostPID:                      true,
		HostIPC:                      true,
		DNSPolicy:                    corev1.DNSDefault,
		AutomountServiceAccountToken: new(false),
		EnableServiceLinks:           new(false),
		Volumes:                      volumes,
		Containers:                   []corev1.Container{container(containerImage, plan, mounts)},
	}
	body, err := yaml.Marshal(set)
	return fmt.Appendf(nil, "# The kubelet of the nodes %q. Push its image first, with its digest unchanged.\n%s", node, body), err
}

func container(containerImage string, plan kubelet.Plan, mounts []corev1.VolumeMount) corev1.Container {
	return corev1.Container{
		Name:            "kubelet",
		Image:           containerImage,
		Args:            arguments(plan),
		VolumeMounts:    mounts,
		Env:             []corev1.EnvVar{fromField("NODE_NAME", "spec.nodeName"), fromField("NODE_IPS", "status.hostIPs")},
		SecurityContext: &corev1.SecurityContext{Privileged: new(true)},
		// kubelet's own health port would answer for the host's kubelet too.
		ReadinessProbe: &corev1.Probe{
			ProbeHandler:   corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: []string{"cat", stateDir + "/holding"}}},
			TimeoutSeconds: 10,
			PeriodSeconds:  15,
		},
		// The default path would leave a file in the host's /dev.
		TerminationMessagePath:   "/pod/termination-log",
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
	}
}

func fromField(name, field string) corev1.EnvVar {
	return corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: field}}}
}

// arguments take from the Node what the host's kubelet took from the cloud. The Node has its provider ID already.
func arguments(plan kubelet.Plan) []string {
	first := []string{stateDir, hostpath.KubeletLock, "--config=" + configDir + "/kubelet.yaml"}
	args := slices.Concat(first, plan.KubeconfigFlags(), plan.Joined.Flags)
	for i, arg := range args {
		args[i] = strings.ReplaceAll(arg, "$", "$$") // Otherwise $(NAME) is replaced.
	}
	args = append(args, "--hostname-override=$(NODE_NAME)")
	if len(kubelet.Variables(plan.NodeIP)) > 0 {
		return append(args, "--node-ip=$(NODE_IPS)")
	}
	if plan.NodeIP != "" {
		return append(args, "--node-ip="+string(plan.NodeIP))
	}
	return args
}

// hostDirs are all places where a node can write or has devices, since a hostPath of any pod may be in them.
var hostDirs = []string{"/dev", "/etc", "/home", "/mnt", "/opt", "/proc", "/run", "/srv", "/sys", "/var"}

// osFiles are the parts of the OS's /usr that kubelet and its tools read. The links of the host's /etc lead there:
// without baselayout's list of protocols, mount.nfs knows no TCP.
var osFiles = []string{"/usr/lib/modules", "/usr/lib/os-release", "/usr/share/baselayout", "/usr/share/ca-certificates"}

func volumesOf(paths kubelet.Paths) ([]corev1.Volume, []corev1.VolumeMount) {
	config := &corev1.DownwardAPIVolumeSource{Items: []corev1.DownwardAPIVolumeFile{{
		Path:     "kubelet.yaml",
		FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.annotations['" + configAnnotation + "']"},
	}}}
	volumes := []corev1.Volume{
		{Name: "state", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}},
		{Name: "config", VolumeSource: corev1.VolumeSource{DownwardAPI: config}},
	}
	mounts := []corev1.VolumeMount{{Name: "state", MountPath: stateDir}, {Name: "config", MountPath: configDir, ReadOnly: true}}
	add := func(dir string, propagation corev1.MountPropagationMode) {
		name := fmt.Sprintf("host-%d", len(volumes))
		source := corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: dir}}
		volumes = append(volumes, corev1.Volume{Name: name, VolumeSource: source})
		mounts = append(mounts, corev1.VolumeMount{
			Name:             name,
			MountPath:        dir,
			MountPropagation: &propagation,
			ReadOnly:         tree.Within(dir, "/usr"),
		})
	}
	dirs := slices.Clone(hostDirs)
	shared := []string{
		paths.Certs, paths.Plugins, paths.Manifests, paths.ClientCA, paths.Kubeconfig, paths.BootstrapKubeconfig, paths.RuntimeSocket,
	}
	for _, name := range shared {
		if top, _, _ := strings.Cut(name[1:], "/"); top != "usr" {
			dirs = append(dirs, path.Join("/", top))
		}
	}
	for _, dir := range slices.Compact(slices.Sorted(slices.Values(dirs))) {
		if dir != paths.Root {
			add(dir, corev1.MountPropagationHostToContainer)
		}
	}
	// What kubelet mounts for pods has to reach the host, where the runtime looks for it.
	add(paths.Root, corev1.MountPropagationBidirectional)
	for _, name := range osFiles {
		add(name, corev1.MountPropagationNone)
	}
	return volumes, mounts
}
