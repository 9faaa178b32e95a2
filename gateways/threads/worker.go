package threads

import (
	"errors"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"gatebench/gateways/model"
	"gatebench/internal/http1"
	"gatebench/internal/loop"
	"gatebench/internal/message"
)

// worker is one OS thread and its buffers.
type worker struct {
	*container
	exchange         *model.Blocking
	parser           http1.Parser
	in, out, replied []byte
	result           message.Response
}

func newWorker(c *container) *worker { return &worker{container: c, exchange: model.NewBlocking()} }

func (w *worker) run() {
	var profiles int64
	for c := w.dequeue(); c != nil; c = w.dequeue() {
		if begun := model.ProfilesBegun.Load(); begun != profiles {
			profiles = begun
			runtime.Gosched()
		}
		for {
			c.state.Swap(working) // a swap, so as to see all that the last worker wrote
			if !w.attend(c) {
				w.poller.Post(c.close)
				break
			}
			if c.state.CompareAndSwap(working, parked) {
				break
			}
		}
		w.in, w.replied, w.result = message.Release(w.in), message.Release(w.replied), message.Response{}
	}
}

// attend serves all that the client has sent, and reports whether to keep its connection.
func (w *worker) attend(c *client) bool {
	w.in = append(w.in[:0], c.partial...)
	for more := true; more; {
		if len(w.in) == 0 && !c.closing {
			c.deadline.Store(int64(loop.Clock() + w.ClientTimeout))
		}
		var err error
		if w.in, err = c.read(slices.Grow(w.in, readSize)); err != nil && !mustWait(err) {
			return false
		}
		// A short read has emptied the socket, unless the end of the stream is waiting behind it.
		more = err == unix.EINTR || err == nil && (len(w.in) == cap(w.in) || c.hungUp.Load())
		if !w.serveBuffered(c) {
			return false
		}
	}
	if c.partial = nil; len(w.in) > 0 {
		c.partial = slices.Clone(w.in)
	} else if !c.closing {
		c.deadline.Store(int64(loop.Clock() + w.IdleTimeout))
	}
	return true
}

// serveBuffered answers the requests in w.in, and leaves there only an incomplete head.
func (w *worker) serveBuffered(c *client) bool {
	x := w.exchange
	for len(w.in) > 0 && !c.closing {
		used, terms, err := w.readRequest(c, &x.Request)
		reply := &x.Reply
		switch {
		case err != nil:
			reply, terms = message.Refusal(err), http1.Terms{Close: true}
		case used == 0:
			return true
		default:
			x.Client = c
			x.Run(w.Flow, w)
		}
		terms.Close = terms.Close || w.draining.Load()
		var rest []byte
		w.out, rest = http1.AppendResponse(w.out[:0], reply, terms)
		err = c.writeBy(loop.Clock()+w.ClientTimeout, w.out, rest)
		x.Reset()
		if w.in = w.in[:copy(w.in, w.in[used:])]; err != nil {
			return false
		}
		c.deadline.Store(int64(loop.Clock() + w.ClientTimeout))
		if terms.Close {
			w.linger(c)
		}
	}
	if c.closing {
		w.in = w.in[:0]
		return loop.Clock() < time.Duration(c.deadline.Load())
	}
	return true
}

// readRequest holds the thread for the rest of a body, but returns 0 for an incomplete head, as Tomcat does.
func (w *worker) readRequest(c *client, request *message.Request) (int, http1.Terms, error) {
	for {
		used, terms, err := c.reader.Read(&w.parser, w.in, w.Limits, request)
		if used > 0 || err != nil || !c.reader.HasHead() {
			return used, terms, err
		}
		deadline := time.Duration(c.deadline.Load())
		if c.reader.OwesContinue() {
			err = c.writeBy(deadline, []byte(http1.Continue), nil)
		}
		var readErr error
		w.in, readErr = c.readBy(message.WithRoomFor(w.in, c.reader.Size()), deadline)
		if err = errors.Join(err, readErr); err != nil {
			return 0, terms, err
		}
		c.state.Store(signalled) // this read may have left input that no new event will announce
	}
}

func (w *worker) linger(c *client) {
	c.closing = true
	_ = unix.Shutdown(c.fd, unix.SHUT_WR)
	until := loop.Clock() + http1.Linger
	c.deadline.Store(int64(until))
	w.poller.Post(func() {
		if current, _ := w.clients.Load(c.fd); current == c {
			c.timer.Set(until)
		}
	})
}
