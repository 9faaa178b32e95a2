// Package stage is what the stages have in common.
package stage

import (
	"encoding/json"
	"log/slog"
	"net/http"
	"sync/atomic"
	"time"

	"gatebench/gateways/flow"
	"gatebench/internal/config"
)

// Stage is a flow around another: it may answer a request itself, or pass it on and change what follows.
type Stage interface {
	flow.Flow
	Close() error
}

// Config is a stage's settings.
type Config interface {
	// Resolve checks them, and reads the files that they name. Relative paths start at dir.
	Resolve(dir string) error
	// Private visits the settings that may hold a ${VARIABLE} or a credential. secret marks one that is nothing else.
	Private(visit func(value *string, secret bool))
	// Variant names what sets this one apart in a report, such as the servers that it uses.
	Variant() []string
	Open(Setting) (Stage, error)
}

// Setting is the gateway that a stage is part of.
type Setting struct {
	Inner flow.Flow
	Slot  flow.Slot
	// Proxy is set for the proxy flow. FirstBackend is the URL of the gateway's own, if it has any.
	Proxy        bool
	FirstBackend string
	// Home is the folder of the gateway's file.
	Home string
	// Timeout is the gateway's for backend calls.
	Timeout time.Duration
	Trusted config.Networks
	// Backend gives a backend for a URL. Those with the same origin share connections.
	Backend func(url string, timeout time.Duration, insecure bool) (*flow.Backend, error)

	// Admin takes routes that need the admin token, and Public those that check their callers themselves.
	Admin, Public *http.ServeMux
	Counters      *Counters
	Log           *slog.Logger
}

// Counters are a stage's running totals.
type Counters struct {
	Hits, Misses, RoundTrips atomic.Uint64
	// Loading is set while the stage cannot yet answer in full.
	Loading atomic.Bool
}

// StoreTimeout bounds a request's wait for Redis, Postgres or OPA.
const StoreTimeout = 2 * time.Second

// JSON is the content type.
const JSON = "application/json"

// Encode writes a value that cannot fail to be written.
func Encode[T any](value T) []byte {
	text, _ := json.Marshal(value)
	return text
}

// Respond answers an admin request with JSON.
func Respond[T any](w http.ResponseWriter, status int, value T) {
	w.Header().Set("Content-Type", JSON)
	w.WriteHeader(status)
	_, _ = w.Write(Encode(value))
}

// Outage logs a server's failures, which come by the thousand, at most once in a while.
type Outage struct {
	Log    *slog.Logger
	logged atomic.Int64
}

// Note logs err, unless it is nil or another was logged lately.
func (o *Outage) Note(what string, err error) {
	const quiet = 10
	if err == nil {
		return
	}
	if now, last := time.Now().Unix(), o.logged.Load(); now-last >= quiet && o.logged.CompareAndSwap(last, now) {
		o.Log.Warn(what, "error", err)
	}
}
