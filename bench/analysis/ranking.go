package analysis

import (
	"cmp"
	"slices"
)

// Headline picks, from one variant's points, those at the highest load that every gateway carried.
// A load with enough rounds for a claim comes before a higher one without. Gateways that carried
// nothing are left out, so that one broken entry does not silence the rest.
func Headline(variant []*Point) (headline []*Point) {
	carried := slices.DeleteFunc(slices.Clone(variant), func(p *Point) bool { return !p.Carried() })
	contenders := len(GroupBy(carried, ByGateway))
	for _, level := range GroupBy(carried, ByLevel) {
		if len(GroupBy(level, ByGateway)) == contenders && (headline == nil || testable(level) || !testable(headline)) {
			headline = level
		}
	}
	return headline
}

func testable(points []*Point) bool {
	return !slices.ContainsFunc(points, func(p *Point) bool { return len(p.Trials) < MinRounds })
}

// Ranking orders points by a metric, best first.
type Ranking struct {
	Points []*Point
	// Leaders is how many, from the first, the data cannot tell apart. It is 1 if there were too few rounds to test.
	Leaders int
	Tested  bool
}

// Rank leaves out points that lack the figure. Lower is better, except for goodput.
func Rank(points []*Point, m *Metric) Ranking {
	ranked := slices.DeleteFunc(slices.Clone(points), func(p *Point) bool { return !p.Of(m).Exists() })
	sign := 1.0
	if m == Goodput {
		sign = -1
	}
	slices.SortStableFunc(ranked, func(a, b *Point) int { return cmp.Compare(sign*a.Of(m).Median, sign*b.Of(m).Median) })
	r := Ranking{ranked, min(1, len(ranked)), testable(ranked)}
	for i := 1; r.Tested && i < len(ranked); i++ {
		if !ranked[0].Of(m).Differs(ranked[i].Of(m)) {
			r.Leaders = i + 1
		}
	}
	return r
}

// sameGoodput is the gap within which two gateways count as doing the same amount of work.
const sameGoodput = 0.03

// Contest settles which of the points at one load did best: by CPU per request among those that did the most work.
// If only one did, or their CPU is unknown, the ranking is by goodput.
func Contest(points []*Point) (Ranking, *Metric) {
	byGoodput := Rank(slices.DeleteFunc(slices.Clone(points), func(p *Point) bool { return p.Verdict == Failed }), Goodput)
	keptUp := slices.DeleteFunc(slices.Clone(byGoodput.Points), func(p *Point) bool {
		tookAllOffered := p.Carried() && p.Level.Users == 0
		return !tookAllOffered && p.Of(Goodput).Median < (1-sameGoodput)*byGoodput.Points[0].Of(Goodput).Median
	})
	if byCPU := Rank(keptUp, CPUPerRequest); len(byCPU.Points) > 1 {
		return byCPU, CPUPerRequest
	}
	return byGoodput, Goodput
}
