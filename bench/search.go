package bench

import (
	"math"

	"gatebench/bench/analysis"
	"gatebench/bench/record"
	"gatebench/bench/scenario"
)

const (
	searchGrowth = 4
	firstProbe   = 200.0
	maxHolds     = 5
)

// attemptRate runs one trial of a search.
type attemptRate func(purpose record.Purpose, rate float64) (*analysis.Point, error)

// search finds the highest rate that is carried, with short probes, and then holds it. It returns 0 if none is.
// Its steps depend only on their outcomes, so an interrupted search is resumed by replaying them.
func search(start float64, try attemptRate) (float64, error) {
	carried, refused := 0.0, math.Inf(1)
	for rate := start; refused > carried*analysis.SearchPrecision; {
		p, err := try(record.Probe, rate)
		if err != nil || p.Trials[0].Failure != "" && carried == 0 {
			return 0, err
		}
		if p.Carried() {
			carried = rate
		} else {
			refused = rate
		}
		if carried >= scenario.MaxRate {
			break
		}
		if rate = min(nextProbe(carried, refused, p), scenario.MaxRate); rate < 1 {
			return 0, nil
		}
	}
	// A backlog that grows slowly shows only in a long trial. Each failure steps down further than the last.
	for holds, step := 0, analysis.SearchPrecision; holds < maxHolds; holds++ {
		p, err := try(record.Hold, carried)
		if err != nil || p.Carried() {
			return carried, err
		}
		if carried = max(tidyUp(carried/step), scenario.MinRate); holds > 0 {
			step *= step
		}
	}
	return 0, nil
}

func nextProbe(carried, refused float64, last *analysis.Point) float64 {
	// What a saturated gateway got through is close to its capacity, which saves several halvings.
	hint := 0.98 * last.Of(analysis.Goodput).Median
	switch {
	case math.IsInf(refused, 1):
		return carried * searchGrowth
	case last.Verdict == analysis.Saturated && hint > carried*1.02 && hint < refused/analysis.SearchPrecision:
		return tidy(hint)
	case carried == 0:
		return tidy(refused / searchGrowth)
	case last.Carried() && nearLimit(last):
		return tidy(carried * 1.04)
	}
	return tidy(math.Sqrt(carried * refused))
}

// nearLimit reports whether a carried point had next to no workers left.
func nearLimit(p *analysis.Point) bool {
	limit, _ := p.Shortfall()
	return limit == analysis.Pool
}

// tidy rounds to three digits, which is finer than the search's precision.
func tidy(rate float64) float64 { return toThreeDigits(rate, math.Round) }

func tidyUp(rate float64) float64 { return toThreeDigits(rate, math.Ceil) }

func toThreeDigits(rate float64, round func(float64) float64) float64 {
	shift := 2 - math.Floor(math.Log10(rate))
	if shift > 0 {
		return round(rate*math.Pow(10, shift)) / math.Pow(10, shift)
	}
	return round(rate/math.Pow(10, -shift)) * math.Pow(10, -shift)
}
