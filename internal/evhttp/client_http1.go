package evhttp

import (
	"errors"
	"io"
	"time"

	"gatebench/internal/http1"
	"gatebench/internal/loop"
	"gatebench/internal/message"
)

// HTTP1Client keeps a connection for each call in flight, and reuses the one that was freed last.
type HTTP1Client struct {
	// RequestsPerConn, if set, closes a connection after that many requests.
	RequestsPerConn int
	// StampArrivals makes Arrived work.
	StampArrivals bool

	destination Destination
	loop        *loop.Loop
	dialer      *loop.Dialer
	parser      http1.Parser
	response    message.Response
	idle        []*clientConn // may hold closed ones, which are skipped
	open        int
	rotation    int
	arrived     time.Duration
}

// NewHTTP1Client makes a client that connects on demand.
func NewHTTP1Client(l *loop.Loop, destination Destination) *HTTP1Client {
	return &HTTP1Client{destination: destination, loop: l, dialer: l.NewDialer(destination.Host, destination.Port)}
}

// Rotate opens n connections now, keeps that many open, and makes calls take turns over them.
func (p *HTTP1Client) Rotate(n int) {
	p.rotation = n
	for p.open < n {
		p.dial().rest()
	}
}

// Arrived is the loop.Clock time at which the kernel had all of the reply that is being handed over.
func (p *HTTP1Client) Arrived() time.Duration { return p.arrived }

// Do implements Client.
func (p *HTTP1Client) Do(request *message.Request, deadline time.Duration, caller Caller) {
	c := p.take()
	c.request, c.deadline, c.caller, c.answered = request, deadline, caller, false
	c.uses++
	c.reader.Expect(request)
	c.timer.Set(deadline)
	sent := *request
	if c.uses == p.RequestsPerConn {
		sent.Header = message.Add(sent.Header[:len(sent.Header):len(sent.Header)], "Connection", "close")
	}
	var rest []byte
	p.loop.Scratch, rest = http1.AppendRequest(p.loop.Scratch[:0], &sent, p.destination.Authority)
	c.conn.Write(p.loop.Scratch)
	c.conn.WriteShared(rest)
}

func (p *HTTP1Client) take() *clientConn {
	for len(p.idle) > 0 && p.open >= p.rotation {
		var c *clientConn
		if last := len(p.idle) - 1; p.rotation == 0 {
			c, p.idle = p.idle[last], p.idle[:last]
		} else {
			c, p.idle = p.idle[0], p.idle[1:]
		}
		if !c.conn.HungUp() {
			c.pooled = true
			return c
		}
		c.close()
	}
	return p.dial()
}

func (p *HTTP1Client) dial() *clientConn {
	c := &clientConn{pool: p}
	if c.conn = p.dialer.Dial(c); p.StampArrivals {
		c.conn.StampArrivals()
	}
	c.timer.Init(p.loop, func() { c.fail(message.ErrTimeout) })
	p.open++
	return c
}

type clientConn struct {
	pool     *HTTP1Client
	conn     *loop.Conn
	timer    loop.Timer
	reader   http1.ResponseReader
	request  *message.Request
	caller   Caller // nil while idle
	deadline time.Duration
	uses     int

	pooled, answered, closed bool
}

func (c *clientConn) rest() {
	c.timer.Set(c.pool.loop.Now() + c.pool.destination.IdleTimeout)
	c.pool.idle = append(c.pool.idle, c)
}

func (c *clientConn) OnData(data []byte) int {
	if c.caller == nil {
		c.close() // nobody asked
		return len(data)
	}
	c.answered = true
	return c.read(data, false)
}

func (c *clientConn) read(data []byte, ended bool) int {
	p := c.pool
	used, err := c.reader.Read(&p.parser, data, ended, p.destination.Limits, &p.response)
	if err != nil {
		c.fail(err)
	}
	if used == 0 {
		c.conn.Await(c.reader.Size())
		return 0
	}
	caller := c.caller
	c.caller, c.request = nil, nil
	if ended || c.reader.Closes() || used < len(data) || c.conn.Backlog() > 0 || c.uses == p.RequestsPerConn {
		c.close()
	} else {
		c.rest()
	}
	p.arrived = c.conn.Arrived()
	caller.OnResponse(&p.response, nil)
	return used
}

func (c *clientConn) OnFlushed() {}

func (c *clientConn) OnEnd(rest []byte, err error) {
	switch {
	case c.caller != nil && c.pooled && !c.answered && c.request.Replayable():
		c.close()
		c.pool.Do(c.request, c.deadline, c.caller)
	case c.caller == nil || !errors.Is(err, io.EOF):
		c.fail(err)
	case c.read(rest, true) == 0:
		c.fail(io.ErrUnexpectedEOF)
	}
}

func (c *clientConn) fail(err error) {
	caller := c.caller
	c.caller, c.request = nil, nil
	if c.close(); caller != nil {
		caller.OnResponse(nil, err)
	}
}

func (c *clientConn) close() {
	if !c.closed {
		c.closed = true
		c.pool.open--
		c.conn.Close()
		c.timer.Release()
	}
}
