package fasthttp

import (
	"errors"
	"io"
	"net"
	"net/netip"
	"syscall"
	"time"

	"gatebench/internal/http1"
	"gatebench/internal/loop"
)

type clientListener struct{ *net.TCPListener }

func (l clientListener) Accept() (net.Conn, error) {
	conn, err := acceptPatiently(l.TCPListener)
	if err != nil {
		return nil, err
	}
	return &clientConn{TCPConn: conn}, nil
}

// acceptPatiently waits out a shortage of descriptors, on which fasthttp would stop serving.
func acceptPatiently(listener *net.TCPListener) (*net.TCPConn, error) {
	for {
		conn, err := listener.AcceptTCP()
		if !errors.Is(err, syscall.EMFILE) && !errors.Is(err, syscall.ENFILE) {
			return conn, err
		}
		time.Sleep(loop.AcceptRetry)
	}
}

type clientConn struct {
	*net.TCPConn
	refused bool
}

func (c *clientConn) Peer() netip.Addr {
	return c.RemoteAddr().(*net.TCPAddr).AddrPort().Addr().Unmap()
}

func (c *clientConn) Gone() bool { return loop.PeerClosed(c.TCPConn) }

func (c *clientConn) Close() error {
	if c.refused && c.CloseWrite() == nil && c.SetReadDeadline(time.Now().Add(http1.Linger)) == nil {
		_, _ = io.Copy(io.Discard, c.TCPConn)
	}
	return c.TCPConn.Close()
}

func peek(conn *net.TCPConn) (hasInput, hungUp bool) {
	raw, err := conn.SyscallConn()
	if err != nil || raw.Control(func(fd uintptr) { hasInput, hungUp = loop.Peek(int(fd)) }) != nil {
		return false, true
	}
	return hasInput, hungUp
}
