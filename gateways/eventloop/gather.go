package eventloop

import "time"

// Multiplexing saves system calls only when a turn has several calls to put in one write, and a loop that
// wakes for every event has one. So a busy loop spaces its turns out, as a network card spaces its interrupts.
const (
	// waitPerGap keeps the gap a small part of what a backend call takes anyway.
	waitPerGap = 40
	// worthGathering is how many replies a gap has to collect, on average, to pay for its timer.
	worthGathering = 3
	// smoothing is roughly how many calls the mean wait is taken over.
	smoothing = 64
)

// gatherer chooses the gap between a loop's turns.
type gatherer struct {
	longest  time.Duration // 0 turns gathering off
	inFlight int
	meanWait time.Duration
}

func (g *gatherer) called() { g.inFlight++ }

// answered returns the gap to keep from now on.
func (g *gatherer) answered(wait time.Duration) time.Duration {
	g.inFlight--
	g.meanWait += (wait - g.meanWait) / smoothing
	gap := min(g.meanWait/waitPerGap, g.longest)
	if time.Duration(g.inFlight)*gap < worthGathering*g.meanWait {
		return 0
	}
	return gap
}
