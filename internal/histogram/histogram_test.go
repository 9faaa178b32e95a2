package histogram

import (
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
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
