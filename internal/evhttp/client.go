package evhttp

import (
	"time"

	"gatebench/internal/message"
)

// Caller waits for a reply. The response is gone once OnResponse returns.
type Caller interface {
	OnResponse(*message.Response, error)
}

// Client calls one destination from one loop.
type Client interface {
	// Do sends request, which must not change until the caller is called back. That happens exactly once,
	// never before Do returns, and with message.ErrTimeout if the loop.Clock deadline passes.
	Do(request *message.Request, deadline time.Duration, caller Caller)
}

// Destination is a server that speaks plain HTTP.
type Destination struct {
	// Host and Port say where to connect; Authority is the Host header.
	Host      string
	Port      uint16
	Authority string
	Limits    message.Limits
	// IdleTimeout is how long an unused connection is kept.
	IdleTimeout time.Duration
}
