package histogram

import (
	"encoding/json"
	"errors"
	"slices"
	"testing"
	"time"

	"gatebench/internal/testkit"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestFarTailMatchesASortAfterStoringAndMerging(t *testing.T) {
	samples := slices.Repeat([]time.Duration{10 * time.Millisecond}, 99_980)
	for i := range 20 {
		samples = append(samples, time.Duration(i+1)*100*time.Millisecond+7)
	}
	var halves [2]Histogram
	for i, sample := range samples {
		halves[i%2].Record(sample)
	}
	var merged Histogram
	for _, half := range append(halves[:], Histogram{}) {
		text, err := json.Marshal(half)
		require.NoError(t, err)
		var read Histogram
		require.NoError(t, json.Unmarshal(text, &read))
		merged.Merge(read)
	}
	require.EqualValues(t, len(samples), merged.Count())
	require.InEpsilon(t, samples[99_989], merged.Percentile(99.99), 0.001)
	require.Equal(t, samples[99_999], merged.Max())
}

func TestNoValueIsDropped(t *testing.T) {
	var h Histogram
	h.Record(-time.Second)
	h.Record(1000 * time.Hour)
	require.EqualValues(t, 2, h.Count())
}

func TestStoringAndMergingLoseNothing(t *testing.T) {
	testkit.Property(t, func(t *rapid.T) {
		var whole, merged Histogram
		for _, part := range rapid.SliceOfN(rapid.SliceOf(rapid.Int64Range(0, int64(longest))), 1, 4).Draw(t, "parts") {
			var own, read Histogram
			for _, d := range part {
				own.Record(time.Duration(d))
				whole.Record(time.Duration(d))
			}
			text, err := json.Marshal(own)
			require.NoError(t, errors.Join(err, json.Unmarshal(text, &read)))
			require.Equal(t, own.Percentile(50), read.Percentile(50))
			merged.Merge(read)
		}
		require.Equal(t, whole.Count(), merged.Count())
		for _, p := range []float64{1, 50, 99, 100} {
			require.Equal(t, whole.Percentile(p), merged.Percentile(p))
		}
	})
}
