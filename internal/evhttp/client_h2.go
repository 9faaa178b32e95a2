package evhttp

import (
	"errors"
	"slices"
	"time"

	"gatebench/internal/h2"
	"gatebench/internal/loop"
	"gatebench/internal/message"
)

// maxRefusals ends a call that a server keeps turning away.
const maxRefusals = 8

// H2Client multiplexes calls over cleartext HTTP/2. It opens another connection only when the server's
// stream limit fills those it has.
type H2Client struct {
	destination Destination
	loop        *loop.Loop
	dialer      *loop.Dialer
	conns       []*h2ClientConn
	spare       loop.Spares[h2Call]
}

// NewH2Client makes a client that connects on demand.
func NewH2Client(l *loop.Loop, destination Destination) *H2Client {
	return &H2Client{destination: destination, loop: l, dialer: l.NewDialer(destination.Host, destination.Port)}
}

type h2Call struct {
	client   *H2Client
	timer    loop.Timer
	request  *message.Request
	caller   Caller
	conn     *h2ClientConn
	id       uint32
	sentAt   time.Duration
	refusals int
}

// Do implements Client.
func (p *H2Client) Do(request *message.Request, deadline time.Duration, caller Caller) {
	call, isNew := p.spare.Take()
	if isNew {
		call.client = p
		call.timer.Init(p.loop, call.onTimeout)
	}
	call.request, call.caller, call.refusals = request, caller, 0
	call.timer.Set(deadline)
	call.send()
}

func (call *h2Call) send() {
	p := call.client
	call.conn, call.sentAt = p.withRoom(), p.loop.Now()
	call.id = call.conn.h2.Open(call.request, p.destination.Authority, call)
	call.conn.flushSoon()
}

func (p *H2Client) withRoom() *h2ClientConn {
	for _, c := range p.conns {
		if c.h2.HasRoom() && !c.conn.HungUp() {
			return c
		}
	}
	c := &h2ClientConn{client: p}
	c.init(p.loop, h2.New(h2.Peer[*h2Call]{OnResponse: (*h2Call).finish}, p.destination.Limits), c.OnFlushed)
	c.conn = p.dialer.Dial(c)
	c.timer.Init(p.loop, func() { c.OnEnd(nil, nil) })
	p.conns = append(p.conns, c)
	return c
}

func (call *h2Call) onTimeout() {
	c := call.conn
	c.h2.Cancel(call.id)
	if c.heard < call.sentAt {
		c.h2.GoAway(0) // silent for a whole timeout: it may be dead, so later calls use another
	}
	c.flushSoon()
	call.finish(nil, message.ErrTimeout)
}

func (call *h2Call) finish(response *message.Response, err error) {
	if errors.Is(err, h2.ErrRefused) && call.refusals < maxRefusals {
		call.refusals++
		call.send()
		return
	}
	caller := call.caller
	call.timer.Stop()
	call.request, call.caller, call.conn = nil, nil, nil
	call.client.spare.Put(call)
	caller.OnResponse(response, err)
}

type h2ClientConn struct {
	h2Link[*h2Call]
	client *H2Client
	timer  loop.Timer
	heard  time.Duration
	closed bool
}

func (c *h2ClientConn) OnData(data []byte) int {
	c.heard = c.loop.Now()
	used, err := c.feed(data)
	if err != nil {
		c.OnEnd(nil, err)
	}
	return used
}

func (c *h2ClientConn) OnFlushed() {
	switch {
	case c.closed:
	case c.h2.Streams() > 0:
		c.timer.Stop()
	case c.h2.Retired():
		c.OnEnd(nil, nil)
	default:
		c.timer.Set(c.loop.Now() + c.client.destination.IdleTimeout)
	}
}

var errConnectionLost = errors.New("HTTP/2 connection lost")

func (c *h2ClientConn) OnEnd(_ []byte, err error) {
	c.closed = true
	c.conn.Close()
	c.timer.Release()
	c.client.conns = slices.DeleteFunc(c.client.conns, func(other *h2ClientConn) bool { return other == c })
	c.h2.Abandon(errors.Join(errConnectionLost, err))
}
