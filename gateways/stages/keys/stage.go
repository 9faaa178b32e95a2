package keys

import (
	"bytes"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"time"

	"gatebench/gateways/flow"
	"gatebench/gateways/stages/stage"
	"gatebench/internal/message"
)

// Stage checks each request's key and quota, and sends it to its API.
type Stage struct {
	stage.Setting
	dispatcher
	store      store
	remote     bool
	statistics *statistics
	outage     stage.Outage
}

type progress uint8

const (
	arrived progress = iota
	judged
	admitted
)

// request is the stage's state in an exchange.
type request struct {
	progress
	claim
	parameters parameters
	arrived    time.Time
	address    netip.Addr
	refusal    *problem
	target     []byte
	header     message.Header
}

func (r *request) Reset() { *r = request{target: r.target[:0], header: r.header[:0]} }

// Next implements flow.Flow.
func (s *Stage) Next(x *flow.Exchange) flow.Step {
	r := flow.State[request](x, s.Slot)
	if r.progress == arrived {
		switch s.read(x, r); {
		case r.apiName == nil:
			r.refusal = refusal(http.StatusNotFound, "ApiUnknown", "No api specified (via subdomain)")
		case s.remote:
			return flow.Step{Action: flow.Job, Job: func() { s.judge(r, x.Request.Target) }}
		default:
			s.judge(r, x.Request.Target)
		}
	}
	if r.progress == judged {
		if r.refusal == nil {
			r.refusal = s.admit(x, r)
		}
		if r.refusal != nil {
			return s.finish(x, r)
		}
	}
	if step := s.Inner.Next(x); step.Action != flow.Reply {
		return step
	}
	if x.Err != nil {
		x.Reply.Header = x.Reply.Header[:0]
		r.refusal = upstreamFailure(x)
	}
	return s.finish(x, r)
}

func (s *Stage) read(x *flow.Exchange, r *request) {
	r.progress, r.arrived, r.address = judged, time.Now(), x.Client.Peer()
	r.parameters.read(x.Request.Target)
	r.apiName = s.apiName(x.Request.Header.Get("Host"), x.Request.Target)
	if key, _ := r.parameters.key(); key == nil && s.Trusted.Contain(r.address) {
		first, _, _ := bytes.Cut(x.Request.Header.Get("X-Forwarded-For"), []byte(","))
		if forwarded, err := netip.ParseAddr(string(bytes.TrimSpace(first))); err == nil {
			r.address = forwarded.Unmap().WithZone("")
		}
	}
}

// judge decides again whenever the store has had to correct what the decision rested on.
func (s *Stage) judge(r *request, target []byte) {
	const attempts = 8
	for range attempts {
		r.refusal = r.examine(s.store, target)
		current, err := s.store.settle(&r.claim, r.arrived)
		if err != nil {
			s.outage.Note("the key store is unavailable", err)
			break
		}
		if current {
			return
		}
	}
	r.refusal, r.wait = storeUnavailable(), time.Second
}

func (s *Stage) admit(x *flow.Exchange, r *request) *problem {
	a := r.api
	if r.wait > 0 {
		w := windowNames[r.exceeded]
		return refusal(http.StatusTooManyRequests, w.errorType, "Queries per %s exceeded: Queries exceeded (%d allowed).", w.unit, r.limits[r.exceeded])
	}
	if x.Route = a.backend.Load(); x.Route == nil && s.Proxy {
		backend, err := s.Backend(a.url(), time.Duration(*a.EndPointTimeout*float64(time.Second)), !*a.StrictSSL)
		if err != nil {
			return endpointMissing()
		}
		x.Route = backend
		a.backend.Store(backend)
	}
	r.progress, r.target = admitted, appendForwarded(r.target, x.Request.Target, *a.SendThroughAPIKey, *a.SendThroughAPISig)
	x.Sent, x.Request.Target = x.Request.Target, r.target
	if a.headers != nil {
		// A client's Connection could name an added header, and so have it dropped.
		for name, value := range x.Request.Header.EndToEnd() {
			if a.headers.Get(string(name)) == nil {
				r.header = message.Add(r.header, name, value)
			}
		}
		r.header = append(message.Add(r.header, "Host", x.Request.Header.Get("Host")), a.headers...)
		x.Request.Header = r.header
	}
	return nil
}

func endpointMissing() *problem {
	return refusal(http.StatusBadGateway, "EndpointMissingError", "API endpoint could not be found.")
}

func upstreamFailure(x *flow.Exchange) *problem {
	if refused, is := errors.AsType[*flow.Refusal](x.Err); is {
		x.RetryAfter(refused.RetryAfter)
		return refusal(refused.Status, "EndpointRefusedError", "API endpoint was not called: %s.", refused.Reason)
	}
	if _, is := errors.AsType[*net.DNSError](x.Err); is {
		return endpointMissing()
	}
	if errors.Is(x.Err, message.ErrTimeout) {
		return refusal(http.StatusGatewayTimeout, "EndpointTimeoutError", "API endpoint timed out.")
	}
	return refusal(http.StatusBadGateway, "ConnectionError", "API endpoint could not be reached.")
}

var corsHeaders = [][2]string{
	{"Access-Control-Allow-Origin", "*"},
	{"Access-Control-Allow-Credentials", "true"},
	{"Access-Control-Allow-Methods", "GET, POST, PUT, DELETE, OPTIONS, PATCH, HEAD"},
	{"Access-Control-Allow-Headers", "Origin, Accept, Content-Type, X-Requested-With, X-CSRF-Token"},
	{"Access-Control-Expose-Headers", "content-type, content-length, X-ApiaxleProxy-Qps-Left, X-ApiaxleProxy-Qpd-Left"},
}

// finish adds the stage's part to any reply, and counts it.
func (s *Stage) finish(x *flow.Exchange, r *request) flow.Step {
	if r.refusal != nil {
		r.refuse(x)
	}
	for i, limit := range r.limits {
		if r.progress == admitted && limit >= 0 {
			var digits [20]byte
			x.Reply.Header = message.Add(x.Reply.Header, windowNames[i].header, strconv.AppendInt(digits[:0], int64(r.left[i]), 10))
		}
	}
	if r.api != nil && *r.api.CORSEnabled && !*r.api.Disabled {
		for _, header := range corsHeaders {
			if x.Reply.Header.Get(header[0]) == nil {
				x.Reply.Header = message.Add(x.Reply.Header, header[0], header[1])
			}
		}
	}
	if r.api != nil && (len(r.keyName) > 0 || r.caller != "") {
		counted := call{api: r.api.name, status: x.Reply.Status, epoch: r.arrived.Unix()}
		if r.key != nil {
			counted.key = r.key.name
		}
		if r.refusal != nil {
			counted.errorType = r.refusal.Type
		}
		s.statistics.note(counted)
	}
	return flow.Step{Action: flow.Reply}
}

func (r *request) refuse(x *flow.Exchange) {
	var standard string
	if r.api != nil {
		standard, r.refusal.Info = r.api.APIFormat, r.api.ErrorMessage
	}
	x.RetryAfter(r.wait)
	contentType, body := r.refusal.render(wantsXML(string(r.parameters.values[formatParameter]), string(x.Request.Header.Get("Accept")), standard))
	x.Answer(r.refusal.status, contentType, body)
}

// Close implements stage.Stage.
func (s *Stage) Close() error {
	s.statistics.stop()
	return s.store.Close()
}
