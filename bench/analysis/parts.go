package analysis

import (
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"gatebench/bench/load"
	"gatebench/bench/record"
	"gatebench/bench/scenario"
)

// Part is one target's or one replica's share of a point.
type Part struct {
	Name              string
	Tally             load.Tally
	Goodput, P50, P99 Figure
	// CPUPerRequest and AnonPeak exist only for replicas.
	CPUPerRequest, AnonPeak Figure
}

func (p *Point) part(name string, pick func(*record.Trial) *record.Trial) Part {
	part := Part{Name: name}
	for _, t := range p.Trials {
		if t.Failure == "" {
			part.Tally.Merge(&pick(t).Load.Tally)
		}
	}
	of := func(m *Metric) Figure {
		return p.overRounds(func(t *record.Trial) float64 { return m.of(pick(t), nil) })
	}
	part.Goodput, part.P50, part.P99, part.CPUPerRequest, part.AnonPeak = of(Goodput), of(P50), of(P99), of(CPUPerRequest), of(AnonPeak)
	return part
}

// narrow makes a trial of just one tally.
func narrow(t *record.Trial, tally *load.Tally) *record.Trial {
	narrowed := &record.Trial{Setup: t.Setup}
	if tally != nil {
		narrowed.Load.Tally = *tally
	}
	return narrowed
}

// Targets has a part for each named target.
func (p *Point) Targets() (parts []Part) {
	names := map[string]*load.Tally{}
	for _, t := range p.Trials {
		maps.Copy(names, t.Load.Targets)
	}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		parts = append(parts, p.part(name, func(t *record.Trial) *record.Trial { return narrow(t, t.Load.Targets[name]) }))
	}
	return parts
}

// Replicas has a part for each replica, if there are several.
func (p *Point) Replicas() (parts []Part) {
	for i := 0; i < p.Subject.Replicas && p.Subject.Replicas > 1; i++ {
		parts = append(parts, p.part(strconv.Itoa(i+1), func(t *record.Trial) *record.Trial {
			if i >= len(t.Load.Replicas) {
				return narrow(t, nil)
			}
			one := narrow(t, t.Load.Replicas[i])
			if i < len(t.Replicas) {
				one.Replicas = t.Replicas[i : i+1]
			}
			return one
		}))
	}
	return parts
}

// Scaling compares a gateway's replicas with one copy of it at the same load.
type Scaling struct {
	Single *Point
	// Efficiency is the replicas' goodput over that of as many single copies. That says something only if the
	// single copy was saturated; otherwise it is NaN. CostRatio is their CPU per request over the single copy's.
	Efficiency, CostRatio float64
}

// Scaling finds the single copy of a point with replicas, if the run has one.
func (s *Summary) Scaling(p *Point) (Scaling, bool) {
	if p.Subject.Replicas < 2 {
		return Scaling{}, false
	}
	i := slices.IndexFunc(s.Points, func(other *Point) bool {
		alike := other.Subject
		alike.Replicas = p.Subject.Replicas
		sameVariant := other.Params.String() == p.Params.String() || other.Gateway == p.Gateway && differOnlyInReplicas(other, p)
		return other.Subject.Replicas == 1 && other.Level == p.Level && sameVariant && reflect.DeepEqual(alike, p.Subject)
	})
	if i < 0 {
		return Scaling{}, false
	}
	single := s.Points[i]
	scaling := Scaling{single, math.NaN(), p.Of(CPUPerRequest).Median / single.Of(CPUPerRequest).Median}
	if single.Verdict == Saturated {
		scaling.Efficiency = p.Of(Goodput).Median / (float64(p.Subject.Replicas) * known(single.Of(Goodput).Median))
	}
	return scaling, true
}

func differOnlyInReplicas(a, b *Point) bool {
	return slices.EqualFunc(a.Params, b.Params, func(x, y scenario.Param) bool { return x == y || strings.HasSuffix(x.Key, ".replicas") })
}
