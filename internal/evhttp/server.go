// Package evhttp serves and calls HTTP on event loops. The eventloop gateway, the mocks and the native
// driver are all built on it.
package evhttp

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"sync"
	"time"

	"gatebench/internal/http1"
	"gatebench/internal/loop"
	"gatebench/internal/message"
)

// Handler serves one request, now or on a later turn. The request is gone once Handler returns, but for a
// message.Large body, which lasts until the reply is sent.
type Handler func(request *message.Request, client Responder)

// Responder is the way back to one request's client. Exactly one call to Respond or Break ends the request.
type Responder interface {
	// Respond may go on reading a message.Large body after it returns.
	Respond(*message.Response)
	// Break fails to deliver the response, as a faulty server would.
	Break(Fault, *message.Response)
	Peer() netip.Addr
	// Gone reports whether the client has hung up.
	Gone() bool
	// Arrived is the loop.Clock time at which the request was whole, if the server stamps arrivals.
	Arrived() time.Duration
}

// Fault is a way not to answer.
type Fault uint8

// The faults.
const (
	Hang Fault = iota
	Reset
	Truncate
)

// ServerOptions configure a listener.
type ServerOptions struct {
	Limits message.Limits
	// IdleTimeout bounds the wait between requests; ClientTimeout, the reading of a request or a reply.
	IdleTimeout, ClientTimeout time.Duration
	// H2C also serves clients that open with HTTP/2's preface.
	H2C           bool
	StampArrivals bool
	// OnAccept, if set, is called from the first loop for each new connection.
	OnAccept func()
}

// Site is a listener and what it serves. NewHandler is called once for each loop.
type Site struct {
	Listener   *net.TCPListener
	Options    ServerOptions
	NewHandler func(*loop.Loop) Handler
}

// server is one site's share of one loop.
type server struct {
	ServerOptions
	loop     *loop.Loop
	handler  Handler
	parser   http1.Parser
	request  message.Request
	conns    map[drainer]struct{}
	draining bool
	drained  func()
}

type drainer interface {
	// drain closes the connection once it has no request under way.
	drain()
}

func (s *server) forget(conn drainer) {
	delete(s.conns, conn)
	s.checkDrained()
}

func (s *server) checkDrained() {
	if s.draining && len(s.conns) == 0 && s.drained != nil {
		s.drained()
		s.drained = nil
	}
}

func (s *server) drain(drained func()) {
	s.draining, s.drained = true, drained
	for conn := range s.conns {
		conn.drain()
	}
	s.checkDrained()
}

// Serve runs the sites on the given number of loops. When ctx ends it stops accepting, and returns once
// the requests under way are answered or grace has passed.
func Serve(ctx context.Context, loopCount int, grace time.Duration, sites ...Site) error {
	loops := make([]*loop.Loop, loopCount)
	for i := range loops {
		var err error
		if loops[i], err = loop.New(); err != nil {
			return err
		}
	}
	var servers []*server
	var listeners []*loop.Listener
	for _, site := range sites {
		shares, listener, err := site.spreadOver(loops)
		if err != nil {
			return err
		}
		servers, listeners = append(servers, shares...), append(listeners, listener)
	}

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var running sync.WaitGroup
	failures := make([]error, len(loops))
	for i, l := range loops {
		running.Go(func() {
			failures[i] = l.Run()
			cancel()
		})
	}
	<-ctx.Done()

	drained := make(chan struct{}, len(servers))
	loops[0].Post(func() {
		for _, listener := range listeners {
			listener.Close()
		}
		for _, s := range servers {
			s.loop.Post(func() { s.drain(func() { drained <- struct{}{} }) })
		}
	})
	patience, cancelPatience := context.WithTimeout(context.Background(), grace)
	defer cancelPatience()
	for range servers {
		select {
		case <-drained:
		case <-patience.Done():
		}
	}
	for _, l := range loops {
		l.Post(l.Stop)
	}
	running.Wait()
	return errors.Join(failures...)
}

// spreadOver accepts on the first loop and deals connections out in turn, which is more even than SO_REUSEPORT's hash.
func (site Site) spreadOver(loops []*loop.Loop) ([]*server, *loop.Listener, error) {
	servers := make([]*server, len(loops))
	for i, l := range loops {
		servers[i] = &server{ServerOptions: site.Options, loop: l, handler: site.NewHandler(l), conns: map[drainer]struct{}{}}
	}
	turn := 0
	listener, err := loops[0].Listen(site.Listener, func(fd int, peer netip.Addr) {
		if site.Options.OnAccept != nil {
			site.Options.OnAccept()
		}
		s := servers[turn%len(servers)]
		if turn++; s == servers[0] {
			s.adopt(fd, peer)
		} else {
			s.loop.Post(func() { s.adopt(fd, peer) })
		}
	})
	return servers, listener, err
}
