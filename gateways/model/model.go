// Package model is what the concurrency models have in common.
package model

import (
	"context"
	"net"
	"sync/atomic"
	"time"

	"gatebench/gateways/flow"
	"gatebench/internal/message"
)

// Serve runs a model on a listener. When ctx ends it answers the requests under way and returns.
type Serve func(ctx context.Context, listener *net.TCPListener, settings Settings) error

// Settings are checked, and have their defaults filled in.
type Settings struct {
	Flow   flow.Flow
	Limits message.Limits
	// IdleTimeout bounds a client's wait between requests; ClientTimeout, its sending of one or reading of a reply.
	IdleTimeout, ClientTimeout time.Duration
	// Grace bounds the drain.
	Grace time.Duration
	// H2C makes backend calls over cleartext HTTP/2.
	H2C bool
	// Gather is the longest gap that a busy event loop leaves between turns.
	Gather                time.Duration
	Workers, Queue, Loops int
}

const (
	// PoolIdleTimeout is how long an unused backend connection is kept.
	PoolIdleTimeout = 60 * time.Second
	// CheckAfter is how long a backend connection that no poller watches may rest before it has to be
	// checked for a close. Checking every time would cost a system call on each backend call.
	CheckAfter = 10 * time.Millisecond
)

// ProfilesBegun counts CPU profiles. Go profiles a thread only from the next time that it schedules a goroutine
// there, so a model whose threads never return to the scheduler has to make them.
var ProfilesBegun atomic.Int64

// Dial connects to a backend, for the models that block.
func Dial(ctx context.Context, address string) (*net.TCPConn, error) {
	conn, err := (&net.Dialer{KeepAlive: -1}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	return conn.(*net.TCPConn), nil
}
