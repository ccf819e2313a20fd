package site

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/imgctl/imgctl/internal/base/hostpath"
	"github.com/imgctl/imgctl/internal/base/yamlfile"
)

// Registry is an entry of a node's `registries:`.
type Registry struct {
	Mirrors  []string `yaml:"mirrors" about:"Addresses to pull from first, in order"`
	CA       string   `yaml:"ca" about:"A file with the CA of the mirrors, or of the registry itself"`
	Fallback *bool    `yaml:"fallback" about:"With false, the registry itself is never asked"`
}

var registryHost = regexp.MustCompile(`^(\*|[a-z0-9]([a-z0-9.-]*[a-z0-9])?(:\d+)?)$`)

// addTo adds the registry's hosts.toml and its CA to a site.
func (r Registry) addTo(site *Site, dir, host string, at yamlfile.Place) error {
	asksRegistry := r.Fallback == nil || *r.Fallback
	switch {
	case !registryHost.MatchString(host):
		return at.Errorf("write the registry's host as the names of its images have it, as in docker.io, or \"*\" for all others")
	case len(r.Mirrors) == 0 && (r.CA == "" || !asksRegistry):
		return at.Errorf("give the registry `mirrors:`, or only a `ca:`")
	}
	folder := path.Join(hostpath.RegistryHosts, strings.Replace(host, "*", "_default", 1))
	var trust string
	if r.CA != "" {
		certificates, err := readCertificates(dir, r.CA)
		if err != nil {
			return at.Key("ca").Wrap(err)
		}
		site.Hosts[folder+"/ca.crt"] = strings.Join(certificates, "")
		trust = fmt.Sprintf("ca = %q\n", folder+"/ca.crt")
	}
	// containerd tries the tables in order, and then the server above them, which by default is the registry.
	server, tables := trust, ""
	var seen []string
	for i, mirror := range r.Mirrors {
		u, err := webAddress(mirror)
		if err != nil {
			return at.Key("mirrors").Index(i).Errorf("write the mirror's address with its scheme and no login, as in https://mirror.corp")
		}
		u.Path = strings.TrimRight(u.Path, "/")
		settings := trust + "capabilities = [\"pull\", \"resolve\"]\n"
		// Harbor and others put a project after /v2, where containerd would otherwise add another.
		if strings.Contains(u.Path, "/v2/") {
			settings += "override_path = true\n"
		}
		if i == len(r.Mirrors)-1 && !asksRegistry {
			server = fmt.Sprintf("server = %q\n%s", u, settings)
		} else if !slices.Contains(seen, u.String()) {
			tables += fmt.Sprintf("\n[host.%q]\n%s", u, settings)
		}
		seen = append(seen, u.String())
	}
	site.Mirrors = append(site.Mirrors, seen...)
	if asksRegistry {
		seen = append(seen, "")
	}
	site.Sources[host] = seen
	// containerd 1.7 passes over a file that has no table `host`.
	site.Hosts[folder+"/hosts.toml"] = server + cmp.Or(tables, "\n[host]\n")
	return nil
}
