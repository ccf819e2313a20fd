// Package qemutests has the suites that boot a build's own bytes in QEMU. Each scenario is one file.
package qemutests

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/imgctl/imgctl/images"
	"github.com/imgctl/imgctl/internal/evidence"
	"github.com/imgctl/imgctl/internal/fault"
	"github.com/imgctl/imgctl/internal/release"
	"github.com/imgctl/imgctl/internal/source"
	"github.com/imgctl/imgctl/internal/suggest"
)

// A scenario boots its own guests. It records checks, and stops at the first that fails.
type scenario struct {
	name string
	run  func(context.Context, *rig) error
}

type suite struct {
	scenarios []scenario
	// ownNodes is set if the scenarios build nodes of their own on the project's Kubernetes layers.
	ownNodes bool
}

var suites = map[string]suite{
	"smoke": {scenarios: []scenario{{"boot", smokeBoot}, {"corrupt-layer", smokeCorruptLayer}}},
	"node": {ownNodes: true, scenarios: []scenario{
		{"standalone", nodeStandalone}, {"kubeadm", nodeKubeadm}, {"rejoin", nodeRejoin}, {"cluster-api", nodeClusterAPI},
		{"stacked-etcd", nodeStackedEtcd}, {"bootstrap", nodeBootstrap}, {"self-hosted", nodeSelfHosted},
	}},
}

// Plan says what to test.
type Plan struct {
	Suite string
	// Focus, if set, is the name of the one scenario to run.
	Focus   string
	Dist    string
	Release release.Release
	// Nodes are of one architecture.
	Nodes []release.Node
	Base  images.Base
	// Timeout is for each scenario, and does not count the time that fetching and building take.
	Timeout time.Duration
	Builder Builder
}

// Validate checks the names of the suite and the scenario.
func (p Plan) Validate() error {
	suite, known := suites[p.Suite]
	if !known {
		return fault.Input.Errorf("there is no suite %q; %s", p.Suite, suggest.Hint(p.Suite, slices.Collect(maps.Keys(suites))))
	}
	var names []string
	for _, s := range suite.scenarios {
		names = append(names, s.name)
	}
	if p.Focus != "" && !slices.Contains(names, p.Focus) {
		return fault.Input.Errorf("nothing would run: the suite %s has no scenario %q; %s", p.Suite, p.Focus, suggest.Hint(p.Focus, names))
	}
	return nil
}

// subjects returns the nodes that the suite runs for. With nodes of its own, one for each Kubernetes layer is enough.
func (p Plan) subjects() (nodes []release.Node, err error) {
	if !suites[p.Suite].ownNodes {
		for _, n := range p.Nodes {
			err = errors.Join(err, p.obstacles(n))
		}
		return p.Nodes, err
	}
	for _, n := range p.Nodes {
		if n.Kubelet != nil && !slices.ContainsFunc(nodes, func(taken release.Node) bool { return taken.Kubelet.Layer == n.Kubelet.Layer }) {
			nodes = append(nodes, n)
		}
	}
	if len(nodes) == 0 {
		return nil, fault.Input.Errorf("nothing would run: the suite %s needs a node with the kubernetes layer", p.Suite)
	}
	return nodes, nil
}

// Run runs a suite. Once a guest could have been started it returns the record, with an error unless all passed.
func Run(ctx context.Context, env source.Env, plan Plan) (*evidence.Run, error) {
	if err := plan.Validate(); err != nil {
		return nil, err
	}
	nodes, err := plan.subjects()
	if err != nil {
		return nil, err
	}
	a := nodes[0].Arch
	fixtures, err := prepare(ctx, env, plan.Base, a)
	if err != nil {
		return nil, err
	}
	record, err := evidence.Begin(plan.Dist, evidence.Run{Suite: plan.Suite, OS: plan.Base.String(), Arch: a, Accelerator: fixtures.host.Accelerator})
	if err != nil {
		return nil, err
	}
	for _, node := range nodes {
		for _, s := range suites[plan.Suite].scenarios {
			if plan.Focus != "" && plan.Focus != s.name {
				continue
			}
			r := &rig{fixtures: fixtures, env: env, plan: plan, node: node, layers: plan.Release.LayersOf(node), scenario: s.name, record: record}
			if err := r.play(ctx, s); err != nil {
				return record, err
			}
		}
	}
	record.Complete = true
	return record, errors.Join(record.Save(), verdict(record))
}

func verdict(record *evidence.Run) error {
	var lines []string
	for _, c := range record.Failures() {
		lines = append(lines, fmt.Sprintf("%s/%s: %s: %s", c.Node, c.Scenario, c.Name, c.Error))
	}
	switch {
	case len(record.Checks) == 0:
		return fault.Failed.Errorf("nothing ran")
	case len(lines) > 0:
		return fault.Failed.Errorf("the %s suite failed:\n%s\nthe logs are in %s", record.Suite, strings.Join(lines, "\n"), record.Path(""))
	}
	return nil
}
