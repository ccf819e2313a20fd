// Package site has what a node is told of the place where it runs: its proxy, its CAs, its time servers and its mirrors.
package site

import (
	"errors"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/imgctl/imgctl/ignition"
	"github.com/imgctl/imgctl/internal/base/yamlfile"
	"github.com/imgctl/imgctl/internal/kube/containerd"
)

// Settings are a node's keys for its site, as the user wrote them.
type Settings struct {
	Proxy      Proxy               `yaml:"proxy" about:"The way to the outside"`
	Trust      []string            `yaml:"trust" about:"Files with the certificates of your CAs"`
	NTP        []string            `yaml:"ntp" about:"Time servers"`
	Registries map[string]Registry `yaml:"registries" about:"Mirrors and CAs, by the registry's host; * stands for all others"`
	Containerd string              `yaml:"containerd" about:"A file of TOML, to merge over containerd's config"`
}

// Site is Settings that are valid, with the files that they name.
type Site struct {
	Proxy ignition.Proxy
	// Authorities has one certificate each, as PEM.
	Authorities []string
	NTP         []string
	// Hosts has the files below hostpath.RegistryHosts, by their paths.
	Hosts map[string]string
	// Mirrors has the addresses of all mirrors.
	Mirrors []string
	// Sources has, by a registry's host or "*", where its container images are asked for, in order. "" stands for the registry.
	Sources map[string][]string
	// Containerd is the user's TOML.
	Containerd []byte
}

var hostName = regexp.MustCompile(`^[A-Za-z0-9]([A-Za-z0-9._-]*[A-Za-z0-9.])?$`)

// Load checks the settings of the node at a place, and reads their files from the project's dir.
func (s Settings) Load(dir string, at yamlfile.Place) (Site, error) {
	site := Site{NTP: s.NTP, Hosts: map[string]string{}, Sources: map[string][]string{}}
	var err error
	site.Proxy, err = s.Proxy.load(at.Key("proxy"))
	errs := []error{err}
	for i, name := range s.Trust {
		certificates, err := readCertificates(dir, name)
		errs = append(errs, at.Key("trust").Index(i).Wrap(err))
		site.Authorities = append(site.Authorities, certificates...)
	}
	site.Authorities = slices.Compact(slices.Sorted(slices.Values(site.Authorities)))
	for i, server := range s.NTP {
		if address, err := netip.ParseAddr(server); !hostName.MatchString(server) && (err != nil || address.Zone() != "") {
			errs = append(errs,
				at.Key("ntp").Index(i).Errorf("%q is no time server; give one host name or address, without a port", server))
		}
	}
	for _, host := range slices.Sorted(maps.Keys(s.Registries)) {
		errs = append(errs, s.Registries[host].addTo(&site, dir, host, at.Key("registries").Key(host)))
	}
	if s.Containerd != "" {
		if _, site.Containerd, err = yamlfile.Read(dir, s.Containerd); err == nil {
			err = containerd.Validate(site.Containerd)
		}
		if err != nil {
			errs = append(errs, at.Key("containerd").Errorf("%s: %w; name a file with a part of containerd's config", s.Containerd, err))
		}
	}
	return site, errors.Join(errs...)
}

// Files returns the plain files that a node gets, by path. hasChrony says whether a layer keeps the time.
func (s Site) Files(hasChrony bool) map[string]string {
	files := maps.Clone(s.Hosts)
	switch {
	case len(s.NTP) == 0:
	case hasChrony:
		files["/etc/chrony/sources.d/imgctl.sources"] = "server " + strings.Join(s.NTP, " iburst\nserver ") + " iburst\n"
	default:
		files["/etc/systemd/timesyncd.conf.d/50-imgctl.conf"] = "[Time]\nNTP=" + strings.Join(s.NTP, " ") + "\n"
	}
	return files
}
