package inventory

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/imgctl/imgctl/internal/base/yamlfile"
)

// Network is how a machine is connected.
type Network struct {
	Addresses []Address `yaml:"address" about:"IPv4 and IPv6 addresses, each with its subnet. Without any, DHCP is used"`
	Gateways  []IP      `yaml:"gateway" about:"The router of each family of addresses"`
	DNS       []IP      `yaml:"dns" about:"Name servers"`
	Bond      BondMode  `yaml:"bond" about:"The mode of a bond of all the machine's cards, such as active-backup or 802.3ad"`
	VLAN      *int      `yaml:"vlan" about:"The ID of the VLAN that the addresses are in"`
}

// Late names the key of a part of the network that starts only after the initrd. It is empty if there is none.
func (n Network) Late() string {
	switch {
	case n.Bond != "":
		return "bond"
	case n.VLAN != nil:
		return "vlan"
	}
	return ""
}

func (n Network) isZero() bool {
	return len(n.Addresses)+len(n.Gateways)+len(n.DNS) == 0 && n.Late() == ""
}

func (m Machine) validateNetwork() error {
	n, at := m.Network, m.At.Key("network")
	var errs []error
	if !n.isZero() && len(m.MACs) == 0 {
		errs = append(errs, at.Errorf("say which network card this is for, as in `mac: 52:54:00:00:00:11`"))
	}
	if n.VLAN != nil && (*n.VLAN < 1 || *n.VLAN > 4094) {
		errs = append(errs, at.Key("vlan").Errorf("%d is no VLAN; give one from 1 to 4094, or remove this", *n.VLAN))
	}
	for i, gateway := range n.Gateways {
		errs = append(errs, n.validateGateway(gateway, at.Key("gateway").Index(i)))
	}
	return errors.Join(errs...)
}

func (n Network) validateGateway(gateway IP, at yamlfile.Place) error {
	// An IPv6 router is usually named by its link-local address.
	reaches := func(a Address) bool {
		return a.Contains(gateway.Addr) || a.Addr().Is6() && gateway.Is6() && gateway.IsLinkLocalUnicast()
	}
	switch {
	case len(n.Addresses) == 0:
		return at.Errorf("without an `address:` DHCP gives the gateway; add the address, or remove this")
	case slices.ContainsFunc(n.Addresses, func(a Address) bool { return a.Addr() == gateway.Addr }):
		return at.Errorf("%s is the machine's own address; give that of the router", gateway)
	case !slices.ContainsFunc(n.Addresses, reaches):
		return at.Errorf("%s is outside the subnet of %s; correct the gateway or the address", gateway, join(n.Addresses, " and "))
	}
	return nil
}

func join[T fmt.Stringer](values []T, separator string) string {
	var texts []string
	for _, value := range values {
		texts = append(texts, value.String())
	}
	return strings.Join(texts, separator)
}

// NodeIP is kubelet's --node-ip: the first address of each family. It is empty for DHCP.
func (n Network) NodeIP() string {
	var first []IP
	for _, a := range n.Addresses {
		if !slices.ContainsFunc(first, func(ip IP) bool { return ip.Is4() == a.Addr().Is4() }) {
			first = append(first, IP{a.Addr()})
		}
	}
	return join(first, ",")
}

// InitrdIP is the value of the kernel's ip= that gives the initrd the machine's first address.
// It is empty where the initrd has to use DHCP.
func (m Machine) InitrdIP() string {
	n := m.Network
	if len(n.Addresses) == 0 || n.Late() != "" {
		return ""
	}
	address := n.Addresses[0]
	// IPv6 addresses go in brackets, since colons part the fields.
	written := func(ip IP) string { return strings.TrimSuffix(net.JoinHostPort(ip.String(), ""), ":") }
	ofFamily := func(list []IP) (texts []string) {
		for _, ip := range list {
			if ip.Is4() == address.Addr().Is4() {
				texts = append(texts, written(ip))
			}
		}
		return texts
	}
	gateway := append(ofFamily(n.Gateways), "")[0]
	servers := ofFamily(n.DNS)
	// The kernel's names of the cards are not known here, so the field for one stays empty.
	fields := []string{written(IP{address.Addr()}), "", gateway, fmt.Sprint(address.Bits()), m.Name, "", "none"}
	return strings.Join(append(fields, servers[:min(len(servers), 2)]...), ":")
}
