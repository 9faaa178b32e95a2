package flow

import (
	"net"
	"net/http"
	"strconv"
	"time"

	"gatebench/internal/message"
)

// Backend is a destination for calls.
type Backend struct {
	// Index is the backend's place in the gateway's list, where models keep its connections.
	Index int
	// Host and Port say where to connect; Authority is the Host header.
	Host      string
	Port      uint16
	Authority string
	Target    []byte
	// Blocking, if set, makes calls that models cannot make themselves, such as those over TLS.
	Blocking func(*message.Request) (*message.Response, error)
	// Guard, if set, refuses calls while the backend is overloaded or failing.
	Guard *Guard
}

func (x *Exchange) call(backend *Backend) Step {
	if backend.Guard != nil {
		var refusal string
		if x.admitted, refusal = backend.Guard.admit(time.Now()); refusal != "" {
			x.Reply.Header = message.Add(x.Reply.Header, "Retry-After", "1")
			return x.Refuse(http.StatusServiceUnavailable, refusal)
		}
	}
	if backend.Blocking != nil {
		return Step{Action: Job, Job: func() { x.Result, x.Err = backend.Blocking(&x.Call) }}
	}
	return Step{Action: Call, Backend: backend}
}

// Address is the backend's host and port, for dialling.
func (b *Backend) Address() string { return net.JoinHostPort(b.Host, strconv.Itoa(int(b.Port))) }

// settle tells the backend's guard how the last call ended.
func (x *Exchange) settle() {
	if guard := x.admitted.guard; guard != nil {
		guard.settle(x.admitted, x.Err != nil || x.Result.Status >= http.StatusInternalServerError, time.Now())
		x.admitted = admission{}
	}
}
