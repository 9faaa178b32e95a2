package report

import (
	"fmt"
	"math"

	"gatebench/bench/analysis"
)

func (r *Report) eventOutcomes() (sentences []string) {
	levels := analysis.GroupBy(r.listed, analysis.ByLevel)
	points := levels[len(levels)-1]
	for i, event := range points[0].Setup.Events {
		sentences = append(sentences, fmt.Sprintf("At %v, with %s from %v:", points[0].Level, event.What, event.At))
		for _, p := range points {
			if impact := p.Impacts(r.summary.Run.SLO)[i]; impact.Failed.Exists() {
				sentences = append(sentences, fmt.Sprintf("%s failed %s of its requests, had a p99 of up to %s ms, and %s.", p.Gateway, whole(impact.Failed.Median), number(impact.WorstP99.Median), recovery(impact)))
			}
		}
	}
	return sentences
}

func recovery(impact analysis.Impact) string {
	switch seconds := impact.Recovery.Median; {
	case math.IsInf(seconds, 1):
		return "did not recover in the window"
	case seconds == 0:
		return "needed no time to recover"
	default:
		return "recovered in " + number(seconds) + " s"
	}
}

func (r *Report) events() *table {
	t := newTable("Events", "event", r.whereName(), "gateway", ">failed", ">lowest goodput/s", ">worst p99 ms", "outcome")
	t.InTerminal = len(r.summary.Run.Variants) > 1 // otherwise the answer has said it all
	for _, p := range r.listed {
		for _, impact := range p.Impacts(r.summary.Run.SLO) {
			if impact.Failed.Exists() {
				t.add(fmt.Sprintf("%v: %s", impact.At, impact.What), where(p), p.Gateway,
					whole(impact.Failed.Median), number(impact.LowestGoodput.Median), number(impact.WorstP99.Median), recovery(impact))
			}
		}
	}
	t.Notes = []string{"Recovery runs from the end of the event, or the start of a lasting one, until the SLO is met for good."}
	return t
}
