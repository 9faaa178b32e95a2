package throttle

import (
	"container/list"
	"maps"
	"regexp"
	"sync"
	"time"
)

const (
	maxLimiters = 100_000
	tidyEvery   = time.Second
)

// zone's mutex covers all its limiters. They have no timers: the first waiter of each keeps the time.
type zone struct {
	Zone
	host, path      *regexp.Regexp
	port            string
	window, maxWait time.Duration
	queue           int

	mutex    sync.Mutex
	limiters map[string]*limiter
	tidied   time.Time
}

type limiter struct {
	waiting list.List // of *Turn
	// released is the sliding window's log. drained is when a bucket will be empty.
	released             []time.Time
	drained, pausedUntil time.Time
}

// limiter gives nil if the zone has too many.
func (z *zone) limiter(name string, now time.Time) *limiter {
	if now.Sub(z.tidied) > tidyEvery {
		z.tidied = now
		maps.DeleteFunc(z.limiters, func(_ string, l *limiter) bool {
			return l.waiting.Len() == 0 && now.After(l.drained) && now.After(l.pausedUntil)
		})
	}
	if z.limiters[name] == nil && len(z.limiters) < maxLimiters {
		z.limiters[name] = new(limiter)
	}
	return z.limiters[name]
}

func (z *zone) interval() time.Duration { return z.window / time.Duration(z.Rate) }

// opens is when the next call may leave.
func (z *zone) opens(l *limiter) (at time.Time) {
	switch {
	case z.Burst > 0:
		at = l.drained.Add(-time.Duration(z.Burst-1) * z.interval())
	case len(l.released) >= z.Rate:
		at = l.released[0].Add(z.window)
	}
	return later(at, l.pausedUntil)
}

func (z *zone) release(l *limiter, now time.Time) {
	if z.Burst > 0 {
		l.drained = later(l.drained, now).Add(z.interval())
		return
	}
	for len(l.released) > 0 && now.Sub(l.released[0]) >= z.window {
		l.released = l.released[1:]
	}
	l.released, l.drained = append(l.released, now), now.Add(z.window)
}

// pause also takes the upstream's bucket to be full at the pause's end, so that no burst follows it.
func (z *zone) pause(l *limiter, until time.Time) {
	if l.pausedUntil = later(l.pausedUntil, until); z.Burst > 0 {
		l.drained = later(l.drained, until.Add(time.Duration(z.Burst-1)*z.interval()))
	}
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
