package rig

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"gatebench/bench/load"
	"gatebench/bench/monitor"
	"gatebench/bench/record"
	"gatebench/gateways/stages/cache"
	"gatebench/internal/config"
	"gatebench/internal/sieve"
	"gatebench/mocks"
)

// MaxSteal is the share of CPU time that the hypervisor may take before a trial counts as disturbed.
const MaxSteal = 0.05

// measurement is what Measure leaves for Collect.
type measurement struct {
	watch    *monitor.Watch
	runtimes *runtimeReader
	// The groups that are watched are in this order, with the gateway's last.
	drivers, mocks, stores int
}

func (p *Part) measure(step Step, start time.Time) error {
	m := &measurement{runtimes: newRuntimeReader(p.replicas), drivers: len(p.drivers), stores: len(p.stores)}
	var groups []*monitor.Group
	for _, d := range p.drivers {
		groups = append(groups, monitor.Process(d.pid))
	}
	if p.mocks != nil {
		groups, m.mocks = append(groups, monitor.Process(p.mocks.pid)), 1
	}
	began := time.Now()
	m.watch, p.watched = monitor.Begin(slices.Concat(groups, p.stores, p.gatewayGroups())), m
	if p.Scenario.Fleet == nil {
		start = start.Add(time.Since(began)) // there is no other host to keep time with
	}

	window := monitor.Window{From: start.Add(p.Warmup()), Until: start.Add(p.Warmup() + p.Window)}
	if p.mocks != nil {
		if err := tell(p.mocks, mocks.Window{Start: start, From: window.From, Until: window.Until, Changes: p.mockChanges(), Subscribers: p.subscribers(step.Nodes)}); err != nil {
			return err
		}
	}
	for _, d := range p.drivers {
		if err := tell(d.role, start); err != nil {
			return err
		}
	}
	m.watch.Measure(p.ctx, window, append(p.placement.gateway(p.gateway.Copies()), p.placement.rig...), func() { m.runtimes.read(p.ctx) })
	p.scheduleKills(step.Nodes, window.From)
	profiled := p.profile(window)

	for i, d := range p.drivers {
		result, err := hear[load.Result](d.role)
		if err != nil {
			p.abort(err)
		} else if i == 0 {
			p.record.Load = result
		} else {
			p.record.Load.Merge(&result)
		}
	}
	monitor.SleepUntil(p.ctx, window.Until)
	return <-profiled
}

// subscribers are the caches that this host's source sends webhooks to.
func (p *Part) subscribers(nodes []Node) (all []sieve.Subscriber) {
	for _, e := range p.gateway.Stages {
		for _, node := range nodes {
			if e.Cache != nil && e.Cache.Mode != cache.Expiring && p.cast.Mocks[node.Mocks] == p.rig.name {
				all = append(all, sieve.Subscriber{URL: "http://" + node.Admin + "/webhooks", Key: cmp.Or(config.Expand(e.Cache.ApplicationKey), p.Scenario.Token)})
			}
		}
	}
	return all
}

// scheduleKills takes the replicas from the last, on whichever host that is, and always leaves one.
func (p *Part) scheduleKills(nodes []Node, windowStart time.Time) {
	for _, event := range p.events() {
		if event.Kill == "" || len(nodes) < 2 {
			continue
		}
		victim := nodes[len(nodes)-1]
		nodes = nodes[:len(nodes)-1]
		for _, r := range p.replicas {
			go func() {
				if r.origin == victim.Origin && monitor.SleepUntil(p.ctx, windowStart.Add(event.At.D())) {
					r.kill()
				}
			}()
		}
	}
}

func (p *Part) collect() (files []string, err error) {
	m, r := p.watched, p.record
	usages, machine := m.watch.Finish()
	for _, s := range p.servers {
		if s.gone() {
			return nil, Lost(fmt.Sprintf("%s died (%s)", s.kind, s.how))
		}
	}
	take := func(n int) []monitor.Usage {
		taken := usages[:n]
		usages = usages[n:]
		return taken
	}
	r.Driver, r.MockUsage, r.StoreCPU = monitor.Sum(take(m.drivers)), monitor.Sum(take(m.mocks)), monitor.Sum(take(m.stores)).CPU
	r.Replicas, r.Runtime, r.Steal, r.Busy, r.MemoryUsed = usages, m.runtimes.change(), machine.Steal, machine.Busy, machine.MemoryUsed
	if r.Crowded = r.Crowded || p.crowded(); r.Steal > MaxSteal {
		r.Disturbed = fmt.Sprintf("the hypervisor took %.0f%% of the CPU time", 100*r.Steal)
	}
	if machine.Late > max(p.Window/20, 50*time.Millisecond) {
		r.Disturbed = fmt.Sprintf("the harness read the CPU time %v late", machine.Late.Round(time.Millisecond))
	}
	causes := map[string]int64{}
	for cause, count := range r.Load.Causes {
		causes[p.Scenario.Secrets.Scrub(cause)] += count
	}
	r.Load.Causes = causes
	for _, d := range p.drivers {
		if ending := p.rawEnding(d); ending != "" {
			files = append(files, ending)
		}
	}
	if p.profiles() {
		files = append(files, cpuProfile, heapProfile)
	}
	if p.mocks != nil {
		_ = p.mocks.input.Close()
		r.Mocks, err = hear[[]mocks.Stats](p.mocks)
	}
	return files, err
}

// crowded looks for another run's driver. In a fleet, that could be a neighbour in the same trial.
func (p *Part) crowded() bool {
	return p.Scenario.Fleet == nil && slices.ContainsFunc(monitor.Running("gatebench", DriverCommand), func(pid int32) bool { return int(pid) != p.drivers[0].pid })
}

// profiles reports whether this host has the replica that is profiled.
func (p *Part) profiles() bool {
	return p.Purpose == record.Profile && p.cast.Gateways[0] == p.rig.name
}
