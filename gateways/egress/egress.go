// Package egress is the throttle as a forward proxy. It reads Cuttle's files.
package egress

import (
	"cmp"
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"github.com/elazarl/goproxy"

	"gatebench/gateways/flow"
	"gatebench/gateways/model"
	"gatebench/gateways/stages/throttle"
	"gatebench/internal/config"
	"gatebench/internal/loop"
	"gatebench/internal/message"
)

// File is a Cuttle file, with the additions of throttle.Config and allow_clients.
type File struct {
	Addr            string          `yaml:"addr,omitempty"`
	CACert          string          `yaml:"cacert,omitempty"`
	CAKey           string          `yaml:"cakey,omitempty"`
	TLSVerify       *bool           `yaml:"tlsverify,omitempty"`
	AllowClients    config.Networks `yaml:"allow_clients,omitempty"`
	throttle.Config `yaml:",inline"`
}

// Proxy is ready to serve.
type Proxy struct {
	// Address is where it is to listen, and Authority the certificate that clients have to trust.
	Address, Authority string

	clients   config.Networks
	table     throttle.Table
	forwarder *goproxy.ProxyHttpServer
	log       *slog.Logger
}

// New checks a file from the folder dir, and builds what it describes.
func New(file File, dir string, log *slog.Logger) (*Proxy, error) {
	if err := file.Resolve(dir); err != nil {
		return nil, err
	}
	authority, path, err := file.authority(dir)
	if err != nil {
		return nil, err
	}
	p := &Proxy{
		Address: cmp.Or(file.Addr, ":3128"), Authority: path,
		clients: file.AllowClients, table: throttle.NewTable(file.Config), forwarder: goproxy.NewProxyHttpServer(), log: log,
	}
	if port := strings.TrimPrefix(p.Address, ":"); len(p.clients) > 0 && !strings.Contains(port, ":") {
		p.Address = "0.0.0.0:" + port
	}
	const connectTimeout, idleConnections = 30 * time.Second, 1024
	// This transport takes no proxy from the environment, which may well name this one.
	p.forwarder.Tr = &http.Transport{
		DialContext: (&net.Dialer{Timeout: connectTimeout}).DialContext, TLSHandshakeTimeout: connectTimeout,
		TLSClientConfig:     &tls.Config{InsecureSkipVerify: !*cmp.Or(file.TLSVerify, new(true))},
		MaxIdleConnsPerHost: idleConnections, IdleConnTimeout: model.PoolIdleTimeout, DisableCompression: true,
	}
	p.forwarder.Logger, p.forwarder.CertStore = slog.NewLogLogger(log.Handler(), slog.LevelWarn), newCertificates()
	intercept := &goproxy.ConnectAction{Action: goproxy.ConnectMitm, TLSConfig: goproxy.TLSConfigFromCA(authority)}
	p.forwarder.OnRequest().HandleConnectFunc(func(host string, ctx *goproxy.ProxyCtx) (*goproxy.ConnectAction, string) {
		ctx.UserData = tunnel{host, connOf(ctx.Req)}
		return intercept, host
	})
	p.forwarder.OnRequest().DoFunc(func(r *http.Request, ctx *goproxy.ProxyCtx) (*http.Request, *http.Response) {
		return r, p.forward(r, ctx)
	})
	return p, nil
}

// tunnel is what a request inside one has no other way to know.
type tunnel struct {
	host   string
	client *net.TCPConn
}

type connKey struct{}

func connOf(r *http.Request) *net.TCPConn { return r.Context().Value(connKey{}).(*net.TCPConn) }

// Serve runs the proxy until ctx ends.
func (p *Proxy) Serve(ctx context.Context, listener *net.TCPListener) error {
	const grace = 10 * time.Second
	server := &http.Server{
		Handler: p, ReadHeaderTimeout: time.Minute, IdleTimeout: model.PoolIdleTimeout,
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, connKey{}, conn)
		},
	}
	return model.ServeUntil(ctx, server, listener, grace, server.Shutdown)
}

func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	peer, _ := netip.ParseAddrPort(r.RemoteAddr)
	if client := peer.Addr().Unmap(); !client.IsLoopback() && !p.clients.Contain(client) {
		http.Error(w, "This proxy does not serve your address; see allow_clients.", http.StatusForbidden)
		return
	}
	p.forwarder.ServeHTTP(w, r)
}

func (p *Proxy) forward(r *http.Request, ctx *goproxy.ProxyCtx) *http.Response {
	way, inTunnel := ctx.UserData.(tunnel)
	if inTunnel {
		r.URL.Host = way.host // not the Host inside it, which the client is free to choose
	} else {
		way.client = connOf(r)
	}
	var turn throttle.Turn
	if refusal := p.await(&turn, r, way.client); refusal != nil {
		p.log.Info("refused", "host", r.URL.Host, "reason", refusal.Reason)
		response := goproxy.NewResponse(r, goproxy.ContentTypeText, refusal.Status, refusal.Reason)
		if refusal.RetryAfter > 0 {
			response.Header.Set("Retry-After", message.WholeSeconds(refusal.RetryAfter))
		}
		return response
	}
	goproxy.RemoveProxyHeaders(ctx, r)
	response, err := ctx.RoundTrip(r)
	if err != nil {
		p.log.Warn("the upstream failed", "host", r.URL.Host, "error", err)
		return goproxy.NewResponse(r, goproxy.ContentTypeText, http.StatusInternalServerError, err.Error())
	}
	p.log.Debug("forwarded", "host", r.URL.Host, "status", response.StatusCode)
	turn.Report(response.StatusCode, response.Header.Get("Retry-After"), time.Now())
	return response
}

func (p *Proxy) await(turn *throttle.Turn, r *http.Request, client *net.TCPConn) *flow.Refusal {
	port := cmp.Or(r.URL.Port(), "80")
	if r.URL.Scheme == "https" {
		port = cmp.Or(r.URL.Port(), "443")
	}
	waiter := model.NewBlocking()
	until, refusal := turn.Join(p.table, r.URL.Hostname(), port, r.URL.Path, waiter.Wake, time.Now())
	for !until.IsZero() {
		waiter.Park(until)
		until, refusal = turn.Wait(loop.PeerClosed(client), time.Now())
	}
	return refusal
}
