package eventloop

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestOnlyABusyLoopWithSlowBackendsGathers(t *testing.T) {
	gap := func(longest, wait time.Duration, inFlight int) (gap time.Duration) {
		g := gatherer{longest: longest, inFlight: inFlight}
		for range 2000 {
			g.called()
			gap = g.answered(wait)
		}
		return gap
	}
	require.Equal(t, 400*time.Microsecond, gap(400*time.Microsecond, 20*time.Millisecond, 1000))
	require.InDelta(t, 25*time.Microsecond, gap(time.Millisecond, time.Millisecond, 1000), 10)
	require.Zero(t, gap(time.Millisecond, 20*time.Millisecond, 50), "too few calls to gather")
	require.Zero(t, gap(0, 20*time.Millisecond, 1000), "turned off")
}
