package model

import (
	"context"
	"errors"
	"net"
	"time"

	"gatebench/gateways/flow"
	"gatebench/internal/message"
)

// Caller makes a backend call and waits for it. The response lasts until its next call.
type Caller interface {
	Call(*flow.Backend, *message.Request) (*message.Response, error)
}

// Blocking is an exchange whose steps are done in place.
type Blocking struct {
	flow.Exchange
	woken chan struct{}
}

// NewBlocking makes an exchange, to be Reset between requests.
func NewBlocking() *Blocking {
	x := &Blocking{woken: make(chan struct{}, 1)}
	x.Wake = func() {
		select {
		case x.woken <- struct{}{}:
		default:
		}
	}
	return x
}

// Run takes the exchange through a flow, up to the point where x.Reply is ready to send.
func (x *Blocking) Run(f flow.Flow, caller Caller) {
	for {
		switch step := f.Next(&x.Exchange); step.Action {
		case flow.Reply:
			return
		case flow.Call:
			x.Result, x.Err = caller.Call(step.Backend, &x.Call)
		case flow.Job:
			step.Job()
		case flow.Park:
			x.Park(step.Deadline)
		}
	}
}

// Park waits for Wake or the deadline.
func (x *Blocking) Park(deadline time.Time) {
	select {
	case <-x.woken:
	case <-time.After(time.Until(deadline)):
	}
}

// AsTimeout gives the many errors that mean "late" the one name that flows know.
func AsTimeout(err error) error {
	type timeout interface {
		error
		Timeout() bool
	}
	if late, ok := errors.AsType[timeout](err); ok && late.Timeout() {
		return message.ErrTimeout
	}
	return err
}

// Server is a library's HTTP server.
type Server interface {
	Serve(net.Listener) error
}

// ServeUntil runs a library's server until ctx ends, and then gives shutdown grace to drain it.
func ServeUntil(ctx context.Context, server Server, listener net.Listener, grace time.Duration, shutdown func(context.Context) error) error {
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	patience, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	defer listener.Close()
	if err := shutdown(patience); patience.Err() == nil {
		return err
	}
	return nil
}
