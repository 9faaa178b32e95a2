// Package nethttp is the standard library's model: net/http's server and client, with a goroutine per request.
package nethttp

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"sync"
	"time"

	"gatebench/gateways/flow"
	"gatebench/gateways/model"
	"gatebench/internal/http1"
	"gatebench/internal/message"
)

// headerSlack is what net/http reads beyond MaxHeaderBytes.
const headerSlack = 4096

// Serve implements model.Serve.
func Serve(ctx context.Context, listener *net.TCPListener, settings model.Settings) error {
	g := &gateway{Settings: settings}
	g.clients.New = func(backend *flow.Backend) *Client { return NewClient(backend, settings) }
	g.exchanges.New = func() any { return &exchange{Blocking: model.NewBlocking(), gateway: g} }
	server := &http.Server{
		Handler:                      g,
		ReadTimeout:                  settings.ClientTimeout,
		IdleTimeout:                  settings.IdleTimeout,
		MaxHeaderBytes:               max(settings.Limits.Header-headerSlack, 1),
		DisableGeneralOptionsHandler: true,
	}
	return model.ServeUntil(ctx, server, guardedListener{listener, settings.Limits.Header}, settings.Grace, server.Shutdown)
}

type gateway struct {
	model.Settings
	clients   model.Clients[*Client]
	exchanges sync.Pool
}

type exchange struct {
	*model.Blocking
	gateway *gateway
	request *http.Request
	head    []byte // the request's method, target and header
	result  message.Response
}

func (g *gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// The body is not pooled: the transport may still be reading it after a call has ended.
	body, err := readBody(nil, r.Body, r.ContentLength, g.Limits.Body)
	if err != nil {
		w.Header().Set("Connection", "close")
		g.reply(w, r, message.Refusal(model.AsTimeout(err)))
		return
	}
	x := g.exchanges.Get().(*exchange)
	x.begin(r, body)
	x.Run(g.Flow, x)
	g.reply(w, r, &x.Reply)
	x.Reset()
	x.request, x.result.Body = nil, message.Recycle(x.result.Body)
	g.exchanges.Put(x)
}

func (x *exchange) begin(r *http.Request, body []byte) {
	method, line := len(r.Method), len(r.Method)+len(r.RequestURI)
	x.head = append(append(x.head[:0], r.Method...), r.RequestURI...)
	x.head = appendHeader(message.Add(x.head, "Host", r.Host), r.Header)
	x.Request = message.Request{Method: x.head[:method], Target: http1.OriginForm(x.head[method:line]), Header: x.head[line:], Body: body}
	x.request, x.Client = r, x
}

func (x *exchange) Call(backend *flow.Backend, request *message.Request) (*message.Response, error) {
	return &x.result, x.gateway.clients.For(backend).do(request, &x.result)
}

func (x *exchange) Peer() netip.Addr {
	peer, _ := netip.ParseAddrPort(x.request.RemoteAddr)
	return peer.Addr().Unmap()
}

func (x *exchange) Gone() bool { return x.request.Context().Err() != nil }

func (g *gateway) reply(w http.ResponseWriter, r *http.Request, reply *message.Response) {
	header := w.Header()
	header["Content-Type"] = nil // or net/http would guess one
	fillHeader(header, reply.Header)
	body, length := reply.Framing(r.Method == http.MethodHead)
	if length >= 0 {
		header["Content-Length"] = []string{strconv.Itoa(length)}
	}
	// The server's WriteTimeout would run from the request's arrival, and so count the backends' time.
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(g.ClientTimeout))
	w.WriteHeader(reply.Status)
	_, _ = w.Write(body)
}

func appendHeader(out message.Header, header http.Header) message.Header {
	for name, values := range header {
		for _, value := range values {
			out = message.Add(out, name, value)
		}
	}
	return out
}

func fillHeader(header http.Header, fields message.Header) {
	for name, value := range fields.All() {
		header.Add(string(name), string(value))
	}
}

// readBody reads into buffer if the declared length is small enough to take on trust.
func readBody(buffer []byte, body io.Reader, declared int64, limit int) ([]byte, error) {
	const trustedLength = 1 << 20
	if declared > int64(limit) {
		return nil, message.ErrBodyTooLarge
	}
	if declared >= 0 && declared <= trustedLength {
		buffer = append(buffer[:0], make([]byte, declared)...)
		_, err := io.ReadFull(body, buffer)
		return buffer, err
	}
	buffer, err := io.ReadAll(io.LimitReader(body, int64(limit)+1))
	if len(buffer) > limit {
		return nil, message.ErrBodyTooLarge
	}
	return buffer, err
}
