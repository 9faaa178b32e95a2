package config

import (
	"fmt"
	"net/netip"
	"slices"
)

// Network is an address, or a range in CIDR form.
type Network struct{ netip.Prefix }

// UnmarshalText implements encoding.TextUnmarshaler.
func (n *Network) UnmarshalText(text []byte) (err error) {
	if address, err := netip.ParseAddr(string(text)); err == nil {
		n.Prefix = netip.PrefixFrom(address.Unmap(), address.Unmap().BitLen())
		return nil
	}
	if n.Prefix, err = netip.ParsePrefix(string(text)); err != nil {
		return fmt.Errorf("%q is not an address or a range such as 10.0.0.0/8", text)
	}
	return nil
}

// Networks is a list of them.
type Networks []Network

// Contain reports whether an address is in any of them.
func (n Networks) Contain(address netip.Addr) bool {
	return slices.ContainsFunc(n, func(network Network) bool { return network.Contains(address) })
}
