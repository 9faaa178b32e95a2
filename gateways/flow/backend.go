package flow

import (
	"net"
	"net/http"
	"strconv"
	"time"

	"gatebench/internal/message"
)

// Origin is a server, and how to call it.
type Origin struct {
	// Host and Port say where to connect; Authority is the Host header.
	Host      string
	Port      uint16
	Authority string
	// TLS calls verify the certificate unless Insecure is set.
	TLS, Insecure bool
	// Timeout bounds one call, from connecting to the reply's last byte.
	Timeout time.Duration
}

// Address is the host and port, for dialling.
func (o Origin) Address() string { return net.JoinHostPort(o.Host, strconv.Itoa(int(o.Port))) }

// Backend is a destination for calls.
type Backend struct {
	Origin
	// Index says where models keep its connections.
	Index  int
	Target []byte
	// Blocking, if set, makes calls that models cannot make themselves, such as those over TLS.
	Blocking func(*message.Request) (*message.Response, error)
	// Guard, if set, refuses calls while the backend is overloaded or failing.
	Guard *Guard
}

// Refusal is the Err of a call that the gateway itself would not make.
type Refusal struct {
	Status     int
	Reason     string
	RetryAfter time.Duration
}

func (r *Refusal) Error() string { return r.Reason }

// Dispatch is the outermost flow, and so the last to see each call. It applies the backend's guard,
// and turns the calls that models cannot make into jobs.
type Dispatch struct{ Inner Flow }

// Next implements Flow.
func (d Dispatch) Next(x *Exchange) Step {
	if guard := x.admitted.guard; guard != nil {
		guard.settle(x.admitted, x.Err != nil || x.Result.Status >= http.StatusInternalServerError, time.Now())
		x.admitted = admission{}
	}
	step := d.Inner.Next(x)
	for step.Action == Call && step.Backend.Guard != nil {
		var reason string
		if x.admitted, reason = step.Backend.Guard.admit(time.Now()); reason == "" {
			break
		}
		x.Err = &Refusal{http.StatusServiceUnavailable, reason, time.Second}
		step = d.Inner.Next(x)
	}
	if backend := step.Backend; step.Action == Call && backend.Blocking != nil {
		return Step{Action: Job, Job: func() { x.Result, x.Err = backend.Blocking(&x.Call) }}
	}
	return step
}
