// Package bench runs a study: it plans the trials, runs those that have no record yet, and stores each as it ends.
package bench

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"time"

	"gatebench/bench/record"
	"gatebench/bench/rig"
	"gatebench/bench/scenario"
)

// Plan is a study's steps, in the order that they run.
type Plan []Step

// Step is one trial or, if its Purpose is Probe, one gateway's whole capacity search.
type Step struct {
	rig.Trial
}

// NewPlan interleaves the gateways in a shuffled, seeded order, so that a slow spell of the machine falls on them all.
func NewPlan(study *scenario.Study, profile bool) (plan Plan) {
	random := rand.New(rand.NewPCG(study.Seed, 0))
	everyGateway := func(v scenario.Variant, purpose record.Purpose, level scenario.Level, round int) {
		for _, i := range random.Perm(len(v.Gateways)) {
			if g := &v.Gateways[i]; purpose != record.Profile || g.Kind == scenario.BuiltIn {
				plan = append(plan, newStep(v, g, purpose, level, round))
			}
		}
	}
	measure := func(v scenario.Variant, levels []scenario.Level, round int) {
		for _, level := range levels {
			if round == 1 && hasBaseline(v.Scenario) {
				plan = append(plan, newStep(v, nil, record.Baseline, level, 1))
			}
			everyGateway(v, record.Measure, level, round)
		}
	}
	rounds := *slices.MaxFunc(study.Variants, func(a, b scenario.Variant) int { return *a.Rounds - *b.Rounds }).Rounds
	for round := 1; round <= rounds; round++ {
		for _, v := range study.Variants {
			if round <= *v.Rounds {
				measure(v, v.Load.Levels(), round)
			}
		}
	}
	for _, v := range study.Variants {
		measure(v, v.Load.CurveLevels(), 1)
		if v.Load.Search {
			everyGateway(v, record.Probe, scenario.Level{}, 1)
		}
		if profile {
			everyGateway(v, record.Profile, profileLevel(v.Load), 1)
		}
	}
	return plan
}

func newStep(v scenario.Variant, g *scenario.Gateway, purpose record.Purpose, level scenario.Level, round int) Step {
	const shortestProfile, longestBaseline = 5 * time.Second, 2 * time.Second
	t := rig.Trial{Key: record.Key{Purpose: purpose, Params: v.Params, Level: level, Round: round}, Scenario: v.Scenario, Subject: g, Window: v.Load.Duration.D()}
	if g != nil {
		t.Gateway = g.Name
	}
	switch purpose {
	case record.Baseline:
		t.Window = min(t.Window, longestBaseline)
	case record.Hold:
		t.Window = v.Load.Hold.D()
	case record.Profile:
		t.Window = max(t.Window.Round(time.Second), shortestProfile)
	}
	return Step{t}
}

// hasBaseline reports whether any request has a receipt, from which added latency can be worked out.
func hasBaseline(s *scenario.Scenario) bool {
	return slices.ContainsFunc(s.Requests, func(r scenario.Request) bool { return r.Proved })
}

// profileLevel is the highest load with full rounds, as that is what the headline is likely to be about.
func profileLevel(l scenario.Load) scenario.Level {
	levels := l.Levels()
	if len(levels) == 0 {
		levels = append(l.CurveLevels(), scenario.Level{Rate: firstProbe})
	}
	return slices.MaxFunc(levels, func(a, b scenario.Level) int { return cmp.Compare(a.Amount(), b.Amount()) })
}

// Estimate is about how long the step takes.
func (s Step) Estimate() time.Duration {
	const overhead, usualProbes = 120 * time.Millisecond, 9
	one := s.Warmup() + s.Window + overhead
	if s.Subject != nil {
		one += 2 * s.Scenario.Wait(*s.Subject)
	}
	if s.Purpose == record.Probe {
		return (usualProbes+2)*one + s.Scenario.Load.Hold.D()
	}
	return one
}

// Estimate is about how long the plan takes.
func (p Plan) Estimate() (total time.Duration) {
	for _, step := range p {
		total += step.Estimate()
	}
	return total
}

// Count is the number of steps with a purpose.
func (p Plan) Count(purpose record.Purpose) (n int) {
	for _, step := range p {
		if step.Purpose == purpose {
			n++
		}
	}
	return n
}
