package testnet

import (
	"context"
	"net"
	"slices"
	"time"

	"github.com/insomniacslk/dhcp/dhcpv4"
)

// serveDHCP gives each guest the address that follows from its MAC. The default route leads no further than the bridge.
func (n *Network) serveDHCP(ctx context.Context) error {
	conn, err := n.listenConfig().ListenPacket(ctx, "udp4", ":67")
	if err != nil {
		return err
	}
	n.own(conn)
	go func() {
		packet := make([]byte, MTU)
		for {
			size, _, err := conn.ReadFrom(packet)
			if err != nil {
				return
			}
			if reply := lease(packet[:size]); reply != nil {
				_, _ = conn.WriteTo(reply, &net.UDPAddr{IP: net.IPv4bcast, Port: dhcpv4.ClientPort}) // The client asks again.
			}
		}
	}()
	return nil
}

// BootServer is where DHCP sends iPXE, for the script BootScript.
const (
	BootServer = "http://netboot.test"
	BootScript = BootServer + "/start.ipxe"
)

var replyKinds = map[dhcpv4.MessageType]dhcpv4.MessageType{
	dhcpv4.MessageTypeDiscover: dhcpv4.MessageTypeOffer,
	dhcpv4.MessageTypeRequest:  dhcpv4.MessageTypeAck,
}

// lease returns nil for a packet that needs no answer.
func lease(packet []byte) []byte {
	request, err := dhcpv4.FromBytes(packet)
	if err != nil || len(request.ClientHWAddr) == 0 {
		return nil
	}
	kind, answered := replyKinds[request.MessageType()]
	if !answered {
		return nil
	}
	gateway := net.IP(Gateway.AsSlice())
	reply, err := dhcpv4.NewReplyFromRequest(request,
		dhcpv4.WithMessageType(kind),
		dhcpv4.WithYourIP(addressOf(request.ClientHWAddr).AsSlice()),
		dhcpv4.WithNetmask(net.CIDRMask(subnet.Bits(), 32)),
		dhcpv4.WithRouter(gateway),
		dhcpv4.WithDNS(gateway),
		dhcpv4.WithOption(dhcpv4.OptServerIdentifier(gateway)),
		dhcpv4.WithOption(dhcpv4.OptIPAddressLeaseTime(7*24*time.Hour)))
	if err != nil {
		return nil
	}
	if slices.Contains(request.UserClass(), "iPXE") {
		reply.UpdateOption(dhcpv4.OptBootFileName(BootScript))
	}
	return reply.ToBytes()
}
