// Package testnet gives guests a private network with no way out, and lets this process serve and dial on it.
//
// The network is a bridge in a network namespace that has no other interface. A Go program cannot enter a user
// namespace, so a child holds the namespaces and hands out sockets that were made inside. Guests attach through packet
// sockets on veth pairs, which unlike TAP devices need no access to /dev/net/tun.
package testnet

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"
	"syscall"

	"github.com/imgctl/imgctl/internal/base/command"
)

// MTU is large because an emulated guest pays for each packet.
const MTU = 9000

// The network's addresses are from the range for documentation, so none can be mistaken for a real host's.
var (
	Gateway = netip.MustParseAddr("192.0.2.1")
	subnet  = netip.PrefixFrom(Gateway, 24)
)

// firstGuest is the last byte of the first guest's address.
const firstGuest = 10

// cardPrefix is all of a port's MAC address but its number. Users' own machines are unlikely to have it.
var cardPrefix = net.HardwareAddr{0x52, 0x54, 0, 0x69, 0x6d}

// Network is a running network with DHCP and DNS.
type Network struct {
	// CA signs the certificates of all that Serve serves.
	CA *CA

	holder *holder

	mu      sync.Mutex
	closers []io.Closer
	guests  int
	sites   sites
}

// Port is a guest's place on the network.
type Port struct {
	// Socket carries one Ethernet frame in each datagram.
	Socket  *os.File
	MAC     net.HardwareAddr
	Address netip.Addr
}

// New starts a network.
func New(ctx context.Context) (*Network, error) {
	ca, err := NewCA()
	if err != nil {
		return nil, err
	}
	h, err := startHolder(ctx)
	if err != nil {
		return nil, err
	}
	n := &Network{CA: ca, holder: h, closers: []io.Closer{h}}
	if err := errors.Join(n.serveDHCP(ctx), n.serveDNS(ctx)); err != nil {
		n.Close()
		return nil, err
	}
	return n, nil
}

// Close ends the servers and the network.
func (n *Network) Close() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, c := range slices.Backward(n.closers) {
		_ = c.Close() // Nothing was written that could be lost.
	}
	n.closers = nil
}

func (n *Network) own(c io.Closer) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.closers = append(n.closers, c)
}

// Attach returns a port for one more guest.
func (n *Network) Attach() (Port, error) {
	n.mu.Lock()
	number := byte(firstGuest + n.guests)
	n.guests++
	n.mu.Unlock()
	wire, err := n.holder.call(request{Port: int(number)})
	if err != nil {
		return Port{}, err
	}
	n.own(wire)
	// QEMU takes a Unix socket, but no packet socket.
	ours, socket, err := socketPair(syscall.SOCK_DGRAM)
	if err != nil {
		return Port{}, err
	}
	n.own(ours)
	n.own(socket)
	go relay(ours, wire)
	go relay(wire, ours)
	mac := slices.Concat(cardPrefix, net.HardwareAddr{number})
	return Port{Socket: socket, MAC: mac, Address: addressOf(mac)}, nil
}

// socketPair returns our end of a pair of Unix sockets, and the end for a child.
func socketPair(kind int) (*net.UnixConn, *os.File, error) {
	ours, theirs, err := command.SocketPair(kind)
	if err != nil {
		return nil, nil, err
	}
	conn, err := unixConn(ours)
	return conn, theirs, err
}

// unixConn takes over a socket.
func unixConn(f *os.File) (*net.UnixConn, error) {
	defer f.Close()
	conn, err := net.FileConn(f)
	if err != nil {
		return nil, err
	}
	return conn.(*net.UnixConn), nil
}

// relay passes frames on until from is closed. Like a wire, it may lose some.
func relay(to io.Writer, from io.Reader) {
	frame := make([]byte, 2*MTU)
	for {
		size, err := from.Read(frame)
		if err != nil {
			return
		}
		_, _ = to.Write(frame[:size])
	}
}

// addressOf gives a port's card the address of its number. One that a guest made up, as for a bond, gets an address above those.
func addressOf(mac net.HardwareAddr) netip.Addr {
	address := Gateway.As4()
	address[3] = mac[len(mac)-1]
	if !bytes.HasPrefix(mac, cardPrefix) {
		address[3] = 128 + address[3]%127
	}
	return netip.AddrFrom4(address)
}

// Route lets the host's end reach addresses that are behind a guest.
func (n *Network) Route(to netip.Prefix, via netip.Addr) error {
	_, err := n.holder.call(request{Route: &route{To: to, Via: via}})
	return err
}

// Dial opens a TCP connection on the network.
func (n *Network) Dial(ctx context.Context, address netip.AddrPort) (net.Conn, error) {
	return (&net.Dialer{Control: n.holder.moveInside}).DialContext(ctx, "tcp4", address.String())
}

func (n *Network) listenConfig() *net.ListenConfig {
	return &net.ListenConfig{Control: n.holder.moveInside}
}
