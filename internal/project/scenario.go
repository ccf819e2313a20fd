package project

import (
	"errors"
	"slices"

	"github.com/imgctl/imgctl/internal/base/yamlfile"
)

// ForScenario returns the project that a test scenario has written into dir. That project has p's OS, architectures and
// address, and the named layers of p besides its own. Each of its nodes gets all layers.
func (p *Project) ForScenario(dir string, layerIDs []string) (*Project, error) {
	_, data, err := yamlfile.Read(dir, Name)
	if err != nil {
		return nil, err
	}
	var f file
	at, err := yamlfile.Decode("the test's "+Name, data, format, &f)
	if err != nil {
		return nil, err
	}
	scenario := newProject(dir)
	scenario.OS = p.OS
	scenario.Arch = p.Arch
	scenario.URL = p.URL
	scenario.checked = layerIDs
	for _, l := range p.Layers {
		if slices.Contains(layerIDs, l.ID) {
			scenario.Layers = append(scenario.Layers, l)
			scenario.allowed[l.ID] = p.allowed[l.ID]
		}
	}
	scenario.Signing, err = f.Signing.load(dir, at.Key("signing"))
	if err := errors.Join(err, scenario.addLayers(f.Layers, nil, at.Key("layers"))); err != nil {
		return nil, err
	}
	for name, n := range f.Nodes {
		n.Layers = idsOf(scenario.Layers)
		f.Nodes[name] = n
	}
	return scenario, errors.Join(scenario.addNodes(f.Nodes, at.Key("nodes")), scenario.addMachines(f.Machines, at.Key("machines")))
}

// IsScenario reports whether the project came from ForScenario, so that its folder alone does not describe it.
func (p *Project) IsScenario() bool { return p.text == nil }
