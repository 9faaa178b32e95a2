package monitor

import (
	"slices"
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

// Sum adds groups that were sampled at about the same times.
func Sum(usages []Usage) (sum Usage) {
	for _, u := range usages {
		if len(u.Samples) == 0 {
			continue
		}
		sum.CPU, sum.User, sum.System, sum.Switches = sum.CPU+u.CPU, sum.User+u.User, sum.System+u.System, sum.Switches+u.Switches
		sum.Idle.add(u.Idle)
		sum.Peak.add(u.Peak)
		if sum.Samples == nil {
			sum.Samples = slices.Clone(u.Samples)
			continue
		}
		for i := range sum.Samples {
			sum.Samples[i].add(u.Samples[min(i, len(u.Samples)-1)])
		}
	}
	return sum
}

func (s *Sample) add(o Sample) {
	s.CPU, s.User, s.System, s.Switches = s.CPU+o.CPU, s.User+o.User, s.System+o.System, s.Switches+o.Switches
	s.RSS, s.Anon, s.Threads, s.Connections = s.RSS+o.RSS, s.Anon+o.Anon, s.Threads+o.Threads, s.Connections+o.Connections
}
