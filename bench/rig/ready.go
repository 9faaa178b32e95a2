package rig

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"time"

	"gatebench/bench/load"
	"gatebench/bench/monitor"
	"gatebench/bench/scenario"
	"gatebench/gateways"
	"gatebench/internal/config"
)

const (
	startTimeout = 30 * time.Second
	// loadingTimeout is for a cache, which has to copy its source.
	loadingTimeout = 5 * time.Minute
	// runningTimeout is for a gateway that should be up already, and only has to find the new mocks.
	runningTimeout = 5 * time.Second
	// A gateway that keeps answering wrongly for this long is let in, so that the trial can show what is wrong.
	wrongFor = 2 * time.Second
	// After this many failures in a row to get ready, a gateway is given only wrongFor.
	fullChances = 2
)

// awaitReady waits for a replica's first valid reply, or for its own probe to pass.
func (p *Part) awaitReady(r *replica) error {
	ctx := p.ctx
	probe, err := p.readiness(r)
	if err != nil {
		return err
	}
	patience := cmp.Or(p.gateway.StartTimeout.D(), startTimeout)
	if p.gateway.Kind == scenario.Running {
		patience = cmp.Or(p.gateway.StartTimeout.D(), runningTimeout)
	} else if p.gateway.Stages.Has("cache") {
		patience = cmp.Or(p.gateway.StartTimeout.D(), loadingTimeout)
	}
	name := p.Gateway + p.Params.String()
	if p.rig.stillborn[name] >= fullChances {
		patience = min(patience, wrongFor)
	}
	began, lastCredible := time.Now(), time.Now()
	for pause := 2 * time.Millisecond; ; pause = min(pause*5/4, 100*time.Millisecond) {
		class, cause := probe(ctx)
		if class != load.Invalid {
			lastCredible = time.Now()
		}
		if class == load.OK || time.Since(lastCredible) > wrongFor {
			p.rig.stillborn[name] = 0
			return nil
		}
		if time.Since(began) > patience {
			p.rig.stillborn[name]++
			return failure{fmt.Sprintf("it was not ready after %v; the last try gave %s", patience, cause), r.process}
		}
		if !monitor.SleepUntil(ctx, time.Now().Add(pause)) {
			return ctx.Err()
		}
	}
}

func (p *Part) readiness(r *replica) (func(context.Context) (load.Class, string), error) {
	spec := p.loadSpec([]Node{r.node(0)})
	switch {
	case p.gateway.Ready == scenario.ReadyTCP:
		location, port, err := config.ParseURL(r.origin)
		return func(ctx context.Context) (load.Class, string) {
			conn, err := (&net.Dialer{Timeout: spec.Timeout}).DialContext(ctx, "tcp", net.JoinHostPort(location.Hostname(), strconv.Itoa(int(port))))
			if err != nil {
				return load.Connection, err.Error()
			}
			_ = conn.Close()
			return load.OK, ""
		}, err
	case p.gateway.Ready != "":
		spec.Requests = []scenario.Request{{Weight: 1, Method: http.MethodGet, Path: p.gateway.Ready, Header: p.gateway.Headers.Over(nil)}}
	case p.gateway.Kind == scenario.BuiltIn:
		// Every flow and stage refuses this without calling a backend, which a scenario may have made slow or faulty.
		refusals := scenario.Expect{Status: []int{http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound}}
		spec.Requests = []scenario.Request{{Weight: 1, Method: http.MethodConnect, Path: "/", Expect: refusals}}
		prober, err := load.NewProber(spec)
		return func(ctx context.Context) (load.Class, string) {
			if _, err := r.fetch(ctx, gateways.ReadyPath); err != nil {
				return load.Connection, err.Error()
			}
			return prober.Probe(ctx)
		}, err
	}
	prober, err := load.NewProber(spec)
	return prober.Probe, err
}
