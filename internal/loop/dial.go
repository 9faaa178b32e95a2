package loop

import (
	"context"
	"net"
	"net/netip"
	"os"
	"time"

	"github.com/panjf2000/gnet/v2/pkg/socket"
	"golang.org/x/sys/unix"
)

const (
	lookupTimeout = 10 * time.Second
	lookupLife    = 30 * time.Second
)

// Dialer connects one loop to one host without ever blocking it.
type Dialer struct {
	loop    *Loop
	host    string
	port    uint16
	known   []netip.AddrPort
	expires time.Duration // 0 for a literal address
	waiting []*Conn       // for the look-up under way
}

// NewDialer makes a Dialer for a host name or address.
func (l *Loop) NewDialer(host string, port uint16) *Dialer {
	d := &Dialer{loop: l, host: host, port: port, expires: -1}
	if address, err := netip.ParseAddr(host); err == nil {
		d.known, d.expires = []netip.AddrPort{netip.AddrPortFrom(address, port)}, 0
	}
	return d
}

// Dial starts a connection, which can be written to at once. A failure shows in OnEnd.
func (d *Dialer) Dial(handler Handler) *Conn {
	c := &Conn{Handler: handler, loop: d.loop, fd: -1}
	if d.expires == 0 || d.loop.now < d.expires {
		c.untried = d.known
		c.connectNext()
	} else if d.waiting = append(d.waiting, c); len(d.waiting) == 1 {
		d.lookUp()
	}
	return c
}

func (d *Dialer) lookUp() {
	var found []netip.Addr
	var err error
	d.loop.Offload(func() {
		ctx, cancel := context.WithTimeout(context.Background(), lookupTimeout)
		defer cancel()
		found, err = net.DefaultResolver.LookupNetIP(ctx, "ip", d.host)
	}, func() {
		if err == nil {
			d.known, d.expires = nil, d.loop.now+lookupLife
			for _, address := range found {
				d.known = append(d.known, netip.AddrPortFrom(address.Unmap(), d.port))
			}
		}
		for _, c := range d.waiting {
			if err != nil {
				c.fail(err)
			} else if c.untried = d.known; !c.closed {
				c.connectNext()
			}
		}
		d.waiting = nil
	})
}

func (c *Conn) connectNext() {
	c.detach()
	address := c.untried[0]
	c.untried, c.broken, c.hungUp, c.readable, c.ended = c.untried[1:], nil, false, false, false
	fd, err := startConnect(address)
	if err == nil {
		err = c.attach(fd)
	}
	if err != nil {
		c.fail(err)
	}
}

func startConnect(address netip.AddrPort) (int, error) {
	family := unix.AF_INET6
	if address.Addr().Is4() {
		family = unix.AF_INET
	}
	fd, err := newSocket(family)
	if err != nil {
		return -1, os.NewSyscallError("socket", err)
	}
	_ = socket.SetNoDelay(fd, 1)
	err = unix.Connect(fd, socket.TCPAddrToSockaddr(net.TCPAddrFromAddrPort(address)))
	if err != nil && err != unix.EINPROGRESS {
		_ = unix.Close(fd)
		return -1, os.NewSyscallError("connect", err)
	}
	return fd, nil
}
