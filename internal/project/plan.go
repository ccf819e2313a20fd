package project

import (
	"encoding/json"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/imgctl/imgctl/internal/artifact/lock"
	"github.com/imgctl/imgctl/internal/artifact/release"
	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/base/hostpath"
	"github.com/imgctl/imgctl/internal/check"
	"github.com/imgctl/imgctl/internal/format/sysext"
	"github.com/imgctl/imgctl/internal/kube/containerd"
	"github.com/imgctl/imgctl/internal/kube/credentials"
	"github.com/imgctl/imgctl/internal/kube/kubelet"
	"github.com/imgctl/imgctl/internal/kube/selfhosted"
)

// PlannedNode is a node of the project whose kubelet settings have been checked.
type PlannedNode struct {
	Node
	// Kubernetes is nil for a node that has no kubelet.
	Kubernetes *Kubernetes
}

// Kubernetes is a node's kubelet.
type Kubernetes struct {
	// Layer is the ID of the layer that has the kubelet, and Version that layer's version.
	Layer, Version string
	Plan           kubelet.Plan
}

// InCluster reports whether the node is meant to join a cluster, or to start one.
func (n PlannedNode) InCluster() bool {
	return n.Kubernetes != nil && n.Kubernetes.Plan.Mode != release.Standalone
}

// Fingerprint changes with the kubelet's settings. release.json records it.
func (k Kubernetes) Fingerprint() digest.SHA256 {
	data, _ := json.Marshal(k.Plan) // A plan holds only text.
	return digest.Of(data)
}

// HasKubelet reports whether a layer has a kubelet that a node's settings can steer.
func HasKubelet(l sysext.Layer) bool {
	return l.Tree.Get(hostpath.Kubelet) != nil && l.Tree.Get(path.Join(hostpath.Units, hostpath.KubeletUnit)) != nil
}

// PlanNodes checks every node's settings against the version of Kubernetes in its layers.
func (p *Project) PlanNodes(judge check.Judge, all []Assembled, locked lock.File) ([]PlannedNode, error) {
	versions := map[string]string{}
	for _, assembled := range all {
		for _, l := range assembled.Layers {
			if HasKubelet(l) {
				versions[l.ID] = locked.Layers[l.ID].Version
			}
		}
	}
	var nodes []PlannedNode
	errs := []error{p.checkFeeds(locked, versions)}
	for _, n := range p.Nodes {
		kubernetes, err := n.kubernetes(judge, versions)
		nodes = append(nodes, PlannedNode{n, kubernetes})
		errs = append(errs, err)
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	return nodes, checkSkew(nodes)
}

// kubernetes returns the node's kubelet, or nil if it has none. versions has those of the layers with a kubelet, by ID.
func (n Node) kubernetes(judge check.Judge, versions map[string]string) (*Kubernetes, error) {
	for _, id := range n.Layers {
		if versions[id] == "" {
			continue
		}
		plan, findings, err := n.kubeletPlan(versions[id])
		return &Kubernetes{Layer: id, Version: versions[id], Plan: plan}, errors.Join(err, judge.Decide(n.Allowed.Sift(findings)))
	}
	const remedy = "add the kubernetes layer, or remove this"
	switch {
	case !n.Kubelet.IsZero():
		return nil, n.At.Key("kubelet").Errorf("none of the node's layers has a kubelet with its unit; " + remedy)
	case len(n.Preload) > 0:
		return nil, n.At.Key("preload").Errorf("none of the node's layers has a kubelet to use them; " + remedy)
	case len(n.StaticPods) > 0:
		return nil, n.At.Key("staticPods").Errorf("none of the node's layers has a kubelet to run them; " + remedy)
	}
	return nil, nil
}

func (n Node) kubeletPlan(version string) (kubelet.Plan, []check.Finding, error) {
	settings := n.Kubelet
	settings.Labels, settings.Flags = map[string]string{}, map[string]string{}
	maps.Copy(settings.Labels, n.Kubelet.Labels)
	maps.Copy(settings.Flags, n.Kubelet.Flags)
	if settings.Mode == release.SelfHosted {
		settings.Labels[selfhosted.Label] = n.Name
	}
	for name := range n.Offers.Runtimes {
		settings.Labels[containerd.Label(name)] = "true"
	}
	if len(n.Offers.CredentialProviders) > 0 {
		for name := range n.Kubelet.Flags {
			if credentials.Flags()[strings.TrimLeft(name, "-")] != "" {
				return kubelet.Plan{}, nil, n.At.Key("kubelet").Key("flags").Key(name).Errorf(
					"a layer of the node has `credentialProviders:`, which sets this; remove it, and name your provider in a layer too")
			}
		}
		maps.Copy(settings.Flags, credentials.Flags())
	}
	return kubelet.Review(settings, version, n.At.Key("kubelet"))
}

// BuiltPlan returns the kubelet settings of a built node, which must have a kubelet.
// release.json has only their fingerprint, so this fails if the project's settings have changed since the build.
func (p *Project) BuiltPlan(built release.Node) (kubelet.Plan, error) {
	for _, n := range p.Nodes {
		if n.Name != built.Name {
			continue
		}
		plan, _, err := n.kubeletPlan(built.Kubelet.Version)
		if err != nil || (Kubernetes{Plan: plan}).Fingerprint() == built.Kubelet.Settings {
			return plan, err
		}
	}
	return kubelet.Plan{}, fault.Input.Errorf("the kubelet settings of node %s in %s are not those that were built; run `imgctl build`",
		built.Name, Name)
}

// checkSkew refuses a worker that none of the project's control planes could serve, unless it names its own.
func checkSkew(nodes []PlannedNode) error {
	withRole := func(role kubelet.Role) []PlannedNode {
		return slices.DeleteFunc(slices.Clone(nodes), func(n PlannedNode) bool { return !n.InCluster() || n.Kubernetes.Plan.Role != role })
	}
	planes := withRole(kubelet.ControlPlane)
	if len(planes) == 0 {
		return nil
	}
	var errs []error
	for _, worker := range withRole(kubelet.Worker) {
		skew := func(plane PlannedNode) error {
			return kubelet.Skew(worker.Kubernetes.Version, plane.Kubernetes.Version)
		}
		served := slices.ContainsFunc(planes, func(plane PlannedNode) bool { return skew(plane) == nil })
		if !served && worker.Kubelet.ControlPlaneVersion == "" {
			errs = append(errs, worker.At.Key("layers").Errorf("it could not join the control plane of node %s: %w. "+
				"If it joins another, give that one's version as `controlPlaneVersion:` under `kubelet:`", planes[0].Name, skew(planes[0])))
		}
	}
	return errors.Join(errs...)
}
