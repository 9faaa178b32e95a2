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
func (p *Part) seed() uint64 { return p.Scenario.Seed<<20 + uint64(p.Round) }

func (p *Part) describe() { p.record.Subject, p.record.Setup = p.subject(), p.setup() }

func (p *Part) subject() record.Subject {
	g, s := p.gateway, p.Scenario
	subject := record.Subject{
		Kind: g.Kind, Model: g.Model, Flow: g.Flow, Work: *g.Work, Upstream: g.Upstream, Replicas: g.Copies(),
		Workers: *cmp.Or(g.Workers, new(0)), Queue: g.Queue, Gather: cmp.Or(g.Gather, new(config.Duration)).D(),
		BackendLimit: g.BackendLimit, Breaker: g.Breaker != nil,
	}
	for _, e := range g.Stages {
		subject.Stages = append(subject.Stages, e.Describe())
	}
	if m, _ := gateways.Find(g.Model); slices.Contains(m.Keys, "loops") {
		subject.Loops = *cmp.Or(g.Loops, new(len(p.placement.slot(0))))
	}
	if g.Kind == scenario.Command {
		subject.Program = fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(s.Secrets.Scrub(fmt.Sprint(g.Command, g.Template, g.Env)))))
	}
	if len(s.Backends) == 0 {
		subject.Flow, subject.Upstream = "", ""
	}
	if g.TLS || strings.HasPrefix(config.Expand(g.URL), "https") {
		subject.Front = "TLS"
	}
	if g.HTTP2 {
		subject.Front = strings.TrimSuffix("HTTP/2 over "+subject.Front, " over ")
	}
	if s.Fleet != nil && !p.hosts(p.cast.Gateways) {
		subject.Replicas = 0
	}
	return subject
}

func (p *Part) setup() record.Setup {
	g, s, replicas := p.gateway, p.Scenario, p.gateway.Copies()
	setup := record.Setup{
		Driver: s.Load.Driver, Warmup: p.Warmup(), Window: p.Window, Timeout: s.Load.Timeout.D(), Wait: s.Wait(g),
		MaxInFlight: cmp.Or(s.Load.MaxInFlight, p.rig.host.InFlightBudget()),
		GatewayCPUs: len(p.placement.gateway(replicas)), RigCPUs: len(p.placement.rig), Placement: p.placement.describe(replicas),
		SharedWithRig: p.placement.shared(replicas), ReplicasShare: replicas > len(p.placement.slots),
	}
	if g.Kind == scenario.Running {
		setup.GatewayCPUs, setup.SharedWithRig, setup.Placement = 0, false, "gateway not pinned, rig on CPU "+formatCPUs(p.placement.rig)
	}
	if s.Fleet != nil {
		p.fitToRoles(&setup)
	}
	for _, event := range p.events() {
		described := record.Event{At: event.At.D(), What: event.Describe()}
		if event.For > 0 {
			described.Until = (event.At + event.For).D()
		}
		setup.Events = append(setup.Events, described)
	}
	return setup
}

// fitToRoles takes out of a fleet host's setup the roles that it does not have.
func (p *Part) fitToRoles(setup *record.Setup) {
	for _, host := range p.cast.Drivers {
		if host == p.rig.name {
			setup.Drivers++
		}
	}
	switch {
	case !p.hosts(p.cast.Gateways):
		setup.GatewayCPUs, setup.SharedWithRig, setup.ReplicasShare, setup.Placement = 0, false, false, "rig on CPU "+formatCPUs(p.placement.rig)
	case setup.Drivers == 0 && !p.hosts(p.cast.Mocks):
		setup.RigCPUs, setup.SharedWithRig, setup.Placement = 0, false, "gateway on CPU "+formatCPUs(p.placement.gateway(p.gateway.Copies()))
	}
}

// events and phases are for gateways only: a baseline shows the rig at rest.
func (p *Part) events() []scenario.Event {
	if p.Subject == nil {
		return nil
	}
	return p.Scenario.Events
}

func (p *Part) phases() []scenario.Phase {
	if p.Subject == nil {
		return nil
	}
	return p.Scenario.Phases
}

func (p *Part) mockChanges() (changes []mocks.Change) {
	for _, phase := range p.phases() {
		changes = append(changes, mocks.Change{At: phase.From, Backends: phase.Backends})
	}
	return changes
}

func (p *Part) loadSpec(nodes []Node) load.Spec {
	g, s, setup := p.gateway, p.Scenario, p.record.Setup
	spec := load.Spec{
		Driver: setup.Driver, HTTP2: g.HTTP2, Authorities: g.Authorities, Insecure: g.Insecure, Requests: p.requests(), Work: *g.Work,
		Level: p.Level, Poisson: s.Load.Arrivals == scenario.Poisson, Seed: p.seed(),
		Warmup: setup.Warmup, Window: setup.Window, Timeout: setup.Timeout,
		MaxInFlight: setup.MaxInFlight, Connections: s.Load.Connections, RequestsPerConnection: s.Load.RequestsPerConnection,
		RawName: cmp.Or(p.Gateway, string(p.Purpose)),
	}
	// Even arrivals can keep step with the profiler's clock, so that it never catches the gateway at work.
	spec.Poisson = spec.Poisson || p.Purpose == record.Profile
	for _, node := range nodes {
		spec.Endpoints, spec.Authorities = append(spec.Endpoints, node.Origin), slices.Concat(spec.Authorities, node.Certificate)
	}
	if len(s.Backends) > 0 && s.Backends[0].Source != nil {
		spec.Dated = s.Backends[0].Source.Changes > 0
	}
	for _, backend := range s.Route(g) {
		spec.Route = append(spec.Route, backend.Name)
	}
	for _, phase := range p.phases() {
		spec.RateChanges = append(spec.RateChanges, load.RateChange{At: phase.From, Rate: phase.Rate})
	}
	return spec
}

// requests fits the scenario's requests to this gateway: its path, its headers and its credentials.
func (p *Part) requests() (requests []scenario.Request) {
	location, _ := url.Parse(config.Expand(p.gateway.URL)) // checked with the scenario
	if location.Path == "" || location.Path == "/" {
		if location.Path = "/"; len(p.Scenario.Backends) > 0 {
			location.Path = "/ingest"
		}
	}
	for _, request := range p.Scenario.Requests {
		if p.Subject == nil {
			if request.Expect = (scenario.Expect{}); !request.Proved {
				continue
			}
		}
		if p.gateway.Stages.Has(request.Refused.By) {
			request.Expect = request.Refused.Expect
		}
		request.Path = cmp.Or(request.Path, location.RequestURI())
		request.Header = p.gateway.Headers.Over(p.Scenario.Load.Headers.Over(request.Header))
		if location.User != nil && request.Header.Get("Authorization") == nil {
			request.Header = message.Add(slices.Clip(request.Header), "Authorization", "Basic "+scenario.BasicCredentials(location.User))
		}
		requests = append(requests, request)
	}
	return requests
}
