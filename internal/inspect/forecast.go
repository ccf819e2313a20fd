package inspect

import (
	"fmt"
	"slices"
	"strings"

	"github.com/imgctl/imgctl/ignition"
	"github.com/imgctl/imgctl/internal/artifact/feed"
	"github.com/imgctl/imgctl/internal/artifact/ledger"
	"github.com/imgctl/imgctl/internal/artifact/release"
	"github.com/imgctl/imgctl/internal/base/arch"
)

// NodeForecast says, in lines for people, what publishing a build would mean for one kind of node.
type NodeForecast struct {
	Name string    `json:"name"`
	Arch arch.Arch `json:"arch"`
	// NextBoot has what running nodes take, NewMachines what only new ones get, and Never what no node takes.
	NextBoot    []string `json:"nextBoot"`
	NewMachines []string `json:"newMachinesOnly"`
	Never       []string `json:"never"`
}

// forecaster has what a forecast is made from. The running nodes are taken to be those of from.
type forecaster struct {
	from, to *Contents
	ledger   ledger.Ledger
	channel  feed.Channel
}

// Forecast has an entry for each node of the build in to. from is the newest release of a channel, in a destination with a ledger.
func Forecast(from, to *Contents, l ledger.Ledger, channel feed.Channel) (nodes []NodeForecast) {
	f := forecaster{from, to, l, channel}
	for _, n := range to.Nodes {
		forecast := NodeForecast{Name: n.Name, Arch: n.Arch, NextBoot: []string{}, NewMachines: []string{}, Never: []string{}}
		var running *release.Node
		if i := slices.IndexFunc(from.Nodes, func(old release.Node) bool { return old.Stem() == n.Stem() }); i >= 0 {
			running = &from.Nodes[i]
		}
		f.addLayers(&forecast, running, n)
		if running == nil {
			forecast.NewMachines = append(forecast.NewMachines, "all of the node, which is new")
		} else {
			f.addRest(&forecast, *running, n)
		}
		nodes = append(nodes, forecast)
	}
	return nodes
}

func withName(layers []release.Layer, name string) *release.Layer {
	if i := slices.IndexFunc(layers, func(l release.Layer) bool { return l.Extension() == name }); i >= 0 {
		return &layers[i]
	}
	return nil
}

// addLayers sorts the layers of the node n. running is nil if the destination has no such node.
func (f forecaster) addLayers(to *NodeForecast, running *release.Node, n release.Node) {
	var had []release.Layer
	if running != nil {
		had = f.from.build.Release.LayersOf(*running)
	}
	layers := f.to.build.Release.LayersOf(n)
	held := f.whyHeld(running, n)
	for i, outlook := range f.ledger.Outlooks(layers, f.channel) {
		l := layers[i]
		old := withName(had, l.Extension())
		change := describeLayer(old, l)
		if why := f.whyNever(l, outlook, n); why != "" {
			to.Never = append(to.Never, change+": "+why)
		} else if running == nil || old != nil && old.Image.SHA256 == l.Image.SHA256 {
			continue
		} else if why := whyNotRunning(old, l, held, *running); why != "" {
			to.NewMachines = append(to.NewMachines, change+": "+why)
		} else {
			to.NextBoot = append(to.NextBoot, change)
		}
	}
	for _, old := range had {
		switch change := "the removal of " + old.Extension(); {
		case withName(layers, old.Extension()) != nil:
		case held == "":
			to.NextBoot = append(to.NextBoot, change)
		default:
			to.NewMachines = append(to.NewMachines, change+": "+held)
		}
	}
}

func describeLayer(old *release.Layer, l release.Layer) string {
	switch {
	case old == nil:
		return "the new layer " + l.Extension() + " " + l.FullVersion()
	case old.FullVersion() == l.FullVersion():
		return l.Extension() + " " + l.FullVersion()
	}
	return l.Extension() + " " + old.FullVersion() + " -> " + l.FullVersion()
}

// whyHeld says why running nodes do not get the settings of the node n, and with those its list of layers. It is empty if they do.
func (f forecaster) whyHeld(running *release.Node, n release.Node) string {
	if running == nil || running.Settings == "" || n.Settings == "" {
		return "running nodes have no `updateSettings`"
	}
	old := withName(f.from.build.Release.LayersOf(*running), running.Settings)
	next := withName(f.to.build.Release.LayersOf(n), n.Settings)
	if old != nil && next != nil && old.Version != next.Version && !old.Series.Takes(old.Version, next.Version) {
		return "the settings are outside the series of running nodes, until `update follow`"
	}
	return ""
}

// whyNever says why no node ends up with a layer. It is empty if some do.
func (f forecaster) whyNever(l release.Layer, outlook ledger.Outlook, n release.Node) string {
	switch known, listed := f.ledger.Images[l.Image.Path]; {
	case known.Withdrawn:
		return "that version was withdrawn; run `imgctl lock --revise " + l.ID + "`"
	case listed && known.SHA256 != l.Image.SHA256:
		return "its bytes have changed, but its version has not; run `imgctl lock --revise " + l.ID + "`"
	case outlook.Newer != nil && n.Updates != "":
		return "nodes keep or take the newer " + outlook.Newer.Version + ", unless `imgctl release withdraw` recalls it"
	}
	return ""
}

// whyNotRunning says why a running node does not take a layer that has changed. It is empty if it does.
func whyNotRunning(old *release.Layer, l release.Layer, held string, running release.Node) string {
	switch {
	case running.Updates == "":
		return "running nodes have no `updates:`"
	case feed.PreRelease(l.Version):
		return "no node updates to a pre-release"
	case old == nil:
		return held
	case feed.Compare(l.FullVersion(), old.FullVersion()) < 0:
		return "no node goes back to an older version by itself"
	case !old.Series.Takes(old.FullVersion(), l.FullVersion()):
		return fmt.Sprintf("running nodes stay with the series %s, until `update follow`", old.Series.Of(old.Version))
	}
	return ""
}

// addRest adds the changes that no layer carries.
func (f forecaster) addRest(to *NodeForecast, running, n release.Node) {
	if from, next := f.from.system.String(), f.to.system.String(); from != next {
		to.NewMachines = append(to.NewMachines, "disk images of "+next+": running nodes update their OS by themselves")
	}
	before, beforeErr := ignition.ConfigOf(f.from.build, running)
	after, afterErr := ignition.ConfigOf(f.to.build, n)
	beyond, err := ignition.BeyondUpdates(before, after, running.Settings != "" && n.Settings != "")
	if beforeErr != nil || afterErr != nil || err != nil {
		beyond = []string{"the config, which cannot be compared in detail"}
	}
	if len(beyond) > 0 {
		to.NewMachines = append(to.NewMachines, "the change of "+strings.Join(beyond, ", "))
	}
}
