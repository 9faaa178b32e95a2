package analysis

import (
	"math"
	"slices"

	"golang.org/x/perf/benchmath"
)

const confidence = 0.95

// Figure is a metric over a point's rounds. Median is NaN if no round has it; Low and High,
// its 95% interval, are NaN with fewer than six rounds.
type Figure struct {
	Median, Low, High float64
	Rounds            []float64
}

func newFigure(rounds []float64) Figure {
	f := Figure{math.NaN(), math.NaN(), math.NaN(), slices.DeleteFunc(rounds, math.IsNaN)}
	if len(f.Rounds) == 0 {
		return f
	}
	summary := benchmath.AssumeNothing.Summary(f.sample(), confidence)
	if f.Median = summary.Center; !math.IsInf(summary.Lo, 0) && !math.IsInf(summary.Hi, 0) {
		f.Low, f.High = summary.Lo, summary.Hi
	}
	return f
}

func (f Figure) sample() *benchmath.Sample {
	return benchmath.NewSample(slices.Clone(f.Rounds), &benchmath.DefaultThresholds)
}

// Exists reports whether any round has the figure.
func (f Figure) Exists() bool { return len(f.Rounds) > 0 }

// HasInterval reports whether there were enough rounds for an interval.
func (f Figure) HasInterval() bool { return f.Exists() && !math.IsNaN(f.Low) }

// MinRounds is the fewest rounds on each side with which any difference can be significant.
const MinRounds = 4

// Testable reports whether a difference from this figure could be significant.
func (f Figure) Testable() bool { return len(f.Rounds) >= MinRounds }

// Differs reports whether the Mann-Whitney test separates two figures at the 5% level.
func (f Figure) Differs(other Figure) bool {
	return f.Testable() && other.Testable() && benchmath.AssumeNothing.Compare(f.sample(), other.sample()).P < 1-confidence
}
