package sandbox

import (
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
)

// Sandboxes use ports below the range that kernels hand out on their own.
const (
	firstPort = 20000
	lastPort  = 32767
)

// ReserveAddress returns a free TCP address on loopback. No other sandbox takes
// it while this one runs, even when nothing listens there.
func (c *Cluster) ReserveAddress() (netip.AddrPort, error) {
	var err error
	for range 100 {
		address := netip.AddrPortFrom(loopback, uint16(firstPort+rand.N(lastPort-firstPort)))
		var reservation *net.UDPConn
		if reservation, err = reserve(address); err == nil {
			c.mu.Lock()
			c.held = append(c.held, reservation)
			c.mu.Unlock()
			return address, nil
		}
	}
	return netip.AddrPort{}, fmt.Errorf("finding a free port: %w", err)
}

var loopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// reserve holds the UDP port of the same number: a lock across processes that
// needs no file and ends with its holder.
func reserve(address netip.AddrPort) (*net.UDPConn, error) {
	reservation, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(address))
	if err != nil {
		return nil, err
	}
	probe, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(address))
	if err != nil {
		_ = reservation.Close()
		return nil, err
	}
	return reservation, probe.Close()
}
