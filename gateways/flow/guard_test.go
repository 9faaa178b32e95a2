package flow

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestBreakerOpensTriesOnceAndCloses(t *testing.T) {
	g, now := &Guard{Calls: 4, Failures: 0.5, OpenFor: time.Second}, time.Unix(1, 0)
	call := func(fails bool) (refused bool) {
		admitted, refusal := g.admit(now)
		if refusal == "" {
			g.settle(admitted, fails, now)
		}
		return refusal != ""
	}
	straggler, _ := g.admit(now)
	for _, fails := range []bool{true, false, false, false, true, false, true} {
		require.False(t, call(fails))
	}
	require.True(t, call(false), "two of the last four failed")

	now = now.Add(time.Second)
	require.False(t, call(true), "a trial call")
	require.True(t, call(false), "which failed")

	now = now.Add(time.Second)
	trial, _ := g.admit(now)
	require.True(t, call(false), "one trial at a time")
	g.settle(trial, false, now)
	g.settle(straggler, true, now)
	for _, fails := range []bool{true, false, false, false} {
		require.False(t, call(fails), "a failure from before it opened does not count")
	}
	require.Zero(t, g.inFlight)
}
