package mocks

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"gatebench/internal/config"
	"gatebench/internal/histogram"
	"gatebench/internal/testkit"
)

func TestDistributionsHaveTheirMedianTailAndMean(t *testing.T) {
	for text, want := range map[string][2]float64{
		"20ms": {20, 20}, "{min: 10ms, max: 30ms}": {20, 29.8}, "{dist: exponential, mean: 20ms}": {13.86, 92.1},
		"{dist: lognormal, median: 50ms, p99: 200ms}": {50, 200}, "{samples: delays.txt}": {10, 50},
	} {
		document, err := config.Parse("test", []byte("delay: "+text))
		require.NoError(t, err)
		dir, backend := t.TempDir(), Backend{}
		testkit.Write(t, dir, "delays.txt", "10ms\n10ms\n10ms\n50ms\n")
		require.NoError(t, config.First(config.Decode(document, &backend), backend.Resolve(dir)))
		var drawn histogram.Histogram
		for i, random := 0, rand.New(rand.NewPCG(1, 1)); i < 100_000; i++ {
			drawn.Record(backend.Delay.draw(random))
		}
		require.InEpsilonSlice(t, want[:], []float64{drawn.Percentile(50).Seconds() * 1e3, drawn.Percentile(99).Seconds() * 1e3}, 0.03, text)
		require.InEpsilon(t, backend.Delay.Expected(), drawn.Mean(), 0.02, text)
	}
}

func TestImpossibleDelaysAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"{min: 2s, max: 1s}": "less than min", "{median: 2s, p99: 1s}": "at least the median", "{dist: uniform, mean: 1s}": "takes min and max",
		"{dist: normal}": "did you mean", "{median: 1s}": "dist: is needed", "{samples: none.txt}": "no such file",
	} {
		document, err := config.Parse("test", []byte("delay: "+text))
		require.NoError(t, err)
		var backend Backend
		require.NoError(t, config.Decode(document, &backend))
		require.ErrorContains(t, backend.Resolve(t.TempDir()), want, text)
	}
}

func TestSamplesAsPeopleSaveThem(t *testing.T) {
	testkit.Property(t, func(t *rapid.T) {
		header, unit := "", "ms"
		if rapid.Bool().Draw(t, "header") {
			header, unit = rapid.SampledFrom([]string{"delay_ms", "Latency (ms)", `"MS"`}).Draw(t, "title"), rapid.SampledFrom([]string{"", " ms"}).Draw(t, "unit")
		}
		lines, want := []string{header, "# a comment"}, []time.Duration(nil)
		for _, n := range rapid.SliceOfN(rapid.IntRange(0, 9999), 1, 20).Draw(t, "samples") {
			lines, want = append(lines, fmt.Sprint(n, unit, rapid.SampledFrom([]string{"", " ", ","}).Draw(t, "tail"))), append(want, time.Duration(n)*time.Millisecond)
		}
		got, err := parseSamples([]byte(strings.Join(lines, rapid.SampledFrom([]string{"\n", "\r\n", "\r", "\n\n"}).Draw(t, "end"))))
		require.NoError(t, err)
		require.Equal(t, want, got)
	})
	for _, export := range []string{"time,latency_ms,note\n10:00,12.5,\"a, b\"\n", "id;Delay (ms)\n1;12.5", "latency_ms\tstatus\n12.5\t200"} {
		got, err := parseSamples([]byte(export))
		require.NoError(t, err)
		require.Equal(t, []time.Duration{12500 * time.Microsecond}, got)
	}
	for text, want := range map[string]string{"a_ms,b_ms\n1,2": "several columns", "id,ms\n1,2,5": "3 columns", "delays\n20": "line 2: 20 needs a unit", "ms\n1,5": "line 2", "1ms\nslow": "line 2", "ms\nNaN\n1": "line 2", "1ms\n#DIV/0!": "line 2", "": "no samples"} {
		_, err := parseSamples([]byte(text))
		require.ErrorContains(t, err, want)
	}
}

func FuzzSamples(f *testing.F) {
	f.Add([]byte("delay_ms\r\n1.5\r\n2ms\r\n"))
	f.Fuzz(func(t *testing.T, text []byte) {
		if samples, err := parseSamples(text); err == nil {
			require.GreaterOrEqual(t, slices.Min(samples), time.Duration(0))
		}
	})
}
