// Package hostpath defines the paths on a node that two parts of imgctl must agree on. Stock layers are plain files and
// cannot import this package, so a test compares their paths with these.
package hostpath

// Extensions.
const (
	// ExtensionLinks is where systemd-sysext looks. The name of the link there is the name of the extension.
	ExtensionLinks = "/etc/extensions"
	// ExtensionImages holds the layer images. They must not be in ExtensionLinks, where every version would be merged.
	ExtensionImages = "/opt/extensions"
	// ExtensionReleases holds each layer's extension-release file.
	ExtensionReleases = "/usr/lib/extension-release.d"
	// OptionalExtensions lists the extensions of its own that Flatcar downloads as it boots.
	OptionalExtensions = "/etc/flatcar/enabled-sysext.conf"
	// Units holds a layer's systemd units.
	Units = "/usr/lib/systemd/system"
	// Tmpfiles holds a layer's files for systemd-tmpfiles.
	Tmpfiles = "/usr/lib/tmpfiles.d"
)

// EtcDefaults is the lower half of the overlay on a node's /etc: what is there before anything has been written.
const EtcDefaults = "/usr/share/flatcar/etc"

// Kubernetes.
const (
	Kubelet     = "/usr/bin/kubelet"
	KubeletUnit = "kubelet.service"
	// StaticPods is where both of kubelet's command lines look for manifests.
	StaticPods = "/etc/kubernetes/manifests"
	// Kubeconfig exists once a node is part of a cluster, and BootstrapKubeconfig while the node joins.
	Kubeconfig          = "/etc/kubernetes/kubelet.conf"
	BootstrapKubeconfig = "/etc/kubernetes/bootstrap-kubelet.conf"
	// KubeadmKubeletConfig is the KubeletConfiguration that kubeadm writes.
	KubeadmKubeletConfig = "/var/lib/kubelet/config.yaml"
	// FlexVolume is the default of kubelet and the controller manager. It is a link to FlexVolumeState.
	FlexVolume      = "/usr/libexec/kubernetes/kubelet-plugins/volume/exec"
	FlexVolumeState = "/var/kubernetes/kubelet-plugins/volume/exec"

	KubeletRoot = "/var/lib/kubelet"
	// KubeletCerts does not follow KubeletRoot when a user moves kubelet's root.
	KubeletCerts  = "/var/lib/kubelet/pki"
	ClientCA      = "/etc/kubernetes/pki/ca.crt"
	RuntimeSocket = "/run/containerd/containerd.sock"
	// TLSKubeconfig and TLSBootstrapKubeconfig are the kubeconfigs of a node that joins without kubeadm.
	TLSKubeconfig          = "/var/lib/kubelet/kubeconfig"
	TLSBootstrapKubeconfig = "/var/lib/kubelet/bootstrap-kubeconfig"
	// KubeletLock is held by whichever of a self-hosted node's two kubelets is at work.
	KubeletLock = "/run/lock/kubelet.lock"
)

// A node's own settings. They are outside /etc/kubernetes, parts of which `kubeadm reset` empties.
const (
	Settings = "/etc/imgctl"
	// StandaloneKubeletConfig applies while the node has no kubeconfig.
	StandaloneKubeletConfig = Settings + "/kubelet-standalone.yaml"
	// Metadata has the cloud's values, once MetadataUnit has run.
	Metadata     = "/run/metadata/flatcar"
	MetadataUnit = "coreos-metadata.service"
	// KubeadmUnit runs kubeadm once, if there is a KubeadmConfig.
	KubeadmUnit   = "imgctl-kubeadm.service"
	KubeadmScript = "/usr/libexec/kubernetes/run-kubeadm"
)

// containerd.
const (
	ContainerdUnit = "containerd.service"
	// ContainerdDefaults is the config that containerd comes with. A node that changes a setting has ContainerdConfig instead.
	ContainerdDefaults = "/usr/share/containerd/config.toml"
	ContainerdConfig   = Settings + "/containerd.toml"
	// RegistryHosts has a directory for each registry with mirrors or a CA.
	RegistryHosts = "/etc/containerd/certs.d"
)

// The proxy. ProxyScript makes ProxyVariables at each boot, from the node's settings and from the two files that a launch adds.
const (
	ProxyScript      = Settings + "/proxy"
	ProxyCredentials = Settings + "/proxy-credentials"
	ProxyExempt      = Settings + "/proxy-exempt"
	ProxyVariables   = "/run/imgctl/proxy.env"
)

// Updates of the OS.
const (
	OSUpdateConfig = "/etc/flatcar/update.conf"
	// RebootUnit reboots a node once an update of the OS is staged.
	RebootUnit = "locksmithd.service"
)

// Updates of layers.
const (
	// UpdateScript is run by UpdateUnit's service and timer, and by operators.
	UpdateScript = Settings + "/update"
	UpdateUnit   = "imgctl-update"
	// JudgeUnit goes back from a generation of layers that fails.
	JudgeUnit = "imgctl-judge.service"
	// UpdateChannel has the name of the node's channel, unless that is stable.
	UpdateChannel = Settings + "/channel"
	// SettingsScript is run by SettingsUnit, to apply the layer of a node's settings.
	SettingsScript = Settings + "/settings"
	SettingsUnit   = "imgctl-settings.service"
	// UpdateKeyring has the keys that systemd-sysupdate trusts.
	UpdateKeyring = "/etc/systemd/import-pubring.gpg"
	// RebootRequired is the file that kured waits for.
	RebootRequired = "/run/reboot-required"
)

// UpdateTransfer is the file that says which versions of the layer with this ID a node takes.
func UpdateTransfer(id string) string { return "/etc/sysupdate." + id + ".d/" + id + ".conf" }

// KubeadmConfig is the file from which KubeadmUnit runs a command of kubeadm: init or join.
func KubeadmConfig(command string) string { return Settings + "/kubeadm-" + command + ".yaml" }

// CNI.
const (
	// CNIBin is where the runtime runs plugins from, and where add-ons install theirs.
	CNIBin = "/opt/cni/bin"
	// CNISeed holds the layer's plugins, from which CNIBin is filled.
	CNISeed   = "/usr/libexec/cni"
	CNIConfig = "/etc/cni/net.d"
)

// ExtensionLink is the link through which the layer with this ID is merged.
func ExtensionLink(id string) string { return ExtensionLinks + "/" + id + ".raw" }

// ExtensionImage is where a node keeps a layer image of the layer with this ID.
func ExtensionImage(id, file string) string { return ExtensionImages + "/" + id + "/" + file }

// ExtensionRelease is the file that must be inside the layer with this ID.
func ExtensionRelease(id string) string { return ExtensionReleases + "/extension-release." + id }

// Factory is where the layer with this ID keeps the files that are copied to a node's /etc, each under its full path.
func Factory(id string) string { return "/usr/share/factory/" + id }

// Fallbacks is the generated file of tmpfiles.d of the layer with this ID. Its lines only make what a node lacks.
func Fallbacks(id string) string { return Tmpfiles + "/imgctl-" + id + ".conf" }

// Private is the directory of the layer with this ID that nothing else loads from.
func Private(id string) string { return "/usr/lib/imgctl/" + id }

// Licenses holds the copyright files of the packages in the layer with this ID.
func Licenses(id string) string { return "/usr/share/licenses/" + id }
