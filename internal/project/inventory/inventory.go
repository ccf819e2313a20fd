// Package inventory reads `machines:`, which lists the computers of a site.
package inventory

import (
	"errors"
	"maps"
	"regexp"
	"slices"

	"github.com/imgctl/imgctl/internal/artifact/feed"
	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/base/yamlfile"
)

// Machine is one computer. Its files are relative to the project.
type Machine struct {
	Node    string            `yaml:"node" about:"The kind of node that the machine is"`
	Arch    arch.Arch         `yaml:"arch" about:"The machine's architecture, if the project has several"`
	MACs    []MAC             `yaml:"mac" about:"Its network cards. An address goes to the first, or to a bond of all"`
	Network Network           `yaml:"network" about:"Without this, each card uses DHCP"`
	Install string            `yaml:"install" about:"The disk that a PXE boot installs the node on"`
	Wipe    bool              `yaml:"wipe" about:"Whether the install may destroy what is on that disk"`
	Labels  map[string]string `yaml:"labels" about:"Labels that kubelet adds to the node's"`
	Channel feed.Channel      `yaml:"channel" about:"The channel that the machine follows, besides stable"`
	Butane  []string          `yaml:"butane" about:"Files with snippets for this machine"`

	Name string         `yaml:"-"`
	At   yamlfile.Place `yaml:"-"`
}

// Section is the value of `machines:`.
type Section = yamlfile.OrFile[Machine]

// Load returns the machines of a section by name, after the checks that need no node.
func Load(section Section, dir string, format int, at yamlfile.Place) ([]Machine, error) {
	entries, at, err := section.Load(dir, format, at)
	if err != nil {
		return nil, err
	}
	var machines []Machine
	var errs []error
	taken := owners{}
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		m := entries[name]
		m.Name, m.At = name, at.Key(name)
		if m.Channel == feed.Stable {
			m.Channel = ""
		}
		machines = append(machines, m)
		errs = append(errs, m.validateName(), m.validateNetwork(), m.validateInstall(), taken.claim(m))
	}
	return machines, errors.Join(errs...)
}

// hostName is what both the kernel and Kubernetes take, which also puts the name into a label.
var hostName = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*$`)

func (m Machine) validateName() error {
	if !hostName.MatchString(m.Name) || len(m.Name) > 63 {
		return m.At.Errorf("%q cannot be a host name in Kubernetes; use up to 63 lower-case letters and digits, with - or . between them",
			m.Name)
	}
	return nil
}

var (
	// A device's name goes through iPXE and the kernel's command line. These are the characters that udev keeps in one.
	deviceName = regexp.MustCompile(`^/dev/[A-Za-z0-9#+.:=@_/-]*[A-Za-z0-9#+.:=@_-]$`)
	partition  = regexp.MustCompile(`(-part\d+|^/dev/(s|v|xv)d[a-z]+\d+|^/dev/(nvme\d+n|mmcblk)\d+p\d+)$`)
)

func (m Machine) validateInstall() error {
	switch {
	case m.Install == "" && m.Wipe:
		return m.At.Key("wipe").Errorf("only an install wipes a disk; name the disk under `install:`, or remove this")
	case m.Install == "":
		return nil
	case !deviceName.MatchString(m.Install):
		return m.At.Key("install").Errorf("%q cannot be a disk; give its path as the machine has it, as in /dev/disk/by-id/NAME", m.Install)
	case partition.MatchString(m.Install):
		return m.At.Key("install").Errorf("%s is a partition; name the whole disk", m.Install)
	}
	return nil
}

// owners has the machine of each MAC and address.
type owners map[string]string

// claim refuses a MAC or an address that has been seen before.
func (o owners) claim(m Machine) error {
	var errs []error
	claim := func(value string, at yamlfile.Place) {
		if owner, taken := o[value]; taken {
			errs = append(errs, at.Errorf("machine %s has %s already; correct one of the two", owner, value))
		}
		o[value] = m.Name
	}
	for i, mac := range m.MACs {
		claim(string(mac), m.At.Key("mac").Index(i))
	}
	for i, address := range m.Network.Addresses {
		claim(address.Addr().String(), m.At.Key("network").Key("address").Index(i))
	}
	return errors.Join(errs...)
}
