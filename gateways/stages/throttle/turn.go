package throttle

import (
	"container/list"
	"net/http"
	"strconv"
	"time"

	"gatebench/gateways/flow"
)

const (
	// lookEvery is how often a waiter comes back to see whether its caller is still there.
	lookEvery = 250 * time.Millisecond
	// longestPause keeps one wild Retry-After from closing a limiter for good.
	longestPause = time.Hour
)

// Turn is one call's place with its limiter. The zero value is ready to Join.
type Turn struct {
	zone     *zone
	name     string
	limiter  *limiter
	place    *list.Element
	deadline time.Time
	wake     func()
}

func busy(reason string, retryAfter time.Duration) *flow.Refusal {
	return &flow.Refusal{Status: http.StatusServiceUnavailable, Reason: reason, RetryAfter: max(retryAfter, time.Second)}
}

// Join asks for a turn. A zero until means go; otherwise call Wait at that time, or as soon as wake is called.
func (t *Turn) Join(table Table, host, port, decodedPath string, wake func(), now time.Time) (until time.Time, refusal *flow.Refusal) {
	z, name := table.match(host, port, decodedPath)
	if *t = (Turn{}); z == nil || z.Control == ban {
		return until, &flow.Refusal{Status: http.StatusForbidden, Reason: "Forbidden"}
	} else if z.Control == pass {
		return until, nil
	}
	z.mutex.Lock()
	defer z.mutex.Unlock()
	l := z.limiter(name, now)
	if l == nil {
		return until, busy("too many limiters are in use", z.window)
	}
	*t = Turn{zone: z, name: name, limiter: l, deadline: now.Add(z.maxWait), wake: wake}
	if l.waiting.Len() == 0 && !z.opens(l).After(now) {
		z.release(l, now)
		return until, nil
	}
	if l.waiting.Len() >= z.queue {
		return until, busy("too many calls are waiting for their turn", z.opens(l).Sub(now))
	}
	t.place = l.waiting.PushBack(t)
	return t.advance(now)
}

// Wait is Join for a call that is already waiting. One whose caller has gone leaves without using a turn.
func (t *Turn) Wait(gone bool, now time.Time) (until time.Time, refusal *flow.Refusal) {
	t.zone.mutex.Lock()
	defer t.zone.mutex.Unlock()
	if gone {
		t.leave()
		return until, busy("the caller has gone", 0)
	}
	return t.advance(now)
}

func (t *Turn) advance(now time.Time) (until time.Time, refusal *flow.Refusal) {
	opens, first := t.zone.opens(t.limiter), t.limiter.waiting.Front() == t.place
	switch {
	case first && !opens.After(now):
		t.zone.release(t.limiter, now)
		t.leave()
		return until, nil
	case opens.After(t.deadline) || !now.Before(t.deadline):
		t.leave()
		return until, busy("the call's turn would come too late", opens.Sub(now))
	case !first:
		opens = t.deadline
	}
	return now.Add(min(opens.Sub(now), lookEvery)), nil
}

func (t *Turn) leave() {
	waiting := &t.limiter.waiting
	wasFirst := waiting.Front() == t.place
	if waiting.Remove(t.place); wasFirst && waiting.Len() > 0 {
		waiting.Front().Value.(*Turn).wake()
	}
}

// Report tells the limiter how the call was answered, so that it can obey a Retry-After.
func (t *Turn) Report(status int, retryAfter string, now time.Time) {
	if t.zone == nil || status != http.StatusTooManyRequests && status != http.StatusServiceUnavailable {
		return
	}
	var wait time.Duration
	if seconds, err := strconv.ParseFloat(retryAfter, 64); err == nil && seconds > 0 {
		wait = time.Duration(min(seconds, longestPause.Seconds()) * float64(time.Second))
	} else if date, err := http.ParseTime(retryAfter); err == nil {
		wait = min(date.Sub(now), longestPause)
	}
	t.zone.mutex.Lock()
	defer t.zone.mutex.Unlock()
	if l := t.zone.limiter(t.name, now); l != nil && wait > 0 { // t's own may have been dropped during a long call
		t.zone.pause(l, now.Add(wait))
	}
}
