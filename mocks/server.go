package mocks

import (
	"cmp"
	"context"
	"hash/fnv"
	"math"
	"math/rand/v2"
	"net"
	"sync/atomic"
	"time"

	"gatebench/internal/config"
	"gatebench/internal/evhttp"
	"gatebench/internal/histogram"
	"gatebench/internal/loop"
	"gatebench/internal/message"
)

// Server runs several backends on the same loops, so that they share wake-ups.
type Server struct {
	mocks  []*mock
	window atomic.Pointer[window]
	seed   uint64
}

// window is the loop.Clock span in which calls are counted.
type window struct {
	from, until time.Duration
	changes     []Change
}

// Change gives every backend new delays and faults, from a time after the window's start.
type Change struct {
	At       time.Duration
	Backends []Backend
}

type mock struct {
	Backend
	listener *net.TCPListener
	accepted atomic.Int64
	handlers []*handler
}

// Stats is what one backend saw.
type Stats struct {
	Name string `json:"name"`
	// Connections counts from the start; the rest cover calls that arrived in the window.
	Connections int64 `json:"connections"`
	Calls       int64 `json:"calls"`
	Faults      int64 `json:"faults"`
	// Delivered is how long calls were really held, and Late how much longer that was than asked.
	Delivered histogram.Histogram `json:"delivered"`
	Late      histogram.Histogram `json:"late"`
}

// Listen opens the ports of resolved backends. The same seed gives the same delays and faults.
func Listen(backends []Backend, seed uint64) (*Server, error) {
	s := &Server{seed: seed}
	s.window.Store(&window{until: math.MaxInt64})
	for _, backend := range backends {
		listener, err := config.Listen(backend.Listen)
		if err != nil {
			for _, opened := range s.mocks {
				_ = opened.listener.Close()
			}
			return nil, err
		}
		s.mocks = append(s.mocks, &mock{Backend: backend, listener: listener})
	}
	return s, nil
}

// URLs are the backends' addresses, in order.
func (s *Server) URLs() (urls []string) {
	for _, m := range s.mocks {
		urls = append(urls, "http://"+m.listener.Addr().String())
	}
	return urls
}

// Measure limits Stats to the calls that arrive in a span of time, and schedules changes, which are in order.
// It may be called while serving.
func (s *Server) Measure(from, until time.Time, changes []Change) {
	now := loop.Clock()
	s.window.Store(&window{now + time.Until(from), now + time.Until(until), changes})
}

// Serve answers calls, over HTTP/1.1 or cleartext HTTP/2, until ctx ends and grace has passed or no call is held.
func (s *Server) Serve(ctx context.Context, loops int, grace time.Duration) error {
	const defaultIdleTimeout, clientTimeout = 10 * time.Minute, time.Minute
	// A gateway may be set to pass more than it would by default, and the mock must not be what refuses it.
	limits := message.Limits{Header: 1 << 20, Body: 1 << 30}
	var sites []evhttp.Site
	for i, m := range s.mocks {
		sites = append(sites, evhttp.Site{
			Listener: m.listener,
			Options: evhttp.ServerOptions{
				Limits: limits, IdleTimeout: cmp.Or(m.IdleTimeout.D(), defaultIdleTimeout), ClientTimeout: clientTimeout,
				H2C: true, StampArrivals: true, OnAccept: func() { m.accepted.Add(1) },
			},
			NewHandler: func(l *loop.Loop) evhttp.Handler {
				h := newHandler(s, i, l)
				m.handlers = append(m.handlers, h)
				return h.handle
			},
		})
	}
	return evhttp.Serve(ctx, loops, grace, sites...)
}

// random gives each backend, on each loop, a sequence of its own.
func (s *Server) random(m *mock) *rand.Rand {
	name := fnv.New64a()
	name.Write([]byte(m.Name))
	return rand.New(rand.NewPCG(s.seed, name.Sum64()+uint64(len(m.handlers))))
}

// Stats may be called once Serve has returned.
func (s *Server) Stats() []Stats {
	all := make([]Stats, len(s.mocks))
	for i, m := range s.mocks {
		sum := &all[i]
		sum.Name, sum.Connections = m.Name, m.accepted.Load()
		for _, h := range m.handlers {
			sum.Calls += h.stats.Calls
			sum.Faults += h.stats.Faults
			sum.Delivered.Merge(h.stats.Delivered)
			sum.Late.Merge(h.stats.Late)
		}
	}
	return all
}
