package inventory

import (
	"encoding/hex"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/imgctl/imgctl/internal/base/suggest"
)

// MAC is the address of a network card, in lower case and with colons.
type MAC string

var macSeparators = strings.NewReplacer(":", "", "-", "", ".", "")

// UnmarshalText takes either case, with colons, dashes or dots.
func (m *MAC) UnmarshalText(text []byte) error {
	octets, err := hex.DecodeString(macSeparators.Replace(string(text)))
	if err != nil || len(octets) != 6 {
		return fmt.Errorf("%q is no MAC; write twelve hexadecimal digits, as in 52:54:00:00:00:11", text)
	}
	if multicast := octets[0]&1 == 1; multicast || slices.Max(octets) == 0 {
		return fmt.Errorf("no network card can have the MAC %s; copy it again", text)
	}
	*m = MAC(net.HardwareAddr(octets).String())
	return nil
}

// IP is the address of another host.
type IP struct{ netip.Addr }

// UnmarshalText implements encoding.TextUnmarshaler.
func (ip *IP) UnmarshalText(text []byte) (err error) {
	ip.Addr, err = netip.ParseAddr(string(text))
	if err != nil || ip.Zone() != "" || ip.IsUnspecified() || ip.IsMulticast() || ip.Is4In6() {
		return fmt.Errorf("%q is no host's IP address; write one such as 10.10.0.1 or fd00::1", text)
	}
	return nil
}

// Address is a machine's own address, with the length of its subnet's prefix.
type Address struct{ netip.Prefix }

// UnmarshalText implements encoding.TextUnmarshaler.
func (a *Address) UnmarshalText(text []byte) (err error) {
	a.Prefix, err = netip.ParsePrefix(string(text))
	if err != nil || a.Addr().Is4In6() {
		return fmt.Errorf("%q is no address with its subnet; write one such as 10.10.0.11/24 or fd00::11/64", text)
	}
	// An IPv4 subnet of more than two addresses keeps its first and its last.
	reserved := a.Addr().Is4() && a.Bits() < 31 && (a.Masked() == a.Prefix || !a.Contains(a.Addr().Next()))
	if reserved || !a.Addr().IsGlobalUnicast() {
		return fmt.Errorf("%s cannot be a machine's address; give that of one host in the subnet", text)
	}
	return nil
}

// BondMode is one of the kernel's ways to bond network cards.
type BondMode string

// UnmarshalText implements encoding.TextUnmarshaler.
func (b *BondMode) UnmarshalText(text []byte) error {
	modes := []string{"802.3ad", "active-backup", "balance-alb", "balance-rr", "balance-tlb", "balance-xor", "broadcast"}
	mode := strings.ToLower(string(text))
	if !slices.Contains(modes, mode) {
		return fmt.Errorf("unknown mode of a bond %q; %s", text, suggest.Hint(mode, modes))
	}
	*b = BondMode(mode)
	return nil
}
