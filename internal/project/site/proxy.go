package site

import (
	"errors"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/imgctl/imgctl/ignition"
	"github.com/imgctl/imgctl/internal/base/yamlfile"
)

// Proxy is a node's `proxy:`.
type Proxy struct {
	HTTPS   string   `yaml:"https" about:"The proxy for https, as in http://proxy.corp:3128"`
	HTTP    string   `yaml:"http" about:"The proxy for plain http"`
	NoProxy []string `yaml:"noProxy" about:"Hosts, domains and ranges to reach directly"`
}

// direct is what no proxy can reach for a node: itself, its cloud, and its cluster. The private ranges hold the usual
// addresses of nodes, pods and services, and count only where a program is given an address in place of a name.
var direct = []string{
	"localhost", "127.0.0.0/8", "::1", "169.254.0.0/16", "metadata.google.internal",
	"10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "fc00::/7", ".svc", ".cluster.local",
}

func (p Proxy) load(at yamlfile.Place) (ignition.Proxy, error) {
	if p.HTTP+p.HTTPS == "" {
		if len(p.NoProxy) > 0 {
			return ignition.Proxy{}, at.Errorf("name the proxy, as in `https: http://proxy.corp:3128`")
		}
		return ignition.Proxy{}, nil
	}
	loaded := ignition.Proxy{NoProxy: slices.Clone(direct)}
	var httpErr, httpsErr error
	loaded.HTTP, httpErr = proxyAddress(p.HTTP, at.Key("http"))
	loaded.HTTPS, httpsErr = proxyAddress(p.HTTPS, at.Key("https"))
	errs := []error{httpErr, httpsErr}
	for i, list := range p.NoProxy {
		// People paste the value of NO_PROXY.
		for _, entry := range strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' }) {
			// curl knows no wildcard, and takes a leading dot as Go does.
			entry = strings.TrimPrefix(entry, "*")
			_, rangeErr := netip.ParsePrefix(entry)
			address, addressErr := netip.ParseAddr(entry)
			if rangeErr != nil && (addressErr != nil || address.Zone() != "") && !hostName.MatchString(strings.TrimPrefix(entry, ".")) {
				errs = append(errs,
					at.Key("noProxy").Index(i).Errorf("%q is no host, domain or range; write it as in .corp or 203.0.113.0/24", list))
			}
			loaded = loaded.Except(entry)
		}
	}
	return loaded, errors.Join(errs...)
}

func proxyAddress(address string, at yamlfile.Place) (string, error) {
	if strings.Contains(address, "@") {
		return "", at.Errorf("the address is published, so it must hold no user or password; " +
			"remove them, and give them to `imgctl ignition --proxy-credentials`")
	}
	if address == "" {
		return "", nil
	}
	u, err := webAddress(address)
	if err != nil || strings.Trim(u.Path, "/") != "" {
		return "", at.Errorf("write the proxy's address with its scheme and no path, as in http://proxy.corp:3128")
	}
	return u.Scheme + "://" + u.Host, nil
}

// webAddress parses an address that has only a scheme, a host, a port and a path.
func webAddress(address string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil {
		return nil, err
	}
	ip, ipErr := netip.ParseAddr(u.Hostname())
	isHost := ipErr == nil && ip.Zone() == "" || hostName.MatchString(u.Hostname())
	if !isHost || u.Scheme != "http" && u.Scheme != "https" || u.User != nil || u.RawQuery+u.Fragment != "" {
		return nil, errors.New("it is not a plain address")
	}
	return u, nil
}
