package flow

import (
	"bytes"
	"cmp"
	"net/http"

	"gatebench/internal/config"
	"gatebench/internal/message"
)

const (
	forwardedFor  = "X-Forwarded-For"
	forwardedHost = "X-Forwarded-Host"
)

// Proxy is a one-hop reverse proxy for any method and path.
type Proxy struct {
	// Backend may be nil, if stages answer or route every request that is meant to be served.
	Backend *Backend
	// Trusted are the peers whose forwarding headers are believed.
	Trusted config.Networks
}

// Next implements Flow.
func (f *Proxy) Next(x *Exchange) Step {
	if x.Position == 0 {
		return f.forward(x)
	}
	return x.Relay()
}

func (f *Proxy) forward(x *Exchange) Step {
	if !bytes.HasPrefix(x.Request.Target, []byte("/")) || string(x.Request.Method) == http.MethodConnect {
		return x.Refuse(http.StatusBadRequest, "this gateway forwards paths only")
	}
	backend := cmp.Or(x.Route, f.Backend)
	if backend == nil {
		return x.Refuse(http.StatusNotFound, "this gateway has no backend for that path")
	}
	x.Position++
	x.target = append(append(x.target, bytes.TrimSuffix(backend.Target, []byte("/"))...), x.Request.Target...)
	x.Call.Method, x.Call.Target, x.Call.Body = x.Request.Method, x.target, x.Request.Body

	peer := x.Client.Peer()
	trusted := f.Trusted.Contain(peer)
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
	return Step{Action: Call, Backend: backend}
}
