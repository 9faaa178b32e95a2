package threads

import (
	"net/netip"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"gatebench/internal/http1"
	"gatebench/internal/loop"
)

// Who has a client connection. Only the poller takes one out of parked, and only a worker puts it back.
const (
	parked    int32 = iota
	working         // in the queue or with a worker
	signalled       // as working, and more input has come since the worker last looked
)

type client struct {
	socket
	container *container
	peer      netip.Addr
	state     atomic.Int32
	hungUp    atomic.Bool
	deadline  atomic.Int64 // the loop.Clock time at which a parked client is dropped
	timer     loop.Timer

	// These belong to whoever has the connection.
	reader  http1.RequestReader
	partial []byte // the start of a request's head
	closing bool   // the last reply is out, and input is thrown away
}

// Ready implements loop.Watcher.
func (c *client) Ready(events loop.Events) {
	if events&loop.HungUp != 0 {
		c.hungUp.Store(true)
	}
	if events&loop.Readable != 0 && c.state.Swap(signalled) == parked {
		c.container.enqueue(c.fd)
	}
}

func (c *client) betweenRequests() bool { return len(c.partial) == 0 && !c.closing }

// checkDeadline looks again soon enough to see any deadline that a worker sets meanwhile.
func (c *client) checkDeadline() {
	now := c.container.poller.Now()
	next := now + min(c.container.IdleTimeout, c.container.ClientTimeout)
	if c.state.Load() == parked {
		deadline := time.Duration(c.deadline.Load())
		if deadline <= now {
			c.close()
			return
		}
		next = min(next, deadline)
	}
	c.timer.Set(next)
}

// close runs on the poller.
func (c *client) close() {
	c.timer.Release()
	c.container.poller.Forget(c.fd)
	c.container.clients.Delete(c.fd)
	c.container.open--
	_ = unix.Close(c.fd)
}

func (c *client) Peer() netip.Addr { return c.peer }
func (c *client) Gone() bool       { return c.hungUp.Load() }
