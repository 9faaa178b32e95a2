package analysis

import (
	"cmp"
	"math"
	"time"

	"gatebench/bench/record"
	"gatebench/bench/scenario"
	"gatebench/internal/config"
)

// Impact is what one timed event did to a point, up to the next event.
type Impact struct {
	record.Event
	// Failed counts requests; WorstP99 is in milliseconds.
	Failed, LowestGoodput, WorstP99 Figure
	// Recovery is the seconds from the event's end, or the start of a lasting one, until the SLO was met for good.
	// It is +Inf for a round in which that never happened.
	Recovery Figure
}

// Impacts has an Impact for each event.
func (p *Point) Impacts(slo scenario.Goal) (impacts []Impact) {
	for _, event := range p.Setup.Events {
		over, horizon := max(event.At, event.Until), p.Setup.Window
		for _, other := range p.Setup.Events {
			if other.At > over {
				horizon = min(horizon, other.At)
			}
		}
		of := func(pick func(damage) float64) Figure {
			return p.overRounds(func(t *record.Trial) float64 { return pick(assess(t, event.At, over, horizon, slo)) })
		}
		impact := Impact{
			Event:         event,
			Failed:        of(func(d damage) float64 { return d.failed }),
			LowestGoodput: of(func(d damage) float64 { return d.lowestGoodput }),
			WorstP99:      of(func(d damage) float64 { return d.worstP99 }),
			Recovery:      of(func(d damage) float64 { return d.recovery }),
		}
		if impact.Recovery.Exists() && math.IsNaN(impact.Recovery.Median) { // halfway between two infinities
			impact.Recovery.Median = math.Inf(1)
		}
		impacts = append(impacts, impact)
	}
	return impacts
}

type damage struct{ failed, lowestGoodput, worstP99, recovery float64 }

func assess(t *record.Trial, began, over, horizon time.Duration, slo scenario.Goal) damage {
	var usual time.Duration
	d := damage{lowestGoodput: math.NaN()}
	for _, s := range t.Load.Timeline {
		if s.End <= t.Setup.Events[0].At {
			usual = max(usual, s.P99)
		}
		if s.End <= began || s.End > horizon {
			continue
		}
		d.failed += float64(s.Failed)
		d.worstP99 = max(d.worstP99, milliseconds(s.P99))
		if goodput := float64(s.OK) / s.Length.Seconds(); !(goodput >= d.lowestGoodput) {
			d.lowestGoodput = goodput
		}
		// With no p99 in the SLO, twice the worst from before the first event stands in.
		slow := s.P99 > cmp.Or(slo.P99.D(), 2*usual)
		if allowed := *cmp.Or(slo.Errors, new(config.Share)); s.OK == 0 || slow || float64(s.Failed) > float64(allowed)*float64(s.OK+s.Failed) {
			if d.recovery = max(s.End-over, 0).Seconds(); s.End+s.Length > horizon {
				d.recovery = math.Inf(1)
			}
		}
	}
	return d
}
