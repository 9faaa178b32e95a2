package fasthttp

import (
	"context"
	"errors"
	"math"
	"net"
	"net/http"
	"time"

	"github.com/valyala/fasthttp"

	"gatebench/gateways/flow"
	"gatebench/gateways/model"
	"gatebench/internal/loop"
	"gatebench/internal/message"
)

func newClient(backend *flow.Backend, settings model.Settings) *fasthttp.HostClient {
	return &fasthttp.HostClient{
		Addr: backend.Address(),
		DialTimeout: func(address string, timeout time.Duration) (net.Conn, error) {
			ctx, cancel := context.WithTimeout(context.Background(), timeout)
			defer cancel()
			conn, err := model.Dial(ctx, address)
			if err != nil {
				return nil, err
			}
			return &backendConn{TCPConn: conn}, nil
		},
		MaxConns:                      math.MaxInt32, // by default it fails the 513th call at once
		ConnPoolStrategy:              fasthttp.LIFO,
		MaxIdleConnDuration:           model.PoolIdleTimeout,
		ReadBufferSize:                settings.Limits.Header,
		MaxResponseBodySize:           settings.Limits.Body,
		DisableHeaderNamesNormalizing: true,
	}
}

// Call implements model.Caller. It goes straight to the transport, because HostClient.Do would
// parse and rebuild the target, and repeat calls that timed out.
func (x *Exchange) Call(backend *flow.Backend, request *message.Request) (*message.Response, error) {
	x.prepare(backend, request)
	deadline := loop.Clock() + backend.Timeout
	for left := backend.Timeout; left > 0; left = deadline - loop.Clock() {
		x.incoming.Reset()
		x.incoming.Header.SetNoDefaultContentType(true)
		x.outgoing.SetTimeout(left)
		_, err := fasthttp.DefaultTransport.RoundTrip(x.gateway.clients.For(backend), &x.outgoing, &x.incoming)
		switch {
		case err == nil:
			return x.collect(request)
		case errors.Is(err, errStale):
		case request.Replayable() && diedUnanswered(&x.incoming):
		default:
			return nil, model.AsTimeout(err)
		}
	}
	return nil, message.ErrTimeout
}

func (x *Exchange) prepare(backend *flow.Backend, request *message.Request) {
	x.outgoing.Reset()
	head := &x.outgoing.Header
	head.DisableNormalizing()
	head.DisableSpecialHeader()
	head.SetMethodBytes(request.Method)
	head.SetRequestURIBytes(request.Target)
	head.Add("Host", backend.Authority)
	for name, value := range request.Header.All() {
		head.AddBytesKV(name, value)
	}
	x.outgoing.SetBodyRaw(request.Body)
}

func (x *Exchange) collect(request *message.Request) (*message.Response, error) {
	head := &x.incoming.Header
	if head.StatusCode() < http.StatusOK {
		return nil, message.ErrMalformed // a change of protocol that was never offered
	}
	x.result = message.Response{Status: head.StatusCode(), Header: x.result.Header[:0], Body: x.incoming.Body()}
	for name, value := range head.All() {
		x.result.Header = message.Add(x.result.Header, name, value)
	}
	if request.IsHead() {
		x.result.OmittedLength = max(head.ContentLength(), 0)
	}
	return &x.result, nil
}

var errStale = errors.New("the backend closed a pooled connection")

// backendConn notices a close that came while it was pooled, before a request is lost on it.
// fasthttp has no such check, and would fail the call.
type backendConn struct {
	*net.TCPConn
	lastRead time.Duration
	reused   bool
	// waiting is true from a request's first byte to its reply's.
	waiting, broken bool
}

func (c *backendConn) Write(data []byte) (int, error) {
	if !c.waiting && c.lastRead != 0 {
		if c.reused = true; loop.Clock()-c.lastRead > model.CheckAfter {
			if hasInput, hungUp := peek(c.TCPConn); hasInput || hungUp {
				return 0, errStale
			}
		}
	}
	c.waiting = true
	n, err := c.TCPConn.Write(data)
	c.broken = err != nil
	return n, err
}

func (c *backendConn) Read(buffer []byte) (int, error) {
	n, err := c.TCPConn.Read(buffer)
	if c.broken = err != nil; n > 0 {
		c.waiting, c.lastRead = false, loop.Clock()
	}
	return n, err
}

// LocalAddr is the connection itself, as that is the only handle on it that fasthttp leaves in a response.
func (c *backendConn) LocalAddr() net.Addr { return c }
func (c *backendConn) Network() string     { return "tcp" }
func (c *backendConn) String() string      { return c.TCPConn.LocalAddr().String() }

func diedUnanswered(response *fasthttp.Response) bool {
	conn, ok := response.LocalAddr().(*backendConn)
	return ok && conn.reused && conn.waiting && conn.broken
}
