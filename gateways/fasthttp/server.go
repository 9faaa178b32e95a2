// Package fasthttp is the model of fasthttp's server and client: a reused goroutine for each connection,
// parked in Go's poller while it waits.
package fasthttp

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"sync"

	"github.com/valyala/fasthttp"

	"gatebench/gateways/flow"
	"gatebench/gateways/model"
	"gatebench/internal/http1"
	"gatebench/internal/message"
)

// Serve implements model.Serve.
func Serve(ctx context.Context, listener *net.TCPListener, settings model.Settings) error {
	return ServeWith(ctx, listener, settings, (*Exchange).Process)
}

// ServeWith is Serve with a choice of where flows run: schedule returns once the exchange has its reply.
func ServeWith(ctx context.Context, listener *net.TCPListener, settings model.Settings, schedule func(*Exchange)) error {
	g := &gateway{Settings: settings, schedule: schedule}
	g.clients.New = func(backend *flow.Backend) *fasthttp.HostClient { return newClient(backend, settings) }
	g.exchanges.New = func() any { return &Exchange{Blocking: model.NewBlocking(), gateway: g} }
	server := &fasthttp.Server{
		Handler:                       g.handle,
		ErrorHandler:                  refuse,
		ExpectHandler:                 g.expect,
		Logger:                        log.New(io.Discard, "", 0), // it would log every bad request
		ReadBufferSize:                settings.Limits.Header,     // also its header limit
		MaxRequestBodySize:            settings.Limits.Body,
		ReadTimeout:                   settings.ClientTimeout,
		WriteTimeout:                  settings.ClientTimeout,
		IdleTimeout:                   settings.IdleTimeout,
		DisablePreParseMultipartForm:  true,
		DisableHeaderNamesNormalizing: true,
		NoDefaultServerHeader:         true,
		NoDefaultContentType:          true,
		LazyRequestTime:               true,
		CloseOnShutdown:               true,
	}
	return model.ServeUntil(ctx, server, clientListener{listener}, settings.Grace, server.ShutdownWithContext)
}

type gateway struct {
	model.Settings
	schedule  func(*Exchange)
	clients   model.Clients[*fasthttp.HostClient]
	exchanges sync.Pool
}

// Exchange is a request that has been read and waits for its flow to run.
type Exchange struct {
	*model.Blocking
	gateway  *gateway
	outgoing fasthttp.Request
	incoming fasthttp.Response
	result   message.Response
}

// Process runs the flow on the calling goroutine.
func (x *Exchange) Process() { x.Run(x.gateway.Flow, x) }

func (g *gateway) handle(ctx *fasthttp.RequestCtx) {
	head := &ctx.Request.Header
	if http1.CheckFields(head.RawHeaders()) != nil || !http1.ValidLine(head.RequestURI(), head.Protocol()) {
		refuse(ctx, message.ErrMalformed)
		return
	}
	x := g.exchanges.Get().(*Exchange)
	x.Client = ctx.Conn().(*clientConn)
	x.Request = message.Request{
		Method: head.Method(), Target: http1.OriginForm(head.RequestURI()), Header: head.RawHeaders(), Body: ctx.Request.Body(),
	}
	g.schedule(x)

	ctx.SetStatusCode(x.Reply.Status)
	for name, value := range x.Reply.Header.All() {
		ctx.Response.Header.AddBytesKV(name, value)
	}
	body, length := x.Reply.Framing(head.IsHead())
	if ctx.SetBody(body); length > len(body) {
		ctx.Response.Header.SetContentLength(length)
	}
	x.Reset()
	x.outgoing.Reset()
	x.incoming.Reset()
	g.exchanges.Put(x)
}

func (g *gateway) expect(ctx *fasthttp.RequestCtx) int {
	if ctx.Request.Header.ContentLength() > g.Limits.Body {
		return http.StatusRequestEntityTooLarge
	}
	return http.StatusContinue
}

func refuse(ctx *fasthttp.RequestCtx, err error) {
	if _, small := errors.AsType[*fasthttp.ErrSmallBuffer](err); small {
		err = message.ErrHeaderTooLarge
	} else if errors.Is(err, fasthttp.ErrBodyTooLarge) {
		err = message.ErrBodyTooLarge
	}
	ctx.SetStatusCode(message.Refusal(model.AsTimeout(err)).Status)
	ctx.SetConnectionClose()
	ctx.Conn().(*clientConn).refused = true
}
