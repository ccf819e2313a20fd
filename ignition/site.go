package ignition

import (
	_ "embed"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/coreos/ignition/v2/config/v3_4"

	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/base/hostpath"
)

// Proxy is a node's way to the outside. Its zero value is none.
type Proxy struct {
	HTTP    string   `yaml:"http_proxy,omitempty"`
	HTTPS   string   `yaml:"https_proxy,omitempty"`
	NoProxy []string `yaml:"no_proxy,omitempty"`
}

// IsZero reports whether there is no proxy.
func (p Proxy) IsZero() bool { return p.HTTP+p.HTTPS == "" }

// Except returns the proxy with one more host, domain or range that is reached directly.
func (p Proxy) Except(entry string) Proxy {
	if !p.IsZero() && !slices.Contains(p.NoProxy, entry) {
		p.NoProxy = append(slices.Clip(p.NoProxy), entry)
	}
	return p
}

//go:embed proxy.sh
var proxyScript string

const (
	proxyUnit  = "imgctl-proxy.service"
	trustUnit  = "imgctl-trust.service"
	siteDropIn = "15-imgctl-site.conf"
	// authorityPrefix starts the path of each of the site's certificates.
	authorityPrefix = "/etc/ssl/certs/imgctl-"
	// siteService takes a description and a command.
	siteService = "[Unit]\nDescription=%s\n\n[Service]\nType=oneshot\nRemainAfterExit=yes\nExecStart=%s\n"
)

// clients returns the units that reach other machines.
func (n Node) clients() []string {
	units := []string{hostpath.ContainerdUnit, "update-engine.service"}
	if n.Kubelet != nil {
		units = append(units, hostpath.KubeletUnit)
	}
	if n.Kubelet != nil && n.Kubelet.Mode.UsesKubeadm() {
		units = append(units, hostpath.KubeadmUnit)
	}
	if n.Updates != "" {
		units = append(units, hostpath.UpdateUnit+".service")
	}
	return units
}

// addSite gives the proxy and the CAs to Ignition itself, and to some units.
func (d *document) addSite(proxy Proxy, authorities, clients []string) {
	var needs []string
	var environment string
	if !proxy.IsZero() {
		d.Ignition.Proxy = proxy
		quote := shellescape.Quote
		d.addText(hostpath.ProxyScript, 0o755, proxyScript)
		d.addText(hostpath.ProxyScript+".conf", 0o644,
			fmt.Sprintf("HTTP=%s\nHTTPS=%s\nEXEMPT=%s\n", quote(proxy.HTTP), quote(proxy.HTTPS), quote(strings.Join(proxy.NoProxy, ","))))
		service := fmt.Sprintf(siteService, "Tell units of the proxy", runScript+hostpath.ProxyScript)
		d.Systemd.Units = append(d.Systemd.Units, unit{Name: proxyUnit, Contents: service})
		needs = append(needs, proxyUnit)
		environment = "\n[Service]\nEnvironmentFile=-" + hostpath.ProxyVariables + "\n"
	}
	for _, certificate := range authorities {
		d.Ignition.Security.TLS.Authorities = append(d.Ignition.Security.TLS.Authorities, resource{Inline: certificate})
		// The system's store takes one certificate from each file.
		d.addText(fmt.Sprintf("%s%.12s.pem", authorityPrefix, digest.Of([]byte(certificate))), 0o644, certificate)
	}
	if len(authorities) > 0 {
		service := fmt.Sprintf(siteService, "Add the site's CAs to the system's store", "/usr/sbin/update-ca-certificates")
		d.Systemd.Units = append(d.Systemd.Units,
			unit{Name: trustUnit, Enabled: true, Contents: service + "\n[Install]\nWantedBy=multi-user.target\n"})
		needs = append(needs, trustUnit)
	}
	if len(needs) == 0 {
		return
	}
	for _, client := range clients {
		d.addToUnit(client, siteDropIn, fmt.Sprintf("[Unit]\nWants=%[1]s\nAfter=%[1]s\n%s", strings.Join(needs, " "), environment))
	}
}

// WithProxyLogin returns c with a login for its proxy, for Ignition and for the node's units.
func (c Config) WithProxyLogin(login *url.Userinfo) (Config, error) {
	c, err := c.WithFile(hostpath.ProxyCredentials, 0o600, login.String()+"\n")
	if err != nil {
		return c, err
	}
	whole, _, err := v3_4.ParseCompatibleVersion(c.Ignition)
	if err != nil {
		return c, err
	}
	for _, address := range []*string{whole.Ignition.Proxy.HTTPProxy, whole.Ignition.Proxy.HTTPSProxy} {
		if address != nil {
			*address = strings.Replace(*address, "://", "://"+login.String()+"@", 1)
		}
	}
	return transcribe(leadingComment(c.Butane), whole)
}
