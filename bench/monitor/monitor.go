// Package monitor measures what groups of processes use during a trial.
package monitor

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"time"
)

// Usage is what a group of processes used. CPU times and switches cover the window.
type Usage struct {
	// CPU is from nanosecond clocks. User and System, which split it, are from 10 ms ticks.
	CPU      time.Duration `json:"cpu_ns"`
	User     time.Duration `json:"user_ns"`
	System   time.Duration `json:"system_ns"`
	Switches int64         `json:"context_switches"`
	// Idle is from before any load. Peak has the highest memory and counts from then on.
	Idle    Sample   `json:"idle"`
	Peak    Sample   `json:"peak"`
	Samples []Sample `json:"samples"`
}

// Sample is one look at a group. A figure that the platform does not give is 0.
type Sample struct {
	// At counts from the window's start. CPU, User, System and Switches are running totals.
	At       time.Duration `json:"at_ns"`
	CPU      time.Duration `json:"cpu_ns"`
	User     time.Duration `json:"user_ns"`
	System   time.Duration `json:"system_ns"`
	Switches int64         `json:"context_switches"`
	RSS      int64         `json:"rss_bytes"`
	Anon     int64         `json:"anon_bytes"`
	Threads  int           `json:"threads"`
	// Connections is open descriptors beyond those held when idle.
	Connections int `json:"connections"`
}

const (
	sampleEvery = 200 * time.Millisecond
	maxSamples  = 300
	// costFactor keeps sampling under a tenth of a core, however many threads there are to read.
	costFactor = 10
)

// Window is the span that is measured.
type Window struct {
	From, Until time.Time
}

// Watch is a measurement under way.
type Watch struct {
	groups         []*Group
	usages         []Usage
	began          time.Time
	window         Window
	first, last    edge
	sampler, edges sync.WaitGroup
	stopSampling   context.CancelFunc
}

// Begin takes the idle sample of each group.
func Begin(groups []*Group) *Watch {
	w := &Watch{groups: groups, usages: make([]Usage, len(groups)), began: time.Now()}
	w.sample()
	return w
}

func (w *Watch) sample() {
	for i, group := range w.groups {
		if s, alive := group.sample(); alive {
			s.At = time.Since(w.began)
			w.usages[i].Samples = append(w.usages[i].Samples, s)
		}
	}
}

// Measure samples in the background until Finish. atEdge runs just before the window and just after it.
func (w *Watch) Measure(ctx context.Context, window Window, cpus []int, atEdge func()) {
	var sampling context.Context
	sampling, w.stopSampling = context.WithCancel(ctx)
	w.window = window
	w.sampler.Go(func() {
		runtime.LockOSThread() // never unlocked, so the thread ends with the goroutine
		yieldToEverything()
		interval := max(sampleEvery, time.Until(window.Until)/maxSamples)
		for next := time.Now().Add(interval); SleepUntil(sampling, next); {
			began, spent := time.Now(), threadCPU()
			w.sample()
			next = began.Add(max(interval, costFactor*(threadCPU()-spent)))
		}
	})
	w.edges.Go(func() {
		const lead = 20 * time.Millisecond
		SleepUntil(ctx, window.From.Add(-lead))
		atEdge()
		w.first = readEdge(ctx, window.From, w.groups, cpus)
		w.last = readEdge(ctx, window.Until, w.groups, cpus)
		atEdge()
	})
}

// Finish waits for the window to end, unless Measure's context has. It gives each group's Usage,
// and the share of the window that the hypervisor took from the CPUs.
func (w *Watch) Finish() (usages []Usage, steal float64) {
	w.edges.Wait()
	w.stopSampling()
	w.sampler.Wait()
	w.sample()
	length := w.window.Until.Sub(w.window.From)
	for i := range w.usages {
		u := &w.usages[i]
		for j := range u.Samples {
			u.Samples[j].At -= w.window.From.Sub(w.began)
		}
		// A reading may come late, so scale from the time that really passed.
		passed := max(w.last.at[i].Sub(w.first.at[i]), 1)
		u.CPU = time.Duration(float64(w.last.cpu[i]-w.first.cpu[i]) * float64(length) / float64(passed))
		u.summarise(length)
	}
	return w.usages, w.last.machine.StealSince(w.first.machine)
}

// edge is the readings at one end of the window.
type edge struct {
	at      []time.Time
	cpu     []time.Duration
	machine MachineTimes
}

func readEdge(ctx context.Context, at time.Time, groups []*Group, cpus []int) (e edge) {
	SleepUntil(ctx, at)
	for _, group := range groups {
		e.cpu, e.at = append(e.cpu, group.cpu()), append(e.at, time.Now())
	}
	e.machine = ReadMachineTimes(cpus)
	return e
}

// SleepUntil reports whether the time came before ctx ended.
func SleepUntil(ctx context.Context, at time.Time) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(time.Until(at)):
		return true
	}
}

func (u *Usage) summarise(window time.Duration) {
	if len(u.Samples) == 0 {
		return
	}
	held := u.Samples[0].Connections
	for i := range u.Samples {
		s := &u.Samples[i]
		s.Connections = max(s.Connections-held, 0)
		u.Peak.RSS, u.Peak.Anon = max(u.Peak.RSS, s.RSS), max(u.Peak.Anon, s.Anon)
		u.Peak.Threads, u.Peak.Connections = max(u.Peak.Threads, s.Threads), max(u.Peak.Connections, s.Connections)
	}
	from, until := u.totalsAt(0), u.totalsAt(window)
	u.Idle, u.User, u.System, u.Switches = u.Samples[0], until.User-from.User, until.System-from.System, until.Switches-from.Switches
}

// totalsAt interpolates the running totals. At the window's end it carries on the rate from before,
// as the next sample is from after the load has stopped.
func (u *Usage) totalsAt(at time.Duration) Sample {
	next := slices.IndexFunc(u.Samples, func(s Sample) bool { return s.At >= at })
	switch {
	case next < 0:
		return u.Samples[len(u.Samples)-1]
	case next == 0:
		return u.Samples[0]
	}
	before, after := u.Samples[next-1], u.Samples[next]
	if at > 0 && next > 1 && before.At > at/2 {
		after = u.Samples[next-2]
	}
	part := float64(at-before.At) / float64(after.At-before.At)
	return Sample{
		User:     before.User + time.Duration(part*float64(after.User-before.User)),
		System:   before.System + time.Duration(part*float64(after.System-before.System)),
		Switches: before.Switches + int64(part*float64(after.Switches-before.Switches)),
	}
}
