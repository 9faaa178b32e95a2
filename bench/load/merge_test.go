package load

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"gatebench/bench/scenario"
	"gatebench/internal/histogram"
)

func TestDriversTogetherKeepOneEvenSchedule(t *testing.T) {
	whole := Spec{Level: scenario.Level{Rate: 300}, Window: time.Second}
	var due []time.Duration
	for i := range 3 {
		own := newSchedule(whole.Split(Share{i, 3}))
		for hits := uint64(0); ; hits++ {
			at, stop := own.Pace(0, hits)
			if stop {
				break
			}
			due = append(due, at)
		}
	}
	require.Len(t, due, 300)
	slices.Sort(due)
	for i := 1; i < len(due); i++ {
		require.InDelta(t, time.Second/300, due[i]-due[i-1], 10)
	}
	require.Equal(t, []int{4, 3, 3}, []int{Share{0, 3}.Whole(10), Share{1, 3}.Whole(10), Share{2, 3}.Whole(10)})
}

func TestMergedPercentilesAreNotAverages(t *testing.T) {
	var merged Result
	for latency, n := range map[time.Duration]int64{time.Millisecond: 900, time.Second: 100} {
		own := Result{Timeline: []Slice{{OK: n, P50: latency, P99: latency, Latency: histogram.Coarse()}}}
		own.Latency.RecordMany(latency, n)
		own.Timeline[0].Latency.RecordMany(latency, n)
		merged.Merge(&own)
	}
	slice := merged.Timeline[0]
	require.InEpsilonSlice(t, []time.Duration{time.Millisecond, time.Second, time.Millisecond, time.Second},
		[]time.Duration{merged.Latency.Percentile(50), merged.Latency.Percentile(99), slice.P50, slice.P99}, 0.01)
	require.EqualValues(t, 1000, slice.OK)
}
