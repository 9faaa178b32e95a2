package loop

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestTimersFireInOrderAndNeverEarly(t *testing.T) {
	l, err := New()
	require.NoError(t, err)
	var fired []string
	start := Clock()
	timer := func(name string, moves ...time.Duration) *Timer {
		timer := new(Timer)
		timer.Init(l, func() {
			if fired = append(fired, name); Clock() < start+moves[len(moves)-1]*time.Millisecond {
				t.Error(name, "fired early")
			}
			if name == "last" {
				l.Stop()
			}
		})
		for _, at := range moves {
			timer.Set(start + at*time.Millisecond)
		}
		return timer
	}
	timer("last", 1, 400)
	timer("brought forward", 5000, 2)
	timer("plain", 200)
	timer("stopped", 3).Stop()
	timer("released", 4).Release()
	require.NoError(t, l.Run())
	require.Equal(t, []string{"brought forward", "plain", "last"}, fired)
}

func TestAChainOfDeferredTasksDoesNotStarveTheLoop(t *testing.T) {
	l, err := New()
	require.NoError(t, err)
	var again func()
	again = func() { l.Defer(again) }
	l.Defer(again)
	ran := false
	l.Offload(func() { ran = true }, l.Stop)
	require.NoError(t, l.Run())
	require.True(t, ran)
}
