package loop

import (
	"sync/atomic"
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

func TestJobsRunSideBySideUpToTheBound(t *testing.T) {
	l, err := New()
	require.NoError(t, err)
	var running atomic.Int64
	release, left := make(chan struct{}), 3*maxJobs
	for range left {
		l.Offload(func() {
			running.Add(1)
			<-release
		}, func() {
			if left--; left == 0 {
				l.Stop()
			}
		})
	}
	ended := make(chan error)
	go func() { ended <- l.Run() }()
	require.Eventually(t, func() bool { return running.Load() == maxJobs }, 10*time.Second, time.Millisecond)
	require.Never(t, func() bool { return running.Load() > maxJobs }, 50*time.Millisecond, time.Millisecond)
	close(release)
	require.NoError(t, <-ended)
}
