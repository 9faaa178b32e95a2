package flow

import (
	"bytes"
	"net/http"
	"net/netip"
	"slices"

	"gatebench/internal/message"
)

const (
	forwardedFor  = "X-Forwarded-For"
	forwardedHost = "X-Forwarded-Host"
)

// Proxy is a one-hop reverse proxy for any method and path.
type Proxy struct {
	Backend *Backend
	// Trusted are the peers whose forwarding headers are believed.
	Trusted []netip.Prefix
}

// Next implements Flow.
func (f *Proxy) Next(x *Exchange) Step {
	if x.Position == 0 {
		return f.forward(x)
	}
	if x.settle(); x.Err != nil {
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

func (f *Proxy) forward(x *Exchange) Step {
	if !bytes.HasPrefix(x.Request.Target, []byte("/")) || string(x.Request.Method) == http.MethodConnect {
		return x.Refuse(http.StatusBadRequest, "this gateway forwards paths only")
	}
	x.Position++
	x.target = append(append(x.target, bytes.TrimSuffix(f.Backend.Target, []byte("/"))...), x.Request.Target...)
	x.Call.Method, x.Call.Target, x.Call.Body = x.Request.Method, x.target, x.Request.Body

	peer := x.Client.Peer()
	trusted := slices.ContainsFunc(f.Trusted, func(network netip.Prefix) bool { return network.Contains(peer) })
	var room [128]byte
	chain, host := room[:0], x.Request.Header.Get("Host")
	for name, value := range x.Request.Header.EndToEnd() {
		switch {
		case message.NameIs(name, forwardedFor):
			if trusted {
				chain = append(append(chain, value...), ", "...)
			}
		case message.NameIs(name, forwardedHost):
			if trusted {
				host = value
			}
		case trusted || !message.NameIs(name, "Forwarded") && !message.NameIs(name, "X-Forwarded-Proto"):
			x.Call.Header = message.Add(x.Call.Header, name, value)
		}
	}
	x.Call.Header = message.Add(x.Call.Header, forwardedFor, peer.AppendTo(chain))
	if len(host) > 0 {
		x.Call.Header = message.Add(x.Call.Header, forwardedHost, host)
	}
	return x.call(f.Backend)
}
