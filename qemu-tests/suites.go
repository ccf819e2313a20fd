package qemutests

import (
	"context"
	"slices"

	"github.com/imgctl/imgctl/images"
	"github.com/imgctl/imgctl/internal/artifact/evidence"
	"github.com/imgctl/imgctl/internal/artifact/release"
	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/base/suggest"
)

// A suite says what it runs, for which nodes, and what of them it boots. It has scenarios, or specs, or the nodes' tests.
type suite struct {
	name  string
	about string
	nodes nodeChoice
	boots bootSource
	// scenarios run in order. Those that share workers come first.
	scenarios []scenario
	// workers starts the guests that scenarios share.
	workers func(ctx context.Context, setup *rig) (*workers, error)
	specs   *specSet
	// light is set if each scenario has one guest, which mostly keeps one core busy. Other scenarios take two.
	light bool
}

// A scenario records checks, and stops at the first that fails. It has either run or onWorkers.
type scenario struct {
	name string
	// run boots guests of its own.
	run func(context.Context, *rig) error
	// onWorkers uses the suite's.
	onWorkers func(context.Context, *rig, *workers) error
	// platform, if set, limits the scenario to the nodes that have a disk image for that platform.
	platform images.Platform
	// heavy is set for a scenario of a light suite that takes two cores.
	heavy bool
	// tests is the file that the scenario runs, if it is of the user's tests.
	tests release.File
}

// A specSet is some of upstream's specs.
type specSet struct {
	// focus is a regular expression for their names.
	focus string
	// batch is the number of specs that one e2e.test process runs.
	batch int
}

// A nodeChoice says which of a build's nodes a suite runs for.
type nodeChoice int

const (
	everyNode nodeChoice = iota
	// firstOfEachKubernetes is the first node that has each Kubernetes layer.
	firstOfEachKubernetes
	// withTests is each node that has tests of its own or of its layers. Those are its scenarios.
	withTests
)

func (c nodeChoice) among(r release.Release, nodes []release.Node) (chosen []release.Node) {
	for _, n := range nodes {
		var takes bool
		switch c {
		case everyNode:
			takes = !isMinimal(n)
		case firstOfEachKubernetes:
			takes = n.Kubelet != nil && !slices.ContainsFunc(chosen, hasKubeletFrom(n.Kubelet.Layer))
		case withTests:
			takes = len(testScenarios(r, n)) > 0
		}
		if takes {
			chosen = append(chosen, n)
		}
	}
	return chosen
}

func hasKubeletFrom(layerID string) func(release.Node) bool {
	return func(n release.Node) bool { return n.Kubelet != nil && n.Kubelet.Layer == layerID }
}

// A bootSource is what a suite boots of a node, and so which files its results are tied to.
type bootSource int

const (
	// nodeConfigs are the nodes' own configs, with their layer images.
	nodeConfigs bootSource = iota
	// layerImages are booted under nodes that the scenarios build for themselves.
	layerImages
	// diskImages have the configs and the layer images baked in.
	diskImages
)

// suites is sorted by name.
var suites = []suite{
	{
		name:  evidence.ConformanceSuite,
		about: "upstream's conformance specs, on two nodes",
		nodes: firstOfEachKubernetes,
		boots: nodeConfigs,
		specs: &specSet{focus: `\[Conformance\]`, batch: 3},
	},
	{
		name:  "images",
		about: "each disk image boots and passes the smoke checks",
		nodes: everyNode,
		boots: diskImages,
		scenarios: append(platformScenarios(),
			scenario{name: "offline", run: imagesOffline},
			scenario{name: "join", run: imagesJoin},
			scenario{name: "pxe-install", platform: images.PXE, run: pxeInstall},
			scenario{name: "pxe-diskless", platform: images.PXE, run: pxeDiskless},
			scenario{name: "pxe-spares", platform: images.PXE, run: pxeSpares},
		),
	},
	{
		name:    LayersSuite,
		about:   "the tests of your layers and nodes pass",
		nodes:   withTests,
		boots:   nodeConfigs,
		workers: oneGuest,
	},
	{
		name:  "node",
		about: "kubelet works in each of its modes",
		nodes: firstOfEachKubernetes,
		boots: layerImages,
		scenarios: []scenario{
			{name: "standalone", run: nodeStandalone},
			{name: "kubeadm", run: nodeKubeadm},
			{name: "rejoin", run: nodeRejoin},
			{name: "cluster-api", run: nodeClusterAPI},
			{name: "stacked-etcd", run: nodeStackedEtcd},
			{name: "bootstrap", run: nodeBootstrap},
			{name: "self-hosted", run: nodeSelfHosted},
		},
	},
	{
		name:  "site",
		about: "nodes work behind a proxy, with no registry, and take new settings",
		nodes: firstOfEachKubernetes,
		boots: layerImages,
		scenarios: []scenario{
			{name: "proxy", run: siteProxy},
			{name: "air-gap", run: siteAirGap},
			{name: "settings", run: siteSettings},
		},
	},
	{
		name:  "smoke",
		about: "each node boots twice and runs a pod",
		light: true,
		nodes: everyNode,
		boots: nodeConfigs,
		scenarios: []scenario{
			{name: "boot", run: smokeBoot},
			{name: "corrupt-layer", run: smokeCorruptLayer},
		},
	},
	{
		name:  "update",
		about: "nodes update from a signed feed, survive bad ones, and go back",
		light: true,
		nodes: firstOfEachKubernetes,
		boots: layerImages,
		scenarios: []scenario{
			{name: "stage", run: updateStage},
			{name: "versions", run: updateVersions},
			{name: "faults", run: updateFaults},
			{name: "minor", run: updateMinor},
			{name: "channels", run: updateChannels},
			{name: "roll-back", run: updateRollBack},
			{name: "site-down", run: updateSiteDown},
			{name: "control-plane", run: updateControlPlane, heavy: true},
		},
	},
	{
		name:    "volumes",
		about:   "pods use real storage servers through the layers' tools",
		nodes:   firstOfEachKubernetes,
		boots:   nodeConfigs,
		workers: twoWorkers,
		scenarios: []scenario{
			{name: "nfs", onWorkers: volumesNFS},
			{name: "iscsi", onWorkers: volumesISCSI},
			{name: "rbd", onWorkers: volumesRBD},
			{name: "gluster", onWorkers: volumesGluster},
			{name: "csi-calls", onWorkers: volumesCSICalls},
			{name: "flexvolume", onWorkers: volumesFlex},
			{name: "self-hosted", run: volumesSelfHosted},
			{name: "control", run: volumesControl},
		},
	},
	{
		name:  "volumes-upstream",
		about: "upstream's specs of in-tree volumes",
		nodes: firstOfEachKubernetes,
		boots: nodeConfigs,
		// Most of these specs skip themselves at once, so the batches are large.
		specs: &specSet{focus: `In-tree Volumes.*\[Driver: (nfs|iscsi|local|hostPath)\]`, batch: 30},
	},
}

// Suite describes a suite for people.
type Suite struct {
	Name      string   `json:"name"`
	About     string   `json:"about"`
	Scenarios []string `json:"scenarios,omitempty"`
}

// Suites returns all suites, sorted by name.
func Suites() (all []Suite) {
	for _, s := range suites {
		all = append(all, Suite{Name: s.name, About: s.about, Scenarios: s.scenarioNames()})
	}
	return all
}

func suiteNamed(name string) (suite, error) {
	var names []string
	for _, s := range suites {
		if s.name == name {
			return s, nil
		}
		names = append(names, s.name)
	}
	return suite{}, fault.Input.Errorf("there is no suite %q; %s", name, suggest.Hint(name, names))
}

func (s suite) scenarioNames() (names []string) {
	for _, one := range s.scenarios {
		names = append(names, one.name)
	}
	return names
}
