package keys

import "time"

// The windows, in the order that they are checked.
const (
	day = iota
	minute
	second
	windows
)

var (
	windowNames = [windows]struct{ unit, errorType, header string }{
		{"day", "QpdExceededError", "X-ApiaxleProxy-Qpd-Left"},
		{"minute", "QpmExceededError", "X-ApiaxleProxy-Qpm-Left"},
		{"second", "QpsExceededError", "X-ApiaxleProxy-Qps-Left"},
	}
	windowMillis = [windows]int64{86_400_000, 60_000, 1000}
	unlimited    = [windows]int{-1, -1, -1}
)

// runsPerWindow bounds a counter's memory, at the price of holding a call for up to a hundredth of the window too long.
const runsPerWindow = 100

// charge is the outcome of asking for a call.
type charge struct {
	// wait is 0 if the call was admitted. Otherwise exceeded is the window that refused it.
	wait     time.Duration
	exceeded int
	left     [windows]int
}

// counter is the calls that still count against one caller of one API. settle.lua keeps the same in Redis.
type counter [windows]window

// window is runs of calls, oldest first. Each counts until its last call is a window old, or for a day's until midnight.
type window struct {
	runs  []run
	total int
}

type run struct {
	expires int64 // epoch milliseconds
	calls   int
}

func nextMidnight(now time.Time) int64 {
	_, offset := now.Zone()
	local := now.UnixMilli() + int64(offset)*1000
	return now.UnixMilli() - local%windowMillis[day] + windowMillis[day]
}

// take counts a call in every window or, if one is full, in none.
func (c *counter) take(limits [windows]int, now time.Time) (result charge) {
	millis := now.UnixMilli()
	for i, limit := range limits {
		if w := &c[i]; limit >= 0 {
			if w.forget(millis); w.total >= limit {
				return charge{wait: time.Duration(w.untilRoom(limit, millis, windowMillis[i])) * time.Millisecond, exceeded: i}
			}
		}
	}
	for i, limit := range limits {
		if limit >= 0 {
			expires := millis + windowMillis[i]
			if i == day {
				expires = nextMidnight(now)
			}
			c[i].add(expires, windowMillis[i]/runsPerWindow)
			result.left[i] = limit - c[i].total
		}
	}
	return result
}

func (w *window) forget(now int64) {
	gone := 0
	for ; gone < len(w.runs) && w.runs[gone].expires <= now; gone++ {
		w.total -= w.runs[gone].calls
	}
	if gone > 0 {
		w.runs = append(w.runs[:0], w.runs[gone:]...)
	}
}

func (w *window) untilRoom(limit int, now, never int64) int64 {
	total := w.total
	for _, r := range w.runs {
		if total -= r.calls; total < limit {
			return r.expires - now
		}
	}
	return never
}

func (w *window) add(expires, grain int64) {
	if w.total++; len(w.runs) > 0 {
		if last := &w.runs[len(w.runs)-1]; last.expires/grain >= expires/grain {
			last.expires, last.calls = max(last.expires, expires), last.calls+1
			return
		}
	}
	w.runs = append(w.runs, run{expires, 1})
}
