package rig

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"net/url"
	"slices"
	"strings"

	"gatebench/bench/load"
	"gatebench/bench/record"
	"gatebench/bench/scenario"
	"gatebench/gateways"
	"gatebench/internal/config"
	"gatebench/internal/message"
	"gatebench/mocks"
)

// directToMock is a baseline's stand-in for a gateway. The first mock answers as a one-hop proxy to it would.
var directToMock = scenario.Gateway{Config: gateways.Config{Flow: gateways.FlowProxy, Work: new(0)}}

// seed is the same for every gateway in a round, so that they all meet the same delays and arrivals.
func (a *attempt) seed() uint64 { return a.Scenario.Seed<<20 + uint64(a.Round) }

func (a *attempt) describe() {
	g, s, replicas := a.gateway, a.Scenario, a.gateway.Copies()
	subject := record.Subject{
		Kind: g.Kind, Model: g.Model, Flow: g.Flow, Work: *g.Work, Upstream: g.Upstream, Replicas: replicas,
		Workers: *cmp.Or(g.Workers, new(0)), Queue: g.Queue, Gather: cmp.Or(g.Gather, new(config.Duration)).D(),
		BackendLimit: g.BackendLimit, Breaker: g.Breaker != nil,
	}
	if m, _ := gateways.Find(g.Model); slices.Contains(m.Keys, "loops") {
		subject.Loops = *cmp.Or(g.Loops, new(len(a.placement.slot(0))))
	}
	if g.Kind == scenario.Command {
		subject.Program = fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(s.Secrets.Scrub(fmt.Sprint(g.Command, g.Template, g.Env)))))
	}
	if len(s.Backends) == 0 {
		subject.Flow, subject.Upstream = "", ""
	}
	if g.TLS || strings.HasPrefix(scenario.Expand(g.URL), "https") {
		subject.Front = "TLS"
	}
	if g.HTTP2 {
		subject.Front = strings.TrimSuffix("HTTP/2 over "+subject.Front, " over ")
	}
	setup := record.Setup{
		Driver: s.Load.Driver, Warmup: a.Warmup(), Window: a.Window, Timeout: s.Load.Timeout.D(), Wait: s.Wait(g),
		MaxInFlight: cmp.Or(s.Load.MaxInFlight, a.rig.host.InFlightBudget()),
		GatewayCPUs: len(a.placement.gateway(replicas)), RigCPUs: len(a.placement.rig), Placement: a.placement.describe(replicas),
		SharedWithRig: a.placement.shared(replicas), ReplicasShare: replicas > len(a.placement.slots),
	}
	if g.Kind == scenario.Running {
		setup.GatewayCPUs, setup.SharedWithRig, setup.Placement = 0, false, "gateway not pinned, rig on CPU "+formatCPUs(a.placement.rig)
	}
	for _, event := range a.events() {
		described := record.Event{At: event.At.D(), What: event.Describe()}
		if event.For > 0 {
			described.Until = (event.At + event.For).D()
		}
		setup.Events = append(setup.Events, described)
	}
	a.record.Subject, a.record.Setup = subject, setup
}

// events and phases are for gateways only: a baseline shows the rig at rest.
func (a *attempt) events() []scenario.Event {
	if a.Subject == nil {
		return nil
	}
	return a.Scenario.Events
}

func (a *attempt) phases() []scenario.Phase {
	if a.Subject == nil {
		return nil
	}
	return a.Scenario.Phases
}

func (a *attempt) mockChanges() (changes []mocks.Change) {
	for _, phase := range a.phases() {
		changes = append(changes, mocks.Change{At: phase.From, Backends: phase.Backends})
	}
	return changes
}

func (a *attempt) loadSpec() load.Spec {
	g, s, setup := a.gateway, a.Scenario, a.record.Setup
	spec := load.Spec{
		Driver: setup.Driver, HTTP2: g.HTTP2, Authorities: g.Authorities, Insecure: g.Insecure, Requests: a.requests(), Work: *g.Work,
		Level: a.Level, Poisson: s.Load.Arrivals == scenario.Poisson, Seed: a.seed(),
		Warmup: setup.Warmup, Window: setup.Window, Timeout: setup.Timeout,
		MaxInFlight: setup.MaxInFlight, Connections: s.Load.Connections, RequestsPerConnection: s.Load.RequestsPerConnection,
		RawFile: a.RawFile, RawName: cmp.Or(a.Gateway, string(a.Purpose)),
	}
	// Even arrivals can keep step with the profiler's clock, so that it never catches the gateway at work.
	spec.Poisson = spec.Poisson || a.Purpose == record.Profile
	for _, replica := range a.replicas {
		spec.Endpoints = append(spec.Endpoints, replica.origin)
	}
	for _, backend := range s.Route(g) {
		spec.Route = append(spec.Route, backend.Name)
	}
	for _, phase := range a.phases() {
		spec.RateChanges = append(spec.RateChanges, load.RateChange{At: phase.From, Rate: phase.Rate})
	}
	return spec
}

// requests fits the scenario's requests to this gateway: its path, its headers and its credentials.
func (a *attempt) requests() (requests []scenario.Request) {
	location, _ := url.Parse(scenario.Expand(a.gateway.URL)) // checked with the scenario
	if location.Path == "" || location.Path == "/" {
		if location.Path = "/"; len(a.Scenario.Backends) > 0 {
			location.Path = "/ingest"
		}
	}
	for _, request := range a.Scenario.Requests {
		if a.Subject == nil {
			if request.Expect = (scenario.Expect{}); !request.Proved {
				continue
			}
		}
		request.Path = cmp.Or(request.Path, location.RequestURI())
		request.Header = a.gateway.Headers.Over(a.Scenario.Load.Headers.Over(request.Header))
		if location.User != nil && request.Header.Get("Authorization") == nil {
			request.Header = message.Add(slices.Clip(request.Header), "Authorization", "Basic "+scenario.BasicCredentials(location.User))
		}
		requests = append(requests, request)
	}
	return requests
}
