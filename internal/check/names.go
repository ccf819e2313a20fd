package check

// Name is the stable name of a check. Users write it in `allow:`, so it never changes.
type Name string

// Description says what a check finds. docs/checks.md lists all descriptions.
type Description struct {
	Name  Name
	Finds string
	// Final is set for a check whose findings no `allow:` lets pass.
	Final bool
}

// Descriptions has a row for each check.
var Descriptions []Description

func named(name Name, finds string) Name {
	Descriptions = append(Descriptions, Description{Name: name, Finds: finds})
	return name
}

func final(name Name, finds string) Name {
	Descriptions = append(Descriptions, Description{Name: name, Finds: finds, Final: true})
	return name
}

// The checks that have no way out.
var (
	InvalidImage  = final("invalid-image", "A layer image that systemd cannot mount, or will not merge")
	InvalidConfig = final("invalid-config", "Data in a config that Ignition cannot unpack, verify or read as certificates")
	SigningKey    = final("signing-key", "The private half of a key that signs releases")
)

// The checks of what is published.
var (
	Secret         = named("secret", "A private key, a token or a password")
	SharedIdentity = named("shared-identity", "A name, an ID or a host key that all nodes would share")
	Unverified     = named("unverified", "A file or a config that nodes fetch without a true hash")
)

// The checks of files.
var (
	HiddenFile   = named("hidden-file", "A layer's file that hides one of the OS, or a unit that hides a layer's")
	LayerClash   = named("layer-clash", "Two layers or extensions with different files at one path")
	FrozenOpt    = named("frozen-opt", "A layer with `/opt`, which makes the node's `/opt` read-only")
	LTSSbin      = named("lts-sbin", "A tool that callers look for in `/usr/sbin`, where that is a real directory")
	BadExtension = named("bad-extension", "Another tool's extension that is misnamed, empty or for another system")
	LostService  = named("lost-service", "A service that goes with an extension of the OS that is turned off")
	DanglingLink = named("dangling-link", "A link that leads nowhere")
	BadPath      = named("bad-path", "A path that Ignition cannot write, or at which the OS has a file already")
	UnreadFile   = named("unread-file", "A file that nothing reads, because of its name or its place")
	MissingFile  = named("missing-file", "A file or a directory that a unit, a pod or kubelet needs, and the node lacks")
	FileMode     = named("file-mode", "A mode that keeps a program from running, or a file from its reader")
	DecimalMode  = named("decimal-mode", "A mode that was meant as octal, and is read as decimal")
	HomeOwner    = named("home-owner", "A directory in a user's home that Ignition makes as root")
	LFSPointer   = named("lfs-pointer", "A pointer of Git LFS in place of the file")
	BadSyntax    = named("bad-syntax", "A file of settings that its reader cannot parse")
	NoCert       = named("no-certificate", "A file for CAs that holds no certificate")
)

// The checks of programs.
var (
	BadProgram         = named("bad-program", "A command that is damaged, for another processor, or no program at all")
	MissingProgram     = named("missing-program", "A program that a unit, a udev rule or a login runs, and the node lacks")
	MissingInterpreter = named("missing-interpreter", "A script whose interpreter the node lacks")
	MissingLibrary     = named("missing-library", "A loader, a library or a version of glibc that the node lacks")
	MixedVersions      = named("mixed-versions", "A client and its daemon from different builds")
	PackageScript      = named("package-script", "A command in the script of a Debian package that nothing in the layer stands in for")
	Noexec             = named("noexec", "A program that is run from `/etc`, where that is mounted with `noexec`")
)

// The checks of units, accounts and the machine.
var (
	BadUnit        = named("bad-unit", "A unit that systemd refuses to load")
	IgnoredSetting = named("ignored-setting", "A setting that has no effect, or another than was meant")
	MissingUnit    = named("missing-unit", "A unit that is named, and that the node lacks or masks")
	NeverStarted   = named("never-started", "A unit that nothing starts")
	OrderingCycle  = named("ordering-cycle", "Units that each wait for the other")
	MissingUser    = named("missing-user", "A user or a group that nothing creates in time")
	BadAccount     = named("bad-account", "A user or a group that Ignition cannot make, or who cannot log in")
	MissingModule  = named("missing-module", "A kernel module that the OS lacks, or that is loaded too late")
	BadMount       = named("bad-mount", "A mount that hides or loses files, or that stops the merge")
	BadPartition   = named("bad-partition", "A file system that takes away a label by which the OS finds its own")
	BadNetwork     = named("bad-network", "A file of networkd that is ignored, or that takes the links of pods")
	NoTransfer     = named("no-transfer", "A component of systemd-sysupdate that has no transfer")
)

// The checks of Kubernetes.
var (
	KubeletExits     = named("kubelet-exits", "Settings or flags with which kubelet does not start")
	KubeletRisk      = named("kubelet-risk", "A setting that kubelet takes, but that may not do what was meant")
	KubeletInsecure  = named("kubelet-insecure", "A setting that opens kubelet's API to others")
	Swap             = named("swap", "Swap on a node whose kubelet refuses it")
	LoopbackResolver = named("loopback-resolver", "A resolver on loopback, which pods cannot reach")
	BadQuantity      = named("bad-quantity", "An amount with the wrong unit, such as `500m` of memory")
	BadPod           = named("bad-pod", "A static pod that kubelet does not run")
	PodNetwork       = named("pod-network", "A static pod that waits for the cluster's network")
	ContainerdConfig = named("containerd-config", "A config with which containerd does not start, or serves no kubelet")
	CgroupDriver     = named("cgroup-driver", "containerd and kubelet managing cgroups in different ways")
	OldRuntime       = named("old-runtime", "A kubelet that is too new for the node's containerd")
	KubeadmConfig    = named("kubeadm-config", "A kubeadm config with a key that is ignored, or that differs from the project")
)
