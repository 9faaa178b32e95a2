package analysis

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"gatebench/bench/record"
)

// Gated are the metrics that two runs are compared on. Total latency is not one: the mocks' waits would drown a change in it.
var Gated = []*Metric{Goodput, CPUPerRequest, AddedLatency}

const (
	// gateLevel is one-sided. It is stricter than 5% because a gate makes three tests for each gateway.
	gateLevel = 0.01
	power     = 0.8
	// latencyFloor, in milliseconds, is the least that a change in added latency is set against.
	// Without it, a few microseconds of the baseline's noise would be a large share.
	latencyFloor = 1.0
)

// Change is how a metric moved between two runs, as a share of its old value.
type Change struct {
	Gateway string
	Metric  *Metric
	// Point is nil for the test that pools a gateway's points.
	Point    *Point
	Old, New float64
	// Share's 95% interval is Low to High. Detectable is the smallest change that the gate would catch four times in five.
	// With too few rounds, all but Share are NaN.
	Share, Low, High, Detectable float64
	// P is two-sided.
	P float64
}

// Worsening is Share with the sign that makes worse positive.
func (c Change) Worsening() float64 {
	if c.Metric == Goodput {
		return -c.Share
	}
	return c.Share
}

// Tested reports whether there were enough rounds.
func (c Change) Tested() bool { return !math.IsNaN(c.P) }

// Significant reports whether the data shows a change at the 5% level.
func (c Change) Significant() bool { return c.P < 1-confidence }

// Exceeds reports whether the metric is worse by more than limit, and surely worse.
func (c Change) Exceeds(limit float64) bool { return c.Worsening() > limit && c.P/2 < gateLevel }

// Comparison is two runs side by side.
type Comparison struct {
	Points, Pooled []Change
	// Lost lists old points that the new run lacks or failed.
	Lost     []string
	Warnings []string
}

// Compare sets a new run against an old one.
func Compare(before, after *Summary) Comparison {
	c := Comparison{Warnings: differences(before.Run, after.Run)}
	for _, run := range [][2]string{{"old", before.Noise()}, {"new", after.Noise()}} {
		if run[1] != "" {
			c.Warnings = append(c.Warnings, fmt.Sprintf("in the %s run, %s, so a change may be the machine's", run[0], run[1]))
		}
	}
	counterparts := map[string]*Point{}
	for _, p := range after.Listed() {
		counterparts[p.String()] = p
		if p.Verdict == Failed {
			c.Lost = append(c.Lost, fmt.Sprintf("%v failed: %s", p, p.Reason))
		}
	}
	for _, points := range GroupBy(before.Listed(), ByGateway) {
		var pairs []pair
		for _, old := range points {
			switch next := counterparts[old.String()]; {
			case old.Purpose != record.Measure: // a search ends on a different rate each time
			case next == nil:
				c.Lost = append(c.Lost, fmt.Sprintf("%v is missing from the new run", old))
			case old.Verdict != Failed && next.Verdict != Failed:
				if pairs = append(pairs, pair{old, next}); old.Verdict == RigLimited || next.Verdict == RigLimited {
					c.Warnings = append(c.Warnings, fmt.Sprintf("%v was rig-limited, so its change may be the rig's", old))
				}
			}
		}
		for _, m := range Gated {
			c.add(m, pairs)
		}
	}
	return c
}

type pair struct{ old, next *Point }

func (c *Comparison) add(m *Metric, pairs []pair) {
	var testable []pair
	for _, p := range pairs {
		old, next := p.old.Of(m), p.next.Of(m)
		if old.Exists() && !next.Exists() {
			c.Lost = append(c.Lost, fmt.Sprintf("%v has no %s in the new run", p.old, m.Key))
		}
		if !old.Exists() || !next.Exists() || m != AddedLatency && old.Median == 0 {
			continue
		}
		change := measure(m, []pair{p})
		change.Point = p.old
		if c.Points = append(c.Points, change); change.Tested() {
			testable = append(testable, p)
		}
	}
	if len(testable) > 0 {
		c.Pooled = append(c.Pooled, measure(m, testable))
	}
}

// measure scales each point by its old median and averages the points within each round. Rounds are the
// units of Welch's test, as trials of one round share whatever the machine was doing at the time.
func measure(m *Metric, pairs []pair) Change {
	c := Change{Gateway: pairs[0].old.Gateway, Metric: m}
	var olds, news [][]float64
	for _, p := range pairs {
		old, next := p.old.Of(m), p.next.Of(m)
		scale := old.Median
		if m == AddedLatency {
			scale = max(scale, latencyFloor)
		}
		olds, news = append(olds, shares(old.Rounds, old.Median, scale)), append(news, shares(next.Rounds, old.Median, scale))
		c.Old += old.Median / float64(len(pairs))
		c.New += next.Median / float64(len(pairs))
	}
	old, next := roundMeans(olds), roundMeans(news)
	oldMean, oldVariance := stat.MeanVariance(old, nil)
	newMean, newVariance := stat.MeanVariance(next, nil)
	nan := math.NaN()
	c.Share, c.Low, c.High, c.Detectable, c.P = newMean-oldMean, nan, nan, nan, nan
	if min(len(old), len(next)) < MinRounds {
		return c
	}
	const leastError = 1e-9 // identical rounds would make the test divide by zero
	a, b := oldVariance/float64(len(old))+leastError, newVariance/float64(len(next))+leastError
	spread := math.Sqrt(a + b)
	t := distuv.StudentsT{Sigma: 1, Nu: (a + b) * (a + b) / (a*a/float64(len(old)-1) + b*b/float64(len(next)-1))}
	margin := t.Quantile((1+confidence)/2) * spread
	c.Low, c.High, c.P = c.Share-margin, c.Share+margin, 2*t.Survival(math.Abs(c.Share)/spread)
	c.Detectable = (t.Quantile(1-gateLevel) + t.Quantile(power)) * spread
	return c
}

func shares(rounds []float64, centre, scale float64) []float64 {
	scaled := make([]float64, len(rounds))
	for i, value := range rounds {
		scaled[i] = (value - centre) / scale
	}
	return scaled
}

func roundMeans(points [][]float64) []float64 {
	means := make([]float64, len(slices.MinFunc(points, func(a, b []float64) int { return len(a) - len(b) })))
	for round := range means {
		for _, rounds := range points {
			means[round] += rounds[round] / float64(len(points))
		}
	}
	return means
}

func differences(old, next record.Run) (warnings []string) {
	describe := func(m record.Machine) string {
		return fmt.Sprintf("%s, %d CPUs, %s/%s %s, %s", m.CPU, m.CPUs, m.OS, m.Arch, m.Kernel, m.Go)
	}
	if before, after := describe(old.Machine), describe(next.Machine); before != after {
		warnings = append(warnings, fmt.Sprintf("the machines differ: %s, then %s", before, after))
	}
	if old.Scenario != next.Scenario {
		warnings = append(warnings, fmt.Sprintf("the scenarios differ: %s, then %s", old.Scenario, next.Scenario))
	}
	for i := range max(len(old.Workload), len(next.Workload)) {
		if i >= min(len(old.Workload), len(next.Workload)) {
			return append(warnings, "the scenarios differ in their events or sweep")
		}
		if old.Workload[i] != next.Workload[i] {
			warnings = append(warnings, fmt.Sprintf("the scenarios differ: %q, then %q", old.Workload[i], next.Workload[i]))
		}
	}
	return warnings
}
