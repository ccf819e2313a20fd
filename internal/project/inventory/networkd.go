package inventory

import (
	"fmt"
	"strings"
)

// networkdPrefix sorts before the OS's own files, since the first that matches a link is the one that counts.
const networkdPrefix = "/etc/systemd/network/00-imgctl-"

// carrier ends the settings of a link that only carries another.
const carrier = "LinkLocalAddressing=no\nIPv6AcceptRA=no\n"

// Files returns the machine's host name and its settings for systemd-networkd, by path.
func (m Machine) Files() map[string]string {
	files := map[string]string{"/etc/hostname": m.Name + "\n"}
	n := m.Network
	if n.isZero() {
		return files
	}
	// link is the topmost so far. A bond changes the MACs of its cards, so cards are matched by their permanent ones.
	link, match := "card", "PermanentMACAddress="+string(m.MACs[0])
	configure := func(settings string) {
		files[networkdPrefix+link+".network"] = fmt.Sprintf("[Match]\n%s\n\n[Network]\n%s", match, settings)
	}
	stack := func(name, settings string) {
		files[networkdPrefix+name+".netdev"] = fmt.Sprintf("[NetDev]\nName=%s\n%s", name, settings)
		link, match = name, "Name="+name
	}
	if n.Bond != "" {
		match = "PermanentMACAddress=" + strings.Join(m.MACTexts(), " ")
		configure("Bond=bond0\n")
		// Without a monitor, a bond never notices that a cable is out.
		stack("bond0", fmt.Sprintf("Kind=bond\nMACAddress=%s\n\n[Bond]\nMode=%s\nMIIMonitorSec=100ms\n", m.MACs[0], n.Bond))
	}
	if n.VLAN != nil {
		name := fmt.Sprintf("vlan%d", *n.VLAN)
		configure("VLAN=" + name + "\n" + carrier)
		stack(name, fmt.Sprintf("Kind=vlan\n\n[VLAN]\nId=%d\n", *n.VLAN))
	}
	configure(n.addressing())
	return files
}

// MACTexts is MACs as text.
func (m Machine) MACTexts() (texts []string) {
	for _, mac := range m.MACs {
		texts = append(texts, string(mac))
	}
	return texts
}

// addressing returns the settings of the link that has the machine's addresses.
func (n Network) addressing() string {
	var text strings.Builder
	if len(n.Addresses) == 0 {
		text.WriteString("DHCP=yes\n")
	}
	for _, address := range n.Addresses {
		fmt.Fprintf(&text, "Address=%s\n", address)
	}
	for _, gateway := range n.Gateways {
		fmt.Fprintf(&text, "Gateway=%s\n", gateway)
	}
	for _, server := range n.DNS {
		fmt.Fprintf(&text, "DNS=%s\n", server)
	}
	return text.String()
}
