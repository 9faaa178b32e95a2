package flow

import (
	"sync"
	"time"
)

// Guard keeps one sick backend from taking the gateway down with it, as Hystrix does: a limit on calls in
// flight, and a circuit breaker. Both refuse at once, so that requests hold no worker while they are doomed.
type Guard struct {
	// Limit is the most calls in flight; 0 is no limit.
	Limit int
	// The breaker opens when, of the last Calls calls, the share Failures have failed. It then refuses calls
	// for OpenFor, and closes if one trial call succeeds. With Calls at 0 there is no breaker.
	Calls    int
	Failures float64
	OpenFor  time.Duration

	mutex     sync.Mutex
	inFlight  int
	recent    []bool // a ring of outcomes, true for a failure
	seen      int
	failed    int
	openUntil time.Time // zero while closed
	trying    bool
	// era changes when the breaker opens, so that calls from before cannot open it again.
	era int
}

type admission struct {
	guard *Guard
	era   int
	trial bool
}

func (g *Guard) admit(now time.Time) (admitted admission, refusal string) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	open := !g.openUntil.IsZero()
	switch {
	case open && (g.trying || now.Before(g.openUntil)):
		return admission{}, "a backend's circuit breaker is open"
	case g.Limit > 0 && g.inFlight >= g.Limit:
		return admission{}, "a backend has too many calls in flight"
	}
	g.inFlight++
	g.trying = open
	return admission{g, g.era, open}, ""
}

func (g *Guard) settle(admitted admission, failed bool, now time.Time) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	g.inFlight--
	switch {
	case g.Calls == 0 || admitted.era != g.era:
	case admitted.trial && !failed:
		g.openUntil = time.Time{}
	case admitted.trial || g.trips(failed):
		g.era++
		g.openUntil, g.trying, g.recent, g.seen, g.failed = now.Add(g.OpenFor), false, nil, 0, 0
	}
}

func (g *Guard) trips(failed bool) bool {
	if g.recent == nil {
		g.recent = make([]bool, g.Calls)
	}
	slot := &g.recent[g.seen%g.Calls]
	if *slot {
		g.failed--
	}
	if *slot = failed; failed {
		g.failed++
	}
	g.seen++
	return g.seen >= g.Calls && float64(g.failed) >= g.Failures*float64(g.Calls)
}
