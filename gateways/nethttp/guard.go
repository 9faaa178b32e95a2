package nethttp

import (
	"net"

	"gatebench/internal/http1"
)

// guardedListener makes net/http refuse the ambiguous framing that the other models refuse.
type guardedListener struct {
	*net.TCPListener
	headerLimit int
}

func (l guardedListener) Accept() (net.Conn, error) {
	conn, err := l.AcceptTCP()
	if err != nil {
		return nil, err
	}
	return &guardedConn{TCPConn: conn, headerLimit: l.headerLimit}, nil
}

type guardedConn struct {
	*net.TCPConn
	guard       http1.Guard
	headerLimit int
	fault       error
}

// Read ends the stream inside a bad request, to which net/http answers 400.
func (c *guardedConn) Read(buffer []byte) (int, error) {
	if c.fault != nil {
		return 0, c.fault
	}
	n, err := c.TCPConn.Read(buffer)
	good, fault := c.guard.Inspect(buffer[:n], c.headerLimit)
	if fault == nil {
		return n, err
	}
	// net/http says nothing until it has the first four bytes of a request.
	c.fault = fault
	return good + copy(buffer[good:], "\x00\x00\x00\x00"), nil
}
