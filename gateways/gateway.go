package gateways

import (
	"bytes"
	"cmp"
	"context"
	"log/slog"
	"net"
	"net/http"
	"os"
	"runtime"
	"runtime/debug"
	"strconv"
	"time"

	"gatebench/gateways/flow"
	"gatebench/gateways/model"
	"gatebench/gateways/stages"
	"gatebench/gateways/stages/stage"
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

// Gateway is a model, a flow and its stages, ready to serve.
type Gateway struct {
	Model    Model
	Settings model.Settings

	chain         *stages.Chain
	admin, public *http.ServeMux
}

// New checks a gateway file from the folder dir, and builds what it describes. Close it afterwards.
func New(file File, dir string, log *slog.Logger) (*Gateway, error) {
	if len(file.Backends) == 0 && file.Stages.Route() {
		file.Flow = cmp.Or(file.Flow, FlowProxy)
	}
	if err := file.Resolve(dir); err != nil {
		return nil, err
	}
	timeout := cmp.Or(file.Timeout.D(), defaultTimeout)
	g := &Gateway{admin: http.NewServeMux(), public: http.NewServeMux(), Settings: model.Settings{
		Limits:        file.Limits(),
		IdleTimeout:   cmp.Or(file.IdleTimeout.D(), defaultIdleTimeout),
		ClientTimeout: cmp.Or(file.ClientTimeout.D(), defaultClientTimeout),
		Grace:         time.Duration(max(len(file.Backends), 1))*timeout + time.Second,
		H2C:           file.Upstream == H2C,
		Gather:        cmp.Or(file.Gather, new(config.Duration)).D(),
		Workers:       *cmp.Or(file.Workers, new(0)),
		Queue:         *cmp.Or(file.Queue, new(0)),
		Loops:         *cmp.Or(file.Loops, new(runtime.GOMAXPROCS(0))),
	}}
	g.Model, _ = Find(file.Model)
	all := &backends{settings: g.Settings, tuning: file.Tuning, byOrigin: map[flow.Origin]*flow.Backend{}}
	inner, err := newFlow(file, all, timeout)
	if err != nil {
		return nil, err
	}
	g.chain, err = stages.Open(file.Stages, stage.Setting{
		Inner: inner, Proxy: file.Flow == FlowProxy, FirstBackend: cmp.Or(file.Backends...), Timeout: timeout, Trusted: file.TrustedProxies,
		Home: dir, Backend: all.shared, Admin: g.admin, Public: g.public, Log: log,
	})
	if err != nil {
		return nil, config.At("stages", err)
	}
	g.Settings.Flow = flow.Dispatch{Inner: g.chain.Flow}
	g.addRoutes()
	return g, nil
}

func newFlow(file File, all *backends, timeout time.Duration) (flow.Flow, error) {
	var own []*flow.Backend
	for i, url := range file.Backends {
		backend, err := all.own(url, timeout)
		if err != nil {
			return nil, config.At("backends."+strconv.Itoa(i), err)
		}
		own = append(own, backend)
	}
	switch {
	case len(own) == 0 && (file.Flow == FlowIngest || !file.Stages.Route()):
		return nil, config.Errorf("backends", "at least one is needed, as in --backend http://127.0.0.1:9001")
	case file.Flow == FlowIngest:
		return &flow.Ingest{Backends: own, Work: *file.Work}, nil
	case len(own) > 1:
		return nil, config.Errorf("backends", "the proxy flow takes one backend, not %d", len(own))
	case len(own) == 1 && bytes.ContainsRune(own[0].Target, '?'):
		return nil, config.Errorf("backends", "the proxy flow's backend may have a path but no query")
	}
	return &flow.Proxy{Backend: cmp.Or(own...), Trusted: file.TrustedProxies}, nil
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

// Close stops the stages.
func (g *Gateway) Close() error { return g.chain.Close() }
