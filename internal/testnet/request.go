package testnet

import "net/netip"

// request is what the holder can be asked for. One field is set.
type request struct {
	// Bridge sets up the network.
	Bridge bool
	// Address gives the bridge a further address.
	Address netip.Addr
	// Port asks for a packet socket on a new port with this number.
	Port int
	// Socket asks for an IPv4 socket of this type.
	Socket int
	// Run starts a program.
	Run *Program
}
