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
	"gatebench/internal/config"
)

const (
	startTimeout = 30 * time.Second
	// runningTimeout is for a gateway that should be up already, and only has to find the new mocks.
	runningTimeout = 5 * time.Second
	// A gateway that keeps answering wrongly for this long is let in, so that the trial can show what is wrong.
	wrongFor = 2 * time.Second
	// After this many failures in a row to get ready, a gateway is given only wrongFor.
	fullChances = 2
)

// awaitReady waits for a replica's first valid reply, or for its own probe to pass.
func (a *attempt) awaitReady(ctx context.Context, r *replica) error {
	probe, err := a.readiness(r)
	if err != nil {
		return err
	}
	patience := cmp.Or(a.gateway.StartTimeout.D(), startTimeout)
	if a.gateway.Kind == scenario.Running {
		patience = cmp.Or(a.gateway.StartTimeout.D(), runningTimeout)
	}
	name := a.Gateway + a.Params.String()
	if a.rig.stillborn[name] >= fullChances {
		patience = min(patience, wrongFor)
	}
	began, lastCredible := time.Now(), time.Now()
	for pause := 2 * time.Millisecond; ; pause = min(pause*5/4, 100*time.Millisecond) {
		class, cause := probe(ctx)
		if class != load.Invalid {
			lastCredible = time.Now()
		}
		if class == load.OK || time.Since(lastCredible) > wrongFor {
			a.rig.stillborn[name] = 0
			return nil
		}
		if time.Since(began) > patience {
			a.rig.stillborn[name]++
			return failure{fmt.Sprintf("it was not ready after %v; the last try gave %s", patience, cause), r.process}
		}
		if !monitor.SleepUntil(ctx, time.Now().Add(pause)) {
			return ctx.Err()
		}
	}
}

func (a *attempt) readiness(r *replica) (func(context.Context) (load.Class, string), error) {
	spec := a.loadSpec()
	spec.Endpoints = []string{r.origin}
	switch {
	case a.gateway.Ready == scenario.ReadyTCP:
		location, port, err := config.ParseURL(r.origin)
		return func(ctx context.Context) (load.Class, string) {
			conn, err := (&net.Dialer{Timeout: spec.Timeout}).DialContext(ctx, "tcp", net.JoinHostPort(location.Hostname(), strconv.Itoa(int(port))))
			if err != nil {
				return load.Connection, err.Error()
			}
			_ = conn.Close()
			return load.OK, ""
		}, err
	case a.gateway.Ready != "":
		spec.Requests = []scenario.Request{{Weight: 1, Method: http.MethodGet, Path: a.gateway.Ready, Header: a.gateway.Headers.Over(nil)}}
	case a.gateway.Kind == scenario.BuiltIn:
		// Both flows refuse this without calling a backend, which a scenario may have made slow or faulty.
		refusals := scenario.Expect{Status: []int{http.StatusBadRequest, http.StatusNotFound}}
		spec.Requests = []scenario.Request{{Weight: 1, Method: http.MethodConnect, Path: "/", Expect: refusals}}
	}
	prober, err := load.NewProber(spec)
	return prober.Probe, err
}
