package threads

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"gatebench/gateways/flow"
	"gatebench/gateways/model"
	"gatebench/internal/http1"
	"gatebench/internal/loop"
	"gatebench/internal/message"
)

// pool is the idle connections to one backend, most recently used last.
type pool struct {
	address string
	timeout time.Duration
	mutex   sync.Mutex
	idle    []pooled
}

type pooled struct {
	socket
	since time.Duration // 0 for a new connection
}

func (p *pool) take(deadline time.Duration) (pooled, error) {
	for {
		conn, found := p.pop()
		if !found {
			return p.dial(deadline)
		}
		if loop.Clock()-conn.since < model.CheckAfter {
			return conn, nil
		}
		if hasInput, hungUp := loop.Peek(conn.fd); !hasInput && !hungUp {
			return conn, nil
		}
		_ = unix.Close(conn.fd)
	}
}

func (p *pool) pop() (conn pooled, found bool) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for now := loop.Clock(); len(p.idle) > 0 && now-p.idle[0].since > model.PoolIdleTimeout; p.idle = p.idle[1:] {
		_ = unix.Close(p.idle[0].fd)
	}
	last := len(p.idle) - 1
	if last >= 0 {
		conn, p.idle = p.idle[last], p.idle[:last]
	}
	return conn, last >= 0
}

func (p *pool) put(conn pooled) {
	conn.since = loop.Clock()
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.idle = append(p.idle, conn)
}

func (p *pool) close() {
	for conn, found := p.pop(); found; conn, found = p.pop() {
		_ = unix.Close(conn.fd)
	}
}

// dial returns a socket in blocking mode, whose reads the kernel times out.
func (p *pool) dial(deadline time.Duration) (pooled, error) {
	ctx, cancel := context.WithTimeout(context.Background(), deadline-loop.Clock())
	defer cancel()
	conn, err := model.Dial(ctx, p.address)
	if err != nil {
		return pooled{}, model.AsTimeout(err)
	}
	fd, err := loop.Detach(conn)
	if err != nil {
		return pooled{}, err
	}
	timeout := unix.NsecToTimeval(int64(p.timeout))
	if err := errors.Join(unix.SetNonblock(fd, false), unix.SetsockoptTimeval(fd, unix.SOL_SOCKET, unix.SO_RCVTIMEO, &timeout)); err != nil {
		_ = unix.Close(fd)
		return pooled{}, err
	}
	return pooled{socket: socket{fd}}, nil
}

// Call implements model.Caller.
func (w *worker) Call(backend *flow.Backend, request *message.Request) (*message.Response, error) {
	p, deadline := w.pools.For(backend), loop.Clock()+backend.Timeout
	var rest []byte
	w.out, rest = http1.AppendRequest(w.out[:0], request, backend.Authority)
	for {
		conn, err := p.take(deadline)
		if err != nil {
			return nil, err
		}
		reusable, err := w.roundTrip(conn.socket, request, rest, deadline, backend.Timeout)
		if reusable {
			p.put(conn)
		} else {
			_ = unix.Close(conn.fd)
		}
		diedUnanswered := err != nil && !errors.Is(err, message.ErrTimeout) && conn.since != 0 && len(w.replied) == 0
		if !diedUnanswered || !request.Replayable() {
			return &w.result, err
		}
	}
}

func (w *worker) roundTrip(conn socket, request *message.Request, rest []byte, deadline, timeout time.Duration) (reusable bool, err error) {
	w.replied = w.replied[:0]
	// A backend that refuses a request may answer and close before it is all sent, so read on after a failed write.
	writeErr := conn.writeBy(deadline, w.out, rest)
	var reader http1.ResponseReader
	reader.Expect(request)
	for {
		w.replied = message.WithRoomFor(w.replied, max(reader.Size(), readSize-1))
		// The socket's own timeout is the whole call's, so it serves only while hardly any of that is spent.
		if deadline-loop.Clock() > timeout-timeout/100 {
			w.replied, err = conn.read(w.replied)
		} else {
			w.replied, err = conn.readBy(w.replied, deadline)
		}
		ended := errors.Is(err, io.EOF)
		if err != nil && !ended && !mustWait(err) {
			return false, err
		}
		used, err := reader.Read(&w.parser, w.replied, ended, w.Limits, &w.result)
		if used == 0 && err == nil && ended {
			err = io.ErrUnexpectedEOF
		}
		if used > 0 || err != nil {
			return err == nil && writeErr == nil && !ended && !reader.Closes() && used == len(w.replied), err
		}
	}
}
