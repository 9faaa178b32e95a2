package gateways

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"

	"os"
	"runtime"
	"runtime/debug"
	"strconv"
	"time"

	"gatebench/gateways/flow"
	"gatebench/gateways/model"
	"gatebench/gateways/nethttp"
	"gatebench/internal/config"
	"gatebench/internal/loop"
)

const (
	defaultTimeout       = 10 * time.Second
	defaultIdleTimeout   = 75 * time.Second
	defaultClientTimeout = 30 * time.Second
)

// GCPercent is every built-in model's GOGC. At Go's default of 100, a model that allocates would
// spend much of its time collecting a heap of a few megabytes, which no operator would accept.
const GCPercent = 200

// Gateway is a model and a flow, ready to serve.
type Gateway struct {
	Model    Model
	Settings model.Settings
}

// New checks a gateway file and builds what it describes.
func New(file File) (*Gateway, error) {
	if err := file.Resolve(); err != nil {
		return nil, err
	}
	if len(file.Backends) == 0 {
		return nil, config.Errorf("backends", "at least one is needed, as in --backend http://127.0.0.1:9001")
	}
	m, _ := Find(file.Model)
	settings := model.Settings{
		Limits:        file.Limits(),
		CallTimeout:   cmp.Or(file.Timeout.D(), defaultTimeout),
		IdleTimeout:   cmp.Or(file.IdleTimeout.D(), defaultIdleTimeout),
		ClientTimeout: cmp.Or(file.ClientTimeout.D(), defaultClientTimeout),
		H2C:           file.Upstream == H2C,
		Gather:        cmp.Or(file.Gather, new(config.Duration)).D(),
		Workers:       *cmp.Or(file.Workers, new(0)),
		Queue:         *cmp.Or(file.Queue, new(0)),
		Loops:         *cmp.Or(file.Loops, new(runtime.GOMAXPROCS(0))),
	}
	settings.Grace = time.Duration(len(file.Backends))*settings.CallTimeout + time.Second
	for i, address := range file.Backends {
		backend, err := newBackend(i, address, settings)
		if err != nil {
			return nil, config.At("backends."+strconv.Itoa(i), err)
		}
		backend.Guard = newGuard(file.Tuning)
		settings.Backends = append(settings.Backends, backend)
	}
	var err error
	settings.Flow, err = newFlow(file.Config, settings.Backends)
	return &Gateway{m, settings}, err
}

func newFlow(c Config, backends []*flow.Backend) (flow.Flow, error) {
	if c.Flow == FlowIngest {
		return &flow.Ingest{Backends: backends, Work: *c.Work}, nil
	}
	if len(backends) > 1 {
		return nil, config.Errorf("backends", "the proxy flow takes one backend, not %d", len(backends))
	}
	if bytes.ContainsRune(backends[0].Target, '?') {
		return nil, config.Errorf("backends", "the proxy flow's backend may have a path but no query")
	}
	proxy := &flow.Proxy{Backend: backends[0]}
	for _, network := range c.TrustedProxies {
		proxy.Trusted = append(proxy.Trusted, network.Prefix)
	}
	return proxy, nil
}

func newBackend(index int, address string, settings model.Settings) (*flow.Backend, error) {
	location, port, err := config.ParseURL(address)
	switch {
	case err != nil:
		return nil, err
	case location.User != nil:
		return nil, errors.New("a backend URL cannot hold credentials")
	case location.Scheme == "https" && settings.H2C:
		return nil, fmt.Errorf("upstream h2c is cleartext, so it cannot call %s", address)
	}
	backend := &flow.Backend{Index: index, Host: location.Hostname(), Port: port, Authority: location.Host, Target: []byte(location.RequestURI())}
	if location.Scheme == "https" {
		backend.Blocking = nethttp.NewClient(location.Scheme, backend, settings).Do
	}
	return backend, nil
}

func newGuard(t Tuning) *flow.Guard {
	switch {
	case t.Breaker != nil:
		return &flow.Guard{Limit: t.BackendLimit, Calls: t.Breaker.Calls, Failures: float64(t.Breaker.Failures), OpenFor: t.Breaker.OpenFor.D()}
	case t.BackendLimit > 0:
		return &flow.Guard{Limit: t.BackendLimit}
	}
	return nil
}

// TuneRuntime sets up the Go runtime for a process that runs only this gateway. The environment's settings win.
func (g *Gateway) TuneRuntime() {
	loop.ReserveDescriptors()
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(GCPercent)
	}
	if os.Getenv("GOMAXPROCS") == "" && g.Model.procsPerCPU > 0 {
		runtime.GOMAXPROCS(g.Model.procsPerCPU * runtime.GOMAXPROCS(0))
	}
}

// Serve runs the gateway until ctx ends and the requests under way are answered.
func (g *Gateway) Serve(ctx context.Context, listener *net.TCPListener) error {
	return g.Model.Serve(ctx, listener, g.Settings)
}
