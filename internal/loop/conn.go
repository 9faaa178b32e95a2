package loop

import (
	"io"
	"net/netip"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"gatebench/internal/message"
)

// Handler is the protocol on a Conn. No Conn method calls it back before returning.
type Handler interface {
	// OnData gets all unconsumed input and returns how much it used. Once it returns, the data may be
	// overwritten, unless there is more than message.Large of it. A handler that uses all of that owns the buffer.
	OnData(data []byte) int
	// OnFlushed says that output which had to wait is now sent.
	OnFlushed()
	// OnEnd says that the peer has finished sending (io.EOF) or that the connection broke.
	// rest is the unconsumed input. The handler still has to close the Conn.
	OnEnd(rest []byte, err error)
}

// Conn is a non-blocking TCP connection. It holds buffers only while a message is split or output waits.
type Conn struct {
	Handler Handler

	loop    *Loop
	fd      int // -1 while there is no socket
	in, out []byte
	awaited int // the size that in is expected to reach
	arrived time.Duration
	untried []netip.AddrPort // where to connect next if this attempt fails
	broken  error

	connected, readable, hungUp, paused, stamped, ended, closed bool
}

// Adopt puts an accepted socket on the loop. It closes the socket if it fails.
func (l *Loop) Adopt(fd int, handler Handler) (*Conn, error) {
	c := &Conn{Handler: handler, loop: l, connected: true}
	return c, c.attach(fd)
}

func (c *Conn) attach(fd int) error {
	if err := c.loop.Watch(fd, c); err != nil {
		c.fd = -1
		_ = unix.Close(fd)
		return err
	}
	if c.fd = fd; c.stamped {
		stampArrivals(fd)
	}
	return nil
}

// StampArrivals makes Arrived report when data reached the kernel, not when the loop got round to it.
func (c *Conn) StampArrivals() {
	if c.stamped = true; c.fd >= 0 {
		stampArrivals(c.fd)
	}
}

// Arrived is the Clock time of the latest input on a Conn that stamps arrivals.
func (c *Conn) Arrived() time.Duration { return c.arrived }

// HungUp reports whether the peer has closed its side, even if reading is paused.
func (c *Conn) HungUp() bool { return c.hungUp || c.closed }

// Backlog is the size of the output that the kernel has not taken yet.
func (c *Conn) Backlog() int { return len(c.out) }

// Ready implements Watcher.
func (c *Conn) Ready(events Events) {
	c.hungUp = c.hungUp || events&HungUp != 0
	c.readable = c.readable || events&Readable != 0
	if events&Writable != 0 && len(c.out) > 0 {
		c.flush()
	}
	c.read()
}

// Write sends data, keeping a copy of what has to wait. A failure shows later, in OnEnd.
func (c *Conn) Write(data []byte) {
	if c.closed || c.broken != nil || len(data) == 0 {
		return
	}
	if len(c.out) == 0 && c.fd >= 0 {
		data = data[c.transmit(data):]
	}
	c.out = append(c.out, data...)
}

// WriteShared is Write for data that will never change, which it does not copy.
func (c *Conn) WriteShared(data []byte) {
	if len(c.out) > 0 || c.fd < 0 || c.broken != nil || len(data) == 0 {
		c.Write(data)
	} else if sent := c.transmit(data); sent < len(data) {
		c.out = slices.Clip(data[sent:])
	}
}

// Await says, from OnData, how much unconsumed input the handler needs, so that it is read into one buffer.
func (c *Conn) Await(size int) { c.awaited = size }

func (c *Conn) transmit(data []byte) int {
	n, err := send(c.fd, data)
	if err == nil {
		c.connected = true
	} else if err != unix.EAGAIN {
		c.fail(err)
	}
	return n
}

func (c *Conn) flush() {
	for len(c.out) > 0 {
		n := c.transmit(c.out)
		if n == 0 {
			return
		}
		c.out = c.out[n:]
	}
	c.out = nil
	c.Handler.OnFlushed()
}

// fail reports err once the current callback is over.
func (c *Conn) fail(err error) {
	if c.broken != nil {
		return
	}
	c.broken = err
	c.loop.Defer(func() {
		// A peer that refuses a request may have answered before it stopped reading.
		if c.connected {
			c.readable = true
			c.read()
		}
		if !c.connected && len(c.untried) > 0 && !c.closed {
			c.connectNext()
		} else if !c.closed {
			c.ended = true
			c.Handler.OnEnd(c.in, err)
		}
	})
}

// Pause stops input, leaving it in the kernel so that the peer feels it. It costs no system call.
func (c *Conn) Pause() { c.paused = true }

// Resume restarts input at the end of this turn.
func (c *Conn) Resume() {
	if c.paused = false; len(c.in) > 0 || c.readable {
		c.loop.Defer(c.catchUp)
	}
}

func (c *Conn) catchUp() {
	c.in = c.deliver(c.in)
	c.read()
}

// readsPerTurn keeps one fast sender from starving the rest of the loop.
const readsPerTurn = 16

func (c *Conn) read() {
	for reads := 0; c.readable && !c.paused && !c.ended && c.fd >= 0; reads++ {
		if reads == readsPerTurn {
			c.loop.Post(c.read)
			return
		}
		buffer := c.loop.readBuffer
		if len(c.in) > 0 {
			buffer = c.room()
		}
		n, err := c.receive(buffer)
		// A short read has emptied the socket, unless the end of the stream is waiting behind it.
		c.readable = n == len(buffer) || n > 0 && c.hungUp
		switch {
		case n > 0 && len(c.in) == 0:
			c.connected = true
			c.in = slices.Clone(c.deliver(buffer[:n]))
		case n > 0:
			c.in = c.deliver(c.in[:len(c.in)+n])
		case err == nil && c.broken == nil:
			c.ended = true
			c.Handler.OnEnd(c.in, io.EOF)
		case err != nil && err != unix.EAGAIN:
			c.fail(err)
		}
	}
}

// room is where the rest of a split message goes. A buffer for one of unknown size doubles as it fills.
func (c *Conn) room() []byte {
	const least = 1024
	if c.awaited > len(c.in) {
		c.in = message.WithRoomFor(c.in, c.awaited)
	} else if len(c.in) == cap(c.in) {
		c.in = slices.Grow(c.in, max(len(c.in), least))
	}
	return c.in[len(c.in):cap(c.in)]
}

func (c *Conn) receive(buffer []byte) (int, error) {
	if !c.stamped {
		return receive(c.fd, buffer)
	}
	n, arrived, err := receiveStamped(c.fd, buffer)
	if n > 0 {
		c.arrived = arrived
	}
	return n, err
}

// deliver returns what the handler has left, or nil.
func (c *Conn) deliver(data []byte) []byte {
	for len(data) > 0 && !c.paused && !c.closed {
		used := c.Handler.OnData(data)
		if used == 0 {
			break
		}
		data, c.awaited = data[used:], 0
	}
	if len(data) == 0 {
		return nil
	}
	return data
}

// CloseWrite tells the peer that nothing more will be sent.
func (c *Conn) CloseWrite() { _ = unix.Shutdown(c.fd, unix.SHUT_WR) }

// Reset closes the connection with a TCP reset.
func (c *Conn) Reset() {
	_ = unix.SetsockoptLinger(c.fd, unix.SOL_SOCKET, unix.SO_LINGER, &unix.Linger{Onoff: 1})
	c.Close()
}

// Close drops the connection and any waiting output. The handler is not called again.
func (c *Conn) Close() {
	c.closed, c.out = true, nil
	c.detach()
}

func (c *Conn) detach() {
	if c.fd >= 0 {
		c.loop.Forget(c.fd)
		_ = unix.Close(c.fd)
		c.fd = -1
	}
}
