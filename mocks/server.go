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
	"gatebench/internal/loop"
	"gatebench/internal/message"
	"gatebench/internal/sieve"
)

// Server runs several backends on the same loops, so that they share wake-ups.
type Server struct {
	mocks  []*mock
	window atomic.Pointer[window]
	seed   uint64
}

// Window is a trial as the mocks know it.
type Window struct {
	// Sources' clocks start at Start. Stats cover the calls that arrive from From until Until.
	Start, From, Until time.Time
	// Changes are in order.
	Changes     []Change
	Subscribers []sieve.Subscriber
}

// window has loop.Clock times.
type window struct {
	start, from, until time.Duration
	changes            []Change
	subscribers        []sieve.Subscriber
}

func (w *window) span() time.Duration {
	const shortest, mostSpans = 500 * time.Millisecond, 200
	return max(shortest, ((w.until - w.from) / mostSpans).Round(shortest))
}

// Change gives every backend new delays and faults, from a time after the window's start.
type Change struct {
	At       time.Duration
	Backends []Backend
}

type mock struct {
	Backend
	listener *net.TCPListener
	url      string
	accepted atomic.Int64
	bucket   bucket
	handlers []*handler
}

// Listen opens the ports of resolved backends, on a host address or else on loopback. The same seed gives the same delays and faults.
func Listen(backends []Backend, host string, seed uint64) (*Server, error) {
	s := &Server{seed: seed}
	s.window.Store(&window{start: never, until: never})
	for _, backend := range backends {
		listener, err := config.ListenOn(host, backend.Listen)
		if err != nil {
			for _, opened := range s.mocks {
				_ = opened.listener.Close()
			}
			return nil, err
		}
		s.mocks = append(s.mocks, &mock{Backend: backend, listener: listener, url: "http://" + listener.Addr().String()})
	}
	return s, nil
}

// URLs are the backends' addresses, in order.
func (s *Server) URLs() (urls []string) {
	for _, m := range s.mocks {
		urls = append(urls, m.url)
	}
	return urls
}

const never = math.MaxInt64

// Measure may be called while serving. Until it is, every call is counted, and sources do not change.
func (s *Server) Measure(w Window) {
	onClock := func(at time.Time) time.Duration { return loop.Clock() + time.Until(at) }
	s.window.Store(&window{onClock(w.Start), onClock(w.From), onClock(w.Until), w.Changes, w.Subscribers})
}

// StartSources is for mocks that run by themselves: their sources begin to change now.
func (s *Server) StartSources() { s.window.Store(&window{start: loop.Clock(), until: never}) }

// Serve answers calls, over HTTP/1.1 or cleartext HTTP/2, until ctx ends and grace has passed or no call is held.
func (s *Server) Serve(ctx context.Context, loops int, grace time.Duration) error {
	const defaultIdleTimeout, clientTimeout = 10 * time.Minute, time.Minute
	var sites []evhttp.Site
	for i, m := range s.mocks {
		if m.Source != nil && m.Source.Changes > 0 {
			go s.announce(ctx, m)
		}
		sites = append(sites, evhttp.Site{
			Listener: m.listener,
			Options: evhttp.ServerOptions{
				Limits: message.WidestLimits, IdleTimeout: cmp.Or(m.IdleTimeout.D(), defaultIdleTimeout), ClientTimeout: clientTimeout,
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
		sum.Name, sum.Connections, sum.FirstLimited = m.Name, m.accepted.Load(), m.bucket.firstRefused
		if w := s.window.Load(); m.Source != nil && w.until != never {
			sum.Span = w.span()
		}
		for _, h := range m.handlers {
			sum.Merge(h.stats)
		}
	}
	return all
}
