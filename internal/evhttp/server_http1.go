package evhttp

import (
	"net/netip"
	"time"

	"gatebench/internal/h2"
	"gatebench/internal/http1"
	"gatebench/internal/loop"
	"gatebench/internal/message"
)

type phase uint8

const (
	idle     phase = iota
	reading        // part of a request has come
	serving        // the handler has it
	writing        // the reply waits for the client to read
	ignoring       // input is thrown away until the client leaves
	finished
)

// serverConn is a client's HTTP/1.x connection. It serves one request at a time.
type serverConn struct {
	server *server
	conn   *loop.Conn
	peer   netip.Addr
	timer  loop.Timer
	reader http1.RequestReader
	terms  http1.Terms
	phase  phase
	used   bool
	// large is the buffer of the request being served, if it is this connection's to release.
	large []byte
}

func (s *server) adopt(fd int, peer netip.Addr) {
	c := &serverConn{server: s, peer: peer}
	var err error
	if c.conn, err = s.loop.Adopt(fd, c); err != nil {
		return
	}
	if s.StampArrivals {
		c.conn.StampArrivals()
	}
	s.conns[c] = struct{}{}
	c.timer.Init(s.loop, c.onTimeout)
	c.enter(idle, s.IdleTimeout)
}

func (c *serverConn) enter(next phase, timeout time.Duration) {
	c.phase = next
	c.timer.Set(c.server.loop.Now() + timeout)
}

func (c *serverConn) OnData(data []byte) int {
	s := c.server
	if c.phase == ignoring {
		return len(data)
	}
	if n := min(len(data), len(h2.Preface)); s.H2C && !c.used && string(data[:n]) == h2.Preface[:n] {
		if n < len(h2.Preface) {
			return 0
		}
		c.switchToH2()
		return n
	}
	used, terms, err := c.reader.Read(&s.parser, data, s.Limits, &s.request)
	switch {
	case err != nil:
		c.refuse(err)
		return len(data)
	case used == 0:
		if c.reader.OwesContinue() {
			c.conn.Write([]byte(http1.Continue))
		}
		if c.conn.Await(c.reader.Size()); c.phase == idle {
			c.enter(reading, s.ClientTimeout)
		}
		return 0
	}
	c.phase, c.terms, c.used = serving, terms, true
	if used == len(data) && used > message.Large {
		c.large = data
	}
	c.timer.Stop()
	c.conn.Pause()
	s.handler(&s.request, c)
	s.request.Body = nil // or a large one would be kept until the next request
	return used
}

func (c *serverConn) refuse(err error) {
	c.terms = http1.Terms{Close: true}
	c.conn.Pause()
	c.Respond(message.Refusal(err))
}

func (c *serverConn) Respond(response *message.Response) { c.send(response, 0) }

func (c *serverConn) send(response *message.Response, withheld int) {
	if c.phase == finished {
		return
	}
	l := c.server.loop
	c.terms.Close = c.terms.Close || c.server.draining
	var rest []byte
	l.Scratch, rest = http1.AppendResponse(l.Scratch[:0], response, c.terms)
	c.conn.Write(l.Scratch[:len(l.Scratch)-max(withheld-len(rest), 0)])
	c.conn.WriteShared(rest[:max(len(rest)-withheld, 0)])
	if c.phase = writing; c.conn.Backlog() == 0 {
		c.OnFlushed()
	} else {
		c.enter(writing, c.server.ClientTimeout)
	}
}

func (c *serverConn) OnFlushed() {
	if c.phase != writing {
		return
	}
	c.large = message.Release(c.large)
	if c.terms.Close || c.server.draining {
		c.conn.CloseWrite()
		c.enter(ignoring, http1.Linger)
	} else {
		c.enter(idle, c.server.IdleTimeout)
	}
	c.conn.Resume()
}

func (c *serverConn) Break(fault Fault, response *message.Response) {
	switch {
	case c.phase == finished:
	case fault == Hang:
		c.phase = ignoring
		c.conn.Resume()
	case fault == Reset:
		c.conn.Reset()
		c.close()
	case fault == Truncate:
		c.terms.Close = true
		c.send(response, len(response.Body)/2+1)
	}
}

// OnEnd loses no reply to a client that half-closes: input is paused until the reply is out.
func (c *serverConn) OnEnd([]byte, error) { c.close() }

func (c *serverConn) onTimeout() {
	if c.phase == reading {
		c.refuse(message.ErrTimeout)
	} else {
		c.close()
	}
}

func (c *serverConn) drain() {
	if c.phase == idle {
		c.close()
	}
}

func (c *serverConn) close() {
	c.conn.Close()
	c.leave()
}

func (c *serverConn) leave() {
	c.phase = finished
	c.timer.Release()
	c.server.forget(c)
}

func (c *serverConn) Peer() netip.Addr       { return c.peer }
func (c *serverConn) Gone() bool             { return c.conn.HungUp() }
func (c *serverConn) Arrived() time.Duration { return c.conn.Arrived() }
