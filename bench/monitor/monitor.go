// Package monitor measures what groups of processes use during a trial.
package monitor

import (
	"context"
	"runtime"
	"sync"
	"time"
)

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
	memoryUsed     uint64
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
		w.memoryUsed = memoryUsed()
		atEdge()
	})
}

// Finish waits for the window to end, unless Measure's context has. It gives each group's Usage,
// and the whole machine's.
func (w *Watch) Finish() ([]Usage, MachineUsage) {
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
	return w.usages, MachineUsage{
		Steal: w.last.machine.StealSince(w.first.machine), Busy: w.last.machine.BusySince(w.first.machine),
		MemoryUsed: w.memoryUsed, Late: w.last.late,
	}
}

// edge is the readings at one end of the window.
type edge struct {
	at      []time.Time
	cpu     []time.Duration
	late    time.Duration
	machine MachineTimes
}

func readEdge(ctx context.Context, at time.Time, groups []*Group, cpus []int) (e edge) {
	SleepUntil(ctx, at)
	for _, group := range groups {
		e.cpu, e.at = append(e.cpu, group.cpu()), append(e.at, time.Now())
	}
	e.late = time.Since(at)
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
