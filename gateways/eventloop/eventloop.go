// Package eventloop is the Node and nginx model: a few threads, each running requests to their next wait.
// A request's client and backend sockets are on one loop, and it has no goroutine.
package eventloop

import (
	"context"
	"net"
	"time"

	"gatebench/gateways/flow"
	"gatebench/gateways/model"
	"gatebench/internal/evhttp"
	"gatebench/internal/loop"
	"gatebench/internal/message"
)

// Serve implements model.Serve.
func Serve(ctx context.Context, listener *net.TCPListener, settings model.Settings) error {
	return evhttp.Serve(ctx, settings.Loops, settings.Grace, evhttp.Site{
		Listener:   listener,
		Options:    evhttp.ServerOptions{Limits: settings.Limits, IdleTimeout: settings.IdleTimeout, ClientTimeout: settings.ClientTimeout},
		NewHandler: func(l *loop.Loop) evhttp.Handler { return newGateway(l, settings).handle },
	})
}

// gateway is one loop's share of the work. Loops have nothing in common but the flow.
type gateway struct {
	model.Settings
	loop     *loop.Loop
	clients  model.Clients[evhttp.Client]
	spare    loop.Spares[exchange]
	gatherer gatherer
}

func newGateway(l *loop.Loop, settings model.Settings) *gateway {
	g := &gateway{Settings: settings, loop: l, gatherer: gatherer{longest: settings.Gather}}
	g.clients.New = func(backend *flow.Backend) evhttp.Client {
		destination := evhttp.Destination{
			Host: backend.Host, Port: backend.Port, Authority: backend.Authority, Limits: settings.Limits, IdleTimeout: model.PoolIdleTimeout,
		}
		if settings.H2C {
			return evhttp.NewH2Client(l, destination)
		}
		return evhttp.NewHTTP1Client(l, destination)
	}
	return g
}

type exchange struct {
	flow.Exchange
	gateway *gateway
	client  evhttp.Responder
	// request outlives the loop's read buffer.
	request  message.Request
	timer    loop.Timer
	calledAt time.Duration
	// woken remembers a Wake that came while the exchange was not parked.
	parked, woken bool
}

func (g *gateway) handle(request *message.Request, client evhttp.Responder) {
	x, isNew := g.spare.Take()
	if isNew {
		x.gateway = g
		x.timer.Init(g.loop, x.wake)
		x.Wake = func() { g.loop.Post(x.wake) }
	}
	x.request.CopyFrom(request)
	x.Request, x.Client, x.client = x.request, client, client
	x.advance()
}

// advance arms the flow's next step and returns; whatever completes the step calls it again.
func (x *exchange) advance() {
	g := x.gateway
	switch step := g.Flow.Next(&x.Exchange); step.Action {
	case flow.Call:
		x.calledAt = g.loop.Now()
		g.gatherer.called()
		g.clients.For(step.Backend).Do(&x.Call, g.loop.Now()+step.Backend.Timeout, x)
	case flow.Job:
		g.loop.Offload(step.Job, x.advance)
	case flow.Park:
		x.parked = true
		x.timer.Set(loop.Clock() + time.Until(step.Deadline))
		if x.woken {
			x.wake()
		}
	case flow.Reply:
		x.client.Respond(&x.Reply)
		x.Reset()
		x.client, x.request.Body = nil, message.Recycle(x.request.Body)
		g.spare.Put(x)
	}
}

func (x *exchange) OnResponse(response *message.Response, err error) {
	g := x.gateway
	g.loop.TurnGap = g.gatherer.answered(g.loop.Now() - x.calledAt)
	x.Result, x.Err = response, err
	x.advance()
}

func (x *exchange) wake() {
	if x.woken = !x.parked; x.parked {
		x.parked = false
		x.timer.Stop()
		x.advance()
	}
}
