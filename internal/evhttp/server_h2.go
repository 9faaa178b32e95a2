package evhttp

import (
	"net/netip"
	"time"

	"golang.org/x/net/http2"

	"gatebench/internal/h2"
	"gatebench/internal/loop"
	"gatebench/internal/message"
)

// h2Link joins an HTTP/2 connection to its socket, and sends all the frames of a turn in one write.
type h2Link[T any] struct {
	loop     *loop.Loop
	conn     *loop.Conn
	h2       *h2.Conn[T]
	flush    func()
	flushing bool
}

func (k *h2Link[T]) init(l *loop.Loop, engine *h2.Conn[T], flushed func()) {
	k.loop, k.h2 = l, engine
	k.flush = func() {
		k.flushing = false
		k.conn.Write(k.h2.Output())
		flushed()
	}
}

func (k *h2Link[T]) flushSoon() {
	if !k.flushing {
		k.flushing = true
		k.loop.Defer(k.flush)
	}
}

// feed says goodbye at once if the peer broke the protocol.
func (k *h2Link[T]) feed(data []byte) (int, error) {
	used, err := k.h2.Feed(data)
	if err != nil {
		k.conn.Write(k.h2.Output())
	} else {
		k.flushSoon()
	}
	return used, err
}

// maxUnread is how much output a client may leave unread before its input is paused.
const maxUnread = 1 << 20

// h2ServerConn is a client's HTTP/2 connection.
type h2ServerConn struct {
	h2Link[struct{}]
	server *server
	peer   netip.Addr
	timer  loop.Timer
	spare  loop.Spares[h2Responder]
	closed bool
}

func (c *serverConn) switchToH2() {
	s := c.server
	next := &h2ServerConn{server: s, peer: c.peer}
	next.init(s.loop, h2.New(h2.Peer[struct{}]{OnRequest: next.onRequest}, s.Limits), next.afterFlush)
	next.conn, c.conn.Handler = c.conn, next
	next.timer.Init(s.loop, next.drain)
	next.flushSoon()
	s.conns[next] = struct{}{}
	c.leave()
}

func (c *h2ServerConn) OnData(data []byte) int {
	used, err := c.feed(data)
	if err != nil {
		c.OnEnd(nil, err)
	}
	return used
}

func (c *h2ServerConn) onRequest(id uint32, request *message.Request) {
	responder, _ := c.spare.Take()
	*responder = h2Responder{c, id}
	c.server.handler(request, responder)
}

func (c *h2ServerConn) afterFlush() {
	switch {
	case c.closed:
	case c.conn.Backlog() > maxUnread:
		c.conn.Pause()
	case c.h2.Streams() > 0:
		c.timer.Stop()
	case c.h2.Retired() && c.conn.Backlog() == 0:
		c.OnEnd(nil, nil)
	default:
		c.timer.Set(c.loop.Now() + c.server.IdleTimeout)
	}
}

func (c *h2ServerConn) OnFlushed() {
	c.conn.Resume()
	c.afterFlush()
}

func (c *h2ServerConn) drain() {
	c.h2.GoAway(http2.ErrCodeNo)
	c.flushSoon()
}

func (c *h2ServerConn) OnEnd(_ []byte, err error) {
	c.closed = true
	c.h2.Abandon(err)
	c.conn.Close()
	c.timer.Release()
	c.server.forget(c)
}

type h2Responder struct {
	conn *h2ServerConn
	id   uint32
}

func (r *h2Responder) Respond(response *message.Response) {
	r.conn.h2.Respond(r.id, response)
	r.done()
}

func (r *h2Responder) Break(fault Fault, response *message.Response) {
	switch fault {
	case Reset:
		r.conn.h2.Cancel(r.id)
	case Truncate:
		r.conn.h2.Truncate(r.id, response)
	}
	r.done()
}

func (r *h2Responder) done() {
	r.conn.flushSoon()
	r.conn.spare.Put(r)
}

func (r *h2Responder) Peer() netip.Addr       { return r.conn.peer }
func (r *h2Responder) Gone() bool             { return r.conn.conn.HungUp() }
func (r *h2Responder) Arrived() time.Duration { return r.conn.conn.Arrived() }
