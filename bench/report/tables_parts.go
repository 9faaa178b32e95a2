package report

import (
	"fmt"
	"math"
	"slices"

	"gatebench/bench/analysis"
)

func partCells(part analysis.Part) []string {
	return []string{part.Name, number(part.Goodput.Median), whole(float64(part.Tally.Scheduled - part.Tally.OK)), number(part.P50.Median), number(part.P99.Median)}
}

func (r *Report) targets() *table {
	t := newTable("Targets", r.whereName(), "gateway", "target", ">goodput/s", ">failed", ">p50 ms", ">p99 ms")
	for _, p := range r.listed {
		for _, part := range p.Targets() {
			t.add(append([]string{where(p), p.Gateway}, partCells(part)...)...)
		}
	}
	const fitsOnAScreen = 60
	t.InTerminal = len(t.Rows) <= fitsOnAScreen && (r.comparedStages() == nil || len(having(r.listed, analysis.Limited)) > 0)
	return t
}

func (r *Report) replicas() *table {
	t := newTable("Replicas", r.whereName(), "gateway", "replica", ">goodput/s", ">failed", ">p50 ms", ">p99 ms", ">CPU µs/req", ">peak MB")
	t.InTerminal = true
	sharing := false
	for _, p := range r.listed {
		for _, part := range p.Replicas() {
			t.add(slices.Concat([]string{where(p), p.Gateway}, partCells(part), []string{number(part.CPUPerRequest.Median), number(part.AnonPeak.Median / megabyte)})...)
		}
		sharing = sharing || p.Setup.ReplicasShare
		if scaling, found := r.summary.Scaling(p); found {
			t.Notes = append(t.Notes, describeScaling(p, scaling))
		}
	}
	if t.Notes == nil {
		t.Notes = []string{"For the scaling efficiency, add the same gateway with one replica to the scenario."}
	}
	if sharing {
		t.Notes = append(t.Notes, "The replicas had to share CPUs, so their scaling is only indicative.")
	}
	return t
}

func (r *Report) hosts() *table {
	t := newTable("Hosts", r.whereName(), "gateway", "host", ">CPUs busy", ">gateway cores", ">driver cores", ">mock cores", ">memory in use MB", ">clock ahead ms")
	for _, p := range r.listed {
		for _, h := range p.Hosts() {
			t.add(where(p), p.Gateway, h.Name, percent(h.Busy.Median), number(h.GatewayCores.Median), number(h.DriverCores.Median), number(h.MockCores.Median),
				whole(h.Memory.Median/megabyte), whole(h.ClockOffset.Median))
		}
	}
	t.Notes = []string{"CPUs busy and memory in use cover everything on the host. Clocks are against Temporal's, and were allowed for."}
	return t
}

func describeScaling(p *analysis.Point, s analysis.Scaling) string {
	cost := fmt.Sprintf("%s× the CPU per request of %s", number(s.CostRatio), s.Single.Gateway)
	if math.IsNaN(s.Efficiency) {
		return fmt.Sprintf("%v: %s. One copy was not saturated, so this load cannot show the scaling efficiency.", p, cost)
	}
	bound := ""
	if p.Verdict != analysis.Saturated {
		bound = "at least "
	}
	return fmt.Sprintf("%v: scaling efficiency %s%s, at %s.", p, bound, percent(s.Efficiency), cost)
}
