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
	// Sent is the target as the client sent it, if a stage has changed Request's.
	Sent   []byte
	Client Client
	// Route, if a stage sets it, is where the proxy flow goes in place of its own backend.
	Route *Backend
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
	states   []resetter
}

// Reset readies the exchange for another request, keeping its buffers.
func (x *Exchange) Reset() {
	for _, state := range x.states {
		if state != nil {
			state.Reset()
		}
	}
	*x = Exchange{
		states: x.states,
		Wake:   x.Wake,
		Call:   message.Request{Header: x.Call.Header[:0]},
		Reply:  message.Response{Header: x.Reply.Header[:0]},
		target: x.target[:0],
	}
}

const plainText = "text/plain; charset=utf-8"

// Refuse ends the exchange with the gateway's own answer.
func (x *Exchange) Refuse(status int, reason string) Step {
	return x.Answer(status, plainText, []byte(reason+"\n"))
}

// Answer ends the exchange with a body.
func (x *Exchange) Answer(status int, contentType string, body []byte) Step {
	x.Reply.Status, x.Reply.Body = status, body
	x.Reply.Header = message.Add(x.Reply.Header, "Content-Type", contentType)
	return Step{Action: Reply}
}

// RetryAfter tells the client when to come back, unless the wait is 0.
func (x *Exchange) RetryAfter(wait time.Duration) {
	if wait > 0 {
		x.Reply.Header = message.Add(x.Reply.Header, "Retry-After", message.WholeSeconds(wait))
	}
}

// Relay ends the exchange with the last call's outcome, as a proxy would.
func (x *Exchange) Relay() Step {
	if x.Err != nil {
		return x.backendFailed()
	}
	x.Reply.Status, x.Reply.Body, x.Reply.OmittedLength = x.Result.Status, x.Result.Body, x.Result.OmittedLength
	for name, value := range x.Result.Header.EndToEnd() {
		if !message.NameIs(name, "Date") { // every model's server writes its own
			x.Reply.Header = message.Add(x.Reply.Header, name, value)
		}
	}
	return Step{Action: Reply}
}

func (x *Exchange) backendFailed() Step {
	if refusal, refused := errors.AsType[*Refusal](x.Err); refused {
		x.RetryAfter(refusal.RetryAfter)
		return x.Answer(refusal.Status, plainText, []byte(refusal.Reason))
	}
	if errors.Is(x.Err, message.ErrTimeout) {
		return x.Refuse(http.StatusGatewayTimeout, "a backend did not answer in time")
	}
	return x.Refuse(http.StatusBadGateway, "a backend failed")
}
