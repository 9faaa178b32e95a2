package load

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/big"
	"math/bits"
	"net/http"
	"slices"
	"strconv"
	"syscall"
	"time"

	"gatebench/bench/scenario"
	"gatebench/internal/message"
	"gatebench/internal/receipt"
	"gatebench/mocks"
)

// plan says what each request is, where it goes, and what its reply has to be. Both drivers use it.
type plan struct {
	Spec
	targets []target
	// cumulative is the running total of the weights; stride steps through it so as to mix the targets evenly.
	cumulative []uint64
	stride     uint64
	health     []health
}

type target struct {
	scenario.Request
	message message.Request
	route   receipt.Route
	work    []byte
	dated   bool
}

// health takes a replica out of turn while it refuses connections, as a load balancer would.
type health struct {
	failures  int
	downUntil time.Duration
}

const (
	failuresToEject = 3
	ejectFor        = time.Second
)

// shot is one request. Its times count from the start of the warm-up.
type shot struct {
	id       uint64
	due      time.Duration
	target   *target
	endpoint int
}

func newPlan(spec Spec) (*plan, error) {
	if len(spec.Requests) == 0 || len(spec.Endpoints) == 0 {
		return nil, errors.New("there is nothing to send, or nowhere to send it")
	}
	p := &plan{Spec: spec, health: make([]health, len(spec.Endpoints))}
	var total uint64
	for _, request := range spec.Requests {
		total += uint64(request.Weight)
		p.cumulative, p.targets = append(p.cumulative, total), append(p.targets, newTarget(request, spec))
	}
	p.stride = uint64(float64(total) / math.Phi)
	for new(big.Int).GCD(nil, nil, new(big.Int).SetUint64(p.stride), new(big.Int).SetUint64(total)).Uint64() != 1 {
		p.stride++
	}
	return p, nil
}

func newTarget(request scenario.Request, spec Spec) target {
	t := target{Request: request, message: message.Request{Method: []byte(request.Method), Target: []byte(request.Path), Body: request.Body}}
	t.dated = spec.Dated
	for name, value := range request.Header.All() {
		switch {
		case message.NameIs(name, "Host"):
			t.message.Host = value
		case !message.NameIs(name, "Content-Length") && !message.NameIs(name, "Transfer-Encoding"):
			t.message.Header = message.Add(t.message.Header, name, value)
		}
	}
	if request.Proved {
		t.route, t.work = receipt.NewRoute(spec.Route, request.Body), receipt.AppendWork(nil, request.Body, spec.Work)
	}
	return t
}

// aim makes the nth request, from 0. Each cycle of the weights holds every target in exactly its share,
// and starts one replica further on, so that no replica gets only one kind of request.
func (p *plan) aim(n uint64, due time.Duration) shot {
	total := p.cumulative[len(p.cumulative)-1]
	// Each driver goes through all targets and replicas from a place of its own, and no two use the same id.
	drivers, own := uint64(p.Share.drivers()), uint64(p.Share.Index)
	id, n := n*drivers+own+1, n+own*max(total/drivers, 1)
	high, low := bits.Mul64(n%total, p.stride)
	index, _ := slices.BinarySearch(p.cumulative, bits.Rem64(high, low, total)+1)
	endpoint := int((n%total + n/total) % uint64(len(p.health)))
	for range p.health {
		if p.health[endpoint].downUntil <= due {
			break
		}
		endpoint = (endpoint + 1) % len(p.health)
	}
	return shot{id: id, due: due, target: &p.targets[index], endpoint: endpoint}
}

func (p *plan) noteHealth(o *outcome) {
	h := &p.health[o.endpoint]
	if o.class != Connection {
		h.failures = 0
	} else if h.failures++; h.failures >= failuresToEject {
		h.downUntil = o.ended + ejectFor
	}
}

// outcome is a request that has ended.
type outcome struct {
	shot
	sent, ended time.Duration
	class       Class
	cause       string
	status      int
	bytesIn     int
	// held is the backends' share of the time, if a receipt proved it.
	held   time.Duration
	proved bool
	// staleness is how long before the send a dated reply had been superseded.
	staleness time.Duration
}

// judge classes a request by its reply.
func (o *outcome) judge(status int, proof, work, body []byte) {
	o.status, o.bytesIn = status, len(body)
	t := o.target
	switch expected := t.Expect.Status; {
	case slices.Contains(expected, status) || expected == nil && message.Successful(status):
		o.class = OK
	case status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable:
		o.fail(Rejected, fmt.Sprint("HTTP ", status))
		return
	default:
		o.fail(Status, fmt.Sprint("HTTP ", status))
		return
	}
	if t.Proved && message.Successful(status) {
		switch o.held, o.proved = t.route.Check(proof, o.id); {
		case len(proof) == 0:
			o.fail(Invalid, "the reply has no X-Receipt")
		case !o.proved:
			o.fail(Invalid, "X-Receipt does not prove that each backend got this request's body, in order")
		case len(t.work) > 0 && !bytes.Equal(work, t.work):
			o.fail(Invalid, "X-Work is wrong or missing")
		}
	}
	if o.class == OK && !bytes.Contains(body, []byte(t.Expect.Body)) {
		o.fail(Invalid, "the body lacks the expected text")
	}
	if t.dated {
		o.staleness = max(o.sent-validUntil(body), 0)
	}
}

// validUntil reads the first document's date. A reply with none is valid for ever.
func validUntil(body []byte) time.Duration {
	_, rest, _ := bytes.Cut(body, []byte(mocks.ValidUntilField))
	digits := rest[:len(rest)-len(bytes.TrimLeft(rest, "0123456789"))]
	millis, err := strconv.ParseInt(string(digits), 10, 40)
	if err != nil {
		return math.MaxInt64
	}
	return time.Duration(millis) * time.Millisecond
}

func (o *outcome) fail(class Class, cause string) { o.class, o.cause = class, string(class)+": "+cause }

func (o *outcome) timeOut() { o.fail(Timeout, "no whole reply within load.timeout") }

// shortage names what the driver's own machine has run out of, if that is what err means.
func shortage(err error) string {
	switch {
	case errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE):
		return "the driver is out of file descriptors"
	case errors.Is(err, syscall.EADDRNOTAVAIL) || errors.Is(err, syscall.EADDRINUSE):
		return "the driver is out of local ports"
	case errors.Is(err, syscall.ENOBUFS) || errors.Is(err, syscall.ENOMEM):
		return "the driver is out of socket memory"
	}
	return ""
}

// connectionsPerEndpoint is each replica's share of load.connections.
func (p *plan) connectionsPerEndpoint() int {
	return (p.Connections + len(p.Endpoints) - 1) / len(p.Endpoints)
}

func (p *plan) end() time.Duration { return p.Warmup + p.Window }
