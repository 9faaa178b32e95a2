package analysis

import (
	"math"
	"reflect"
	"slices"
	"strings"

	"gatebench/bench/record"
	"gatebench/gateways/stages"
)

// StageCost is what a gateway's last stage adds to it.
type StageCost struct {
	*Point
	Stage string
	// Without is the same gateway at the same load with one stage fewer, or nil if the run has none to compare with.
	Without *Point
	// CPU, in µs a request, and Latency, in ms at the median, are differences within each round.
	CPU, Latency Figure
}

// StageCosts has one for each of the points that has stages.
func StageCosts(points []*Point) (costs []StageCost) {
	for _, together := range GroupBy(points, func(p *Point) string { return p.Params.String() + p.Level.String() }) {
		for _, p := range together {
			last := len(p.Subject.Stages) - 1
			if last < 0 {
				continue
			}
			cost := StageCost{Point: p, Stage: p.Subject.Stages[last], CPU: newFigure(nil), Latency: newFigure(nil)}
			if i := slices.IndexFunc(together, func(other *Point) bool { return lacksOnlyLastStage(other.Subject, p.Subject) }); i >= 0 && alike(p, together[i]) {
				latency := AddedLatency
				if cost.Without = together[i]; !p.Of(latency).Exists() {
					latency = P50
				}
				cost.CPU, cost.Latency = p.beyond(cost.Without, CPUPerRequest), p.beyond(cost.Without, latency)
			}
			costs = append(costs, cost)
		}
	}
	return costs
}

// alike reports whether both did about the same work. Cost per success says little if one of them failed much.
func alike(a, b *Point) bool { return max(a.ErrorShare(), b.ErrorShare()) <= overloadShare }

func lacksOnlyLastStage(without, with record.Subject) bool {
	same := slices.Equal(without.Stages, with.Stages[:len(with.Stages)-1])
	without.Stages = with.Stages
	return same && reflect.DeepEqual(without, with)
}

func (p *Point) beyond(other *Point, m *Metric) Figure {
	return p.overRounds(func(t *record.Trial) float64 {
		i := slices.IndexFunc(other.Trials, func(o *record.Trial) bool { return o.Round == t.Round && o.Failure == "" })
		if i < 0 {
			return math.NaN()
		}
		return p.InRound(t, m) - other.InRound(other.Trials[i], m)
	})
}

// Clear reports whether the rounds tell the stage's CPU from nothing.
func (c StageCost) Clear() bool { return c.CPU.HasInterval() && (c.CPU.Low > 0 || c.CPU.High < 0) }

// StageWork is what one stage did, over all rounds. A figure is NaN if the stage has no such thing.
type StageWork struct {
	Stage               string
	HitRate, RoundTrips float64
}

// Work has one for each of the point's stages. RoundTrips are for each request that was sent.
func (p *Point) Work() (all []StageWork) {
	for _, stage := range p.Subject.Stages {
		var sum stages.Counts
		var requests int64
		name, _, _ := strings.Cut(stage, " ")
		for _, t := range p.Trials {
			if t.Runtime == nil {
				continue
			}
			requests += t.Load.Scheduled
			for _, c := range t.Runtime.Stages {
				if c.Stage == name {
					sum.Hits, sum.Misses, sum.RoundTrips = sum.Hits+c.Hits, sum.Misses+c.Misses, sum.RoundTrips+c.RoundTrips
				}
			}
		}
		all = append(all, StageWork{stage, float64(sum.Hits) / known(float64(sum.Hits+sum.Misses)), known(float64(sum.RoundTrips)) / known(float64(requests))})
	}
	return all
}
