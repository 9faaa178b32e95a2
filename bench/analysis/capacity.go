package analysis

import (
	"math"
	"slices"
	"strings"

	"gatebench/bench/record"
	"gatebench/bench/scenario"
)

// SearchPrecision is the widest gap that a search's probes leave between a rate that was carried and one that was not.
const SearchPrecision = 1.05

// Capacity is the highest rate at which a gateway met the SLO.
type Capacity struct {
	Gateway string
	Params  scenario.Params
	// Best is nil if it carried no rate. Next is the lowest rate above that which it did not carry, if one was tried.
	Best, Next *Point
	Limit      Limit
	Reason     string
}

// AtLeast reports whether the gateway may carry more: it was never seen to give out.
func (c Capacity) AtLeast() bool { return c.Best != nil && (c.Next == nil || c.Limit == Rig) }

// Ceiling estimates the rate at which the gateway's CPUs would be full, or is NaN. It errs low,
// as CPU per request falls with load.
func (c Capacity) Ceiling() float64 {
	if !c.AtLeast() || c.Best.Setup.GatewayCPUs == 0 {
		return math.NaN()
	}
	ceiling := float64(usableCPUs(c.Best.Trials[0])) * 1e6 / c.Best.Of(CPUPerRequest).Median
	if size := workers(c.Best.Trials[0]); size > 0 && c.Best.Setup.Wait > 0 {
		return min(ceiling, float64(size)/c.Best.Setup.Wait.Seconds())
	}
	return ceiling
}

func (s *Summary) capacities() (all []Capacity) {
	open := slices.DeleteFunc(slices.Clone(s.Points), func(p *Point) bool { return p.Level.Users > 0 || len(p.Setup.Events) > 0 })
	for _, variant := range GroupBy(open, ByVariant) {
		groups := GroupBy(variant, ByGateway)
		slices.SortStableFunc(groups, func(a, b []*Point) int {
			return slices.Index(s.Run.Gateways, a[0].Gateway) - slices.Index(s.Run.Gateways, b[0].Gateway)
		})
		for _, points := range groups {
			all = append(all, capacityOf(points))
		}
	}
	return all
}

// capacityOf takes one gateway's points in rising order. After a search, only a rate that was held counts.
func capacityOf(points []*Point) Capacity {
	c := Capacity{Gateway: points[0].Gateway, Params: points[0].Params}
	searched := slices.ContainsFunc(points, func(p *Point) bool { return p.Purpose != record.Measure })
	for _, p := range points {
		if p.Carried() && (!searched || p.Purpose == record.Hold) {
			c.Best, c.Next = p, nil
		} else if !p.Carried() && c.Next == nil && (c.Best == nil || p.Level.Rate > c.Best.Level.Rate) {
			c.Next = p
		}
	}
	if c.Next != nil {
		c.Limit, c.Reason = c.Next.Shortfall()
	}
	return c
}

// Shortfall says what kept a point from being carried.
func (p *Point) Shortfall() (Limit, string) {
	if p.Verdict != OK {
		return p.Limit, p.Reason
	}
	missed := strings.Join(p.Missed, "; ")
	if limit, reason := bottleneck(p.Trials[0]); limit != "" {
		return limit, reason + "; " + missed
	}
	return Latency, missed
}
