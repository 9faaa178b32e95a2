// Package analysis turns stored trials into figures, verdicts and rankings. It does no I/O.
package analysis

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"gatebench/bench/load"
	"gatebench/bench/record"
	"gatebench/bench/scenario"
)

// Summary is a whole run.
type Summary struct {
	Run record.Run
	// Points are in the order of variant, load and gateway.
	Points     []*Point
	Capacities []Capacity
	// Finished counts the planned trials that have a record.
	Finished int
	Damaged  []string
}

// Point is one gateway at one load, over all its rounds.
type Point struct {
	// Key has no Round.
	record.Key
	Subject record.Subject
	Setup   record.Setup
	Trials  []*record.Trial
	Judgement
	// Tally merges all rounds.
	Tally load.Tally
	// Missed lists how the point falls short of the SLO.
	Missed   []string
	figures  map[*Metric]Figure
	baseline *record.Trial
}

// Of gives one of the point's figures.
func (p *Point) Of(m *Metric) Figure { return p.figures[m] }

// InRound gives a figure of one of the point's trials, or NaN.
func (p *Point) InRound(t *record.Trial, m *Metric) float64 { return m.of(t, p.baseline) }

// Carried reports whether the gateway took the load within the SLO, and the rig was fit to say so.
func (p *Point) Carried() bool { return p.Verdict == OK && p.Missed == nil }

// ErrorShare is the share of requests that were not ok.
func (p *Point) ErrorShare() float64 { return errorShare(&p.Tally) }

func (p *Point) String() string {
	return strings.TrimSuffix(p.Gateway+" at "+p.Level.String()+", "+p.Params.String(), ", ")
}

type pointKey struct {
	purpose         record.Purpose
	gateway, params string
	level           scenario.Level
}

// Summarise analyses a run, finished or not.
func Summarise(folder *record.Folder) *Summary {
	s := &Summary{Run: folder.Run, Damaged: folder.Damaged}
	groups, baselines := map[pointKey][]*record.Trial{}, map[pointKey]*record.Trial{}
	for _, t := range folder.Trials {
		switch t.Purpose {
		case record.Baseline:
			if t.Failure == "" && rigTrouble(t) == "" {
				baselines[pointKey{params: t.Params.String(), level: t.Level}] = t
			}
		case record.Measure, record.Probe, record.Hold:
			key := pointKey{t.Purpose, t.Gateway, t.Params.String(), t.Level}
			groups[key] = append(groups[key], t)
		}
		if t.Purpose == record.Measure {
			s.Finished++
		}
	}
	for key, trials := range groups {
		s.Points = append(s.Points, NewPoint(trials, baselines[pointKey{params: key.params, level: key.level}], s.Run.SLO))
	}
	variants := map[string]int{}
	for i, params := range s.Run.Variants {
		variants[params.String()] = i
	}
	slices.SortFunc(s.Points, func(a, b *Point) int {
		return cmp.Or(
			variants[a.Params.String()]-variants[b.Params.String()],
			cmp.Compare(a.Level.Amount(), b.Level.Amount()),
			slices.Index(s.Run.Gateways, a.Gateway)-slices.Index(s.Run.Gateways, b.Gateway),
			cmp.Compare(a.Gateway, b.Gateway), cmp.Compare(a.Purpose, b.Purpose),
		)
	})
	s.Capacities = s.capacities()
	return s
}

// NewPoint combines the rounds of a point. baseline may be nil.
func NewPoint(trials []*record.Trial, baseline *record.Trial, slo scenario.Goal) *Point {
	first := trials[0]
	p := &Point{Key: first.Key, Subject: first.Subject, Setup: first.Setup, Trials: trials, Judgement: majority(trials), figures: map[*Metric]Figure{}, baseline: baseline}
	p.Round = 0
	for _, t := range trials {
		p.Tally.Merge(&t.Load.Tally)
	}
	for _, m := range Metrics {
		p.figures[m] = p.overRounds(func(t *record.Trial) float64 { return p.InRound(t, m) })
	}
	p.Missed = Misses(&p.Tally, slo)
	return p
}

// overRounds leaves out rounds in which the gateway died.
func (p *Point) overRounds(of func(*record.Trial) float64) Figure {
	rounds := make([]float64, len(p.Trials))
	for i, t := range p.Trials {
		if rounds[i] = math.NaN(); t.Failure == "" {
			rounds[i] = of(t)
		}
	}
	return newFigure(rounds)
}

// Listed are the points for tables and gates: all but the steps of a capacity search, whose job is to fail at times.
func (s *Summary) Listed() []*Point {
	return slices.DeleteFunc(slices.Clone(s.Points), func(p *Point) bool {
		switch p.Purpose {
		case record.Probe:
			return p.Verdict != Failed || p.Trials[0].Failure == ""
		case record.Hold:
			return !p.Carried()
		}
		return false
	})
}

// GroupBy splits points by a key, keeping the order in which keys and points first appear.
func GroupBy[K comparable](points []*Point, key func(*Point) K) (groups [][]*Point) {
	index := map[K]int{}
	for _, p := range points {
		k := key(p)
		if _, seen := index[k]; !seen {
			index[k], groups = len(groups), append(groups, nil)
		}
		groups[index[k]] = append(groups[index[k]], p)
	}
	return groups
}

// ByVariant is a key for GroupBy.
func ByVariant(p *Point) string { return p.Params.String() }

// ByLevel is a key for GroupBy.
func ByLevel(p *Point) scenario.Level { return p.Level }

// ByGateway is a key for GroupBy.
func ByGateway(p *Point) string { return p.Gateway }

// Complete reports whether every planned trial has a record, and every search has come to its end.
func (s *Summary) Complete() bool { return s.Finished >= s.Run.Planned && !s.Run.Unfinished }
