package nodeconfig

import (
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/imgctl/imgctl/ignition"
	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/kube/join"
)

// AddProxyLogin adds the login for the node's proxy. credentials is USER:PASSWORD, or nil for no login.
func (b Built) AddProxyLogin(config ignition.Config, credentials []byte) (ignition.Config, error) {
	if credentials == nil {
		return config, nil
	}
	user, password, found := strings.Cut(strings.TrimRight(string(credentials), "\r\n"), ":")
	switch {
	case !b.Node.Proxied:
		return config, fault.Input.Errorf("node %s has no `proxy:`; add one and run `imgctl build`, or leave out --proxy-credentials",
			b.Node.Name)
	case !found || user == "" || strings.ContainsAny(user+password, "\r\n"):
		return config, fault.Input.Errorf("the file of --proxy-credentials must have one line, as in USER:PASSWORD")
	}
	return config.WithProxyLogin(url.UserPassword(user, password))
}

// clusterSetting matches where a kubeconfig or a config of kubeadm names the API server, a range or the domain of its cluster.
var clusterSetting = regexp.MustCompile(
	`\b(server|apiServerEndpoint|controlPlaneEndpoint|advertiseAddress|podSubnet|serviceSubnet|dnsDomain)` +
		`"?: *["']?(?:https://)?([\w.:/,\[\]-]+)`)

// clusterHosts returns what a node must reach without its proxy, going by the files with which it joins.
func clusterHosts(files []join.File) (hosts []string) {
	for _, f := range files {
		for _, match := range clusterSetting.FindAllStringSubmatch(f.Text, -1) {
			value := strings.TrimRight(match[2], ",/")
			if host, _, err := net.SplitHostPort(value); err == nil {
				value = host
			}
			hosts = append(hosts, value)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(hosts)))
}
