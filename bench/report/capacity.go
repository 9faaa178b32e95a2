package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"gatebench/bench/analysis"
	"gatebench/bench/scenario"
	"gatebench/internal/config"
)

func capacityRate(c analysis.Capacity) string {
	switch {
	case c.Best == nil:
		return "no rate"
	case c.AtLeast():
		return "at least " + c.Best.Level.String()
	}
	return c.Best.Level.String()
}

func capacityWinner(capacities []analysis.Capacity) string {
	ranked := slices.DeleteFunc(slices.Clone(capacities), func(c analysis.Capacity) bool { return c.Best == nil })
	slices.SortStableFunc(ranked, func(a, b analysis.Capacity) int { return cmp.Compare(b.Best.Level.Rate, a.Best.Level.Rate) })
	switch {
	case len(ranked) == 0:
		return "No gateway held any rate within the SLO."
	case len(ranked) == 1:
		return fmt.Sprintf("Within the SLO, the capacity of %s is %s.", ranked[0].Gateway, capacityRate(ranked[0]))
	case slices.ContainsFunc(ranked[1:], analysis.Capacity.AtLeast):
		return "There is no winner on capacity: the rig gave out before some of the gateways did."
	case ranked[0].Best.Level.Rate <= analysis.SearchPrecision*ranked[1].Best.Level.Rate:
		return fmt.Sprintf("%s and %s tied for the highest capacity, within the search's 5%%.", ranked[0].Gateway, ranked[1].Gateway)
	}
	return fmt.Sprintf("%s had the highest capacity, %s: %.2f× that of %s.", ranked[0].Gateway, capacityRate(ranked[0]), ranked[0].Best.Level.Rate/ranked[1].Best.Level.Rate, ranked[1].Gateway)
}

func capacityLimits(capacities []analysis.Capacity) (sentences []string) {
	for _, c := range capacities {
		sentence := c.Gateway + " held " + capacityRate(c)
		if ceiling := c.Ceiling(); !math.IsNaN(ceiling) {
			sentence += fmt.Sprintf("; its CPU per request suggests a ceiling near %s/s, which is an estimate", roughly(ceiling))
		} else if c.Reason != "" {
			sentence += " (" + c.Reason + ")"
		}
		sentences = append(sentences, sentence+".")
	}
	return sentences
}

func (r *Report) sweptCapacities() (sentences []string) {
	for _, params := range r.summary.Run.Variants[:min(len(r.summary.Run.Variants), maxSweepSentences)] {
		own := slices.DeleteFunc(slices.Clone(r.summary.Capacities), func(c analysis.Capacity) bool { return !slices.Equal(c.Params, params) })
		if len(own) > 0 {
			sentences = append(sentences, fmt.Sprintf("With %v: %s", params, capacityWinner(own)))
		}
	}
	return sentences
}

func (r *Report) capacity() *table {
	t := newTable("Capacity", r.sweptKeys(), "gateway", ">held", ">not carried", "limited by", ">estimated ceiling/s")
	t.InTerminal = r.summary.Run.Search
	if !r.summary.Run.Search && len(analysis.GroupBy(r.listed, analysis.ByLevel)) < 2 {
		return t
	}
	for _, c := range r.summary.Capacities {
		next := missing
		if c.Next != nil {
			next = c.Next.Level.String()
		}
		t.add(values(c.Params), c.Gateway, capacityRate(c), next, string(c.Limit), roughly(c.Ceiling()))
	}
	t.Notes = []string{"The highest rate tried that met the SLO (" + describeGoal(r.summary.Run.SLO) + "). The ceiling is where CPU or the pool would be full; it was not measured."}
	return t
}

func describeGoal(goal scenario.Goal) string {
	var parts []string
	for i, limit := range []config.Duration{goal.P50, goal.P90, goal.P99} {
		if limit > 0 {
			parts = append(parts, fmt.Sprintf("%s within %v", []string{"p50", "p90", "p99"}[i], limit))
		}
	}
	if goal.Errors != nil {
		parts = append(parts, fmt.Sprintf("at most %v errors", goal.Errors))
	}
	return strings.Join(parts, ", ")
}

func (r *Report) sizing() *table {
	t := newTable("Sizing", r.sweptKeys(), "gateway", ">workers", ">vCPUs", ">nodes", ">workers/node", ">MB/node", ">measured at", "basis")
	if t.InTerminal = true; r.demand == nil {
		return t
	}
	t.Title = fmt.Sprintf("Sizing for %s requests a second", whole(r.demand.Rate))
	for _, z := range r.summary.Size(*r.demand) {
		measured, basis := missing, "it carried no rate"
		switch {
		case z.Basis == nil:
		case math.IsNaN(z.VCPUs):
			measured, basis = z.Basis.Level.String(), "its CPU is not known"
		case z.Extrapolated:
			measured, basis = z.Basis.Level.String(), "extrapolated"
		default:
			measured, basis = z.Basis.Level.String(), "within what was measured"
		}
		t.add(values(z.Params), z.Gateway, whole(z.Workers), number(z.VCPUs), whole(z.Nodes), whole(z.WorkersPerNode), whole(z.MemoryPerNode/megabyte), measured, basis)
	}
	if len(t.Rows) == 0 {
		t.add("", "none", "", "", "", "", "", "", "sizing needs open-loop rates with no timed events")
	}
	t.Notes = []string{"Assumes: " + strings.Join(r.assumptions(), "; ") + "."}
	return t
}

func (r *Report) assumptions() []string {
	d, network := r.demand, "loopback networking, which costs less than a real network"
	if r.summary.Run.Fleet != nil {
		network = "this fleet's network"
	}
	return []string{
		fmt.Sprintf("%s of CPU and workers kept free", percent(d.Headroom)),
		fmt.Sprintf("nodes of %d vCPUs, %d of them spare", d.NodeCPUs, d.Spare),
		"plaintext and keep-alive, unless the scenario used TLS or churn",
		"this scenario's waits and bodies, and vCPUs as fast as this machine's",
		network,
		"cost that grows in line with load and cores",
	}
}
