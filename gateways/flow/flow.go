// Package flow is what a gateway does with a request, as state machines with no I/O.
// A model asks a Flow for the next Step, performs it in its own way, and asks again.
package flow

import (
	"errors"
	"net/http"
	"net/netip"
	"time"

	"gatebench/internal/message"
)

// Flow is request logic. One Flow serves many requests at once, and keeps their state in their Exchanges.
type Flow interface {
	Next(*Exchange) Step
}

// Action is a kind of step.
type Action uint8

const (
	// Reply sends Exchange.Reply, and ends the exchange.
	Reply Action = iota
	// Call sends Exchange.Call to Step.Backend, and sets Exchange.Result or Exchange.Err.
	Call
	// Job runs Step.Job, which may block.
	Job
	// Park waits for Exchange.Wake or Step.Deadline. It may end early, so check what was waited for.
	Park
)

// Step is the next thing for a model to do.
type Step struct {
	Action   Action
	Backend  *Backend
	Job      func()
	Deadline time.Time
}

// Client is what a model knows of a request's sender.
type Client interface {
	Peer() netip.Addr
	// Gone reports whether the client has hung up. It may cost a system call.
	Gone() bool
}

// Exchange is one request on its way through a flow. Models reuse them.
type Exchange struct {
	// Request is the client's, and lasts until the reply is sent.
	Request message.Request
	Client  Client
	// Wake ends a Park. It may be called from anywhere, even before the Park begins.
	Wake func()

	Call message.Request
	// Result lasts until the next step is under way, so Reply may point into it but a later Call may not.
	Result *message.Response
	Err    error
	Reply  message.Response

	// Position is the flow's own count of how far it has got. It starts at 0.
	Position int
	admitted admission
	target   []byte
}

// Reset readies the exchange for another request, keeping its buffers.
func (x *Exchange) Reset() {
	*x = Exchange{
		Wake:   x.Wake,
		Call:   message.Request{Header: x.Call.Header[:0]},
		Reply:  message.Response{Header: x.Reply.Header[:0]},
		target: x.target[:0],
	}
}

// Refuse ends the exchange with the gateway's own answer.
func (x *Exchange) Refuse(status int, reason string) Step {
	x.Reply.Status = status
	x.Reply.Header = message.Add(x.Reply.Header, "Content-Type", "text/plain; charset=utf-8")
	x.Reply.Body = []byte(reason + "\n")
	return Step{Action: Reply}
}

func (x *Exchange) backendFailed() Step {
	if errors.Is(x.Err, message.ErrTimeout) {
		return x.Refuse(http.StatusGatewayTimeout, "a backend did not answer in time")
	}
	return x.Refuse(http.StatusBadGateway, "a backend failed")
}
