package report

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"gatebench/bench/analysis"
	"gatebench/bench/scenario"
	"gatebench/internal/config"
	"gatebench/internal/histogram"
)

// tables are those that have rows, the main one first.
func (r *Report) tables() []*table {
	all := slices.DeleteFunc([]*table{
		r.results(), r.sizing(), r.capacity(), r.winners(), r.events(), r.targets(), r.replicas(), r.costs(), r.verdicts(), r.rig(),
	}, func(t *table) bool { return len(t.Rows) == 0 })
	for _, t := range all {
		t.dropEmptyColumns()
	}
	return all
}

func values(params scenario.Params) string {
	parts := make([]string, len(params))
	for i, param := range params {
		parts[i] = param.Value
	}
	return strings.Join(parts, ", ")
}

// where is a point's place in the run: its swept values and its load.
func where(p *analysis.Point) string {
	return strings.TrimPrefix(values(p.Params)+" at "+p.Level.String(), " at ")
}

func (r *Report) sweptKeys() string {
	var keys []string
	for _, params := range r.summary.Run.Variants[:min(1, len(r.summary.Run.Variants))] {
		for _, param := range params {
			keys = append(keys, param.Key)
		}
	}
	return strings.Join(keys, ", ")
}

func (r *Report) whereName() string { return strings.TrimPrefix(r.sweptKeys()+" at load", " at ") }

func median(p *analysis.Point, m *analysis.Metric) string { return number(p.Of(m).Median) }

func megabytes(p *analysis.Point, m *analysis.Metric) string {
	return number(p.Of(m).Median / megabyte)
}

func (r *Report) results() *table {
	peak, memoryName := memory(r.listed)
	t := newTable("Results", r.whereName(), "gateway", ">rounds", ">goodput/s", ">errors", ">p50 ms", ">p99 ms", ">added ms", ">CPU µs/req", ">peak MB", "verdict")
	t.InTerminal = true
	for _, p := range r.listed {
		verdict, failures := string(p.Verdict), missing
		if p.Verdict == analysis.Saturated {
			if verdict += " (" + string(p.Limit) + ")"; p.RigToo {
				verdict += ", then rig"
			}
		} else if p.Verdict == analysis.OK && !p.Carried() {
			verdict += ", misses SLO"
		}
		if p.Tally.Scheduled > 0 {
			failures = percent(p.ErrorShare())
		}
		t.add(where(p), p.Gateway, fmt.Sprint(len(p.Trials)), median(p, analysis.Goodput), failures, median(p, analysis.P50), median(p, analysis.P99),
			median(p, analysis.AddedLatency), withSpread(p.Of(analysis.CPUPerRequest)), megabytes(p, peak), verdict)
	}
	t.Notes = []string{"Medians over rounds; ± is the 95% interval. Latency is of successes, from the scheduled send. Peak is " + memoryName + "."}
	var setups []string
	for _, points := range analysis.GroupBy(r.listed, analysis.ByGateway) {
		if label := legendLabel(points); label != points[0].Gateway {
			setups = append(setups, label)
		}
	}
	if setups != nil {
		t.Notes = append(t.Notes, "Settings and backend protocol: "+strings.Join(setups, "; ")+".")
	}
	return t
}

// legendLabel is a gateway's name and those of its settings that are the same at all these points.
func legendLabel(points []*analysis.Point) string {
	for _, withPool := range []bool{true, false} {
		text := setup(points[0].Subject, withPool)
		if text != "" && !slices.ContainsFunc(points, func(p *analysis.Point) bool { return setup(p.Subject, withPool) != text }) {
			return points[0].Gateway + " (" + text + ")"
		}
	}
	return points[0].Gateway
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
	d := r.demand
	return []string{
		fmt.Sprintf("%s of CPU and workers kept free", percent(d.Headroom)),
		fmt.Sprintf("nodes of %d vCPUs, %d of them spare", d.NodeCPUs, d.Spare),
		"plaintext and keep-alive, unless the scenario used TLS or churn",
		"this scenario's waits and bodies, and vCPUs as fast as this machine's",
		"loopback networking, which costs less than a real network",
		"cost that grows in line with load and cores",
	}
}

func (r *Report) winners() *table {
	t := newTable("Who wins where", r.whereName(), "best", "by")
	if len(r.summary.Run.Variants) < 2 || len(r.summary.Run.Gateways) < 2 || r.summary.Run.Search {
		return t
	}
	for _, points := range analysis.GroupBy(r.listed, where) {
		if ranking, m := analysis.Contest(points); ranking.Leaders > 0 {
			t.add(where(points[0]), names(ranking.Points[:ranking.Leaders]), metricNames[m])
		}
	}
	t.Notes = []string{contestRule}
	return t
}

const contestRule = "Best is the least CPU per request among the gateways that kept up or, if only one did, the most goodput."

var metricNames = map[*analysis.Metric]string{analysis.Goodput: "goodput", analysis.CPUPerRequest: "CPU per request", analysis.AddedLatency: "added latency"}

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
	t.InTerminal = len(t.Rows) <= fitsOnAScreen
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

func (r *Report) costs() *table {
	t := newTable("Where the cost goes", r.whereName(), "gateway", ">user µs/req", ">kernel µs/req", ">switches/req", ">allocs/req", ">GCs/1,000 req",
		">idle anon MB", ">peak anon MB", ">idle RSS MB", ">peak RSS MB", ">threads", ">kernel stacks MB", ">connections")
	for _, p := range r.listed {
		if p.Of(analysis.CPUPerRequest).Exists() {
			t.add(where(p), p.Gateway, median(p, analysis.UserPerRequest), median(p, analysis.KernelPerRequest), median(p, analysis.SwitchesPerRequest),
				median(p, analysis.AllocsPerRequest), number(1000*p.Of(analysis.GCPerRequest).Median),
				megabytes(p, analysis.AnonIdle), megabytes(p, analysis.AnonPeak), megabytes(p, analysis.RSSIdle), megabytes(p, analysis.RSSPeak),
				whole(p.Of(analysis.ThreadsPeak).Median), number(p.KernelStacks()/megabyte), whole(p.Of(analysis.ConnectionsPeak).Median))
		}
	}
	t.Notes = []string{"Each thread also has a 16 KiB stack in the kernel, which is in neither memory figure. The split between user and kernel time is sampled on clock ticks, so it is rough at low load; Poisson arrivals give a truer one."}
	return t
}

func (r *Report) verdicts() *table {
	t := newTable("Verdicts and failures", r.whereName(), "gateway", "verdict", "why", "failed requests", "reruns")
	for _, p := range r.listed {
		var failures, reruns []string
		for _, class := range slices.Sorted(maps.Keys(p.Tally.Failed)) {
			failures = append(failures, fmt.Sprintf("%s %s", whole(float64(p.Tally.Failed[class])), class))
		}
		for _, trial := range p.Trials {
			if trial.Rerun != "" {
				reruns = append(reruns, fmt.Sprintf("round %d, as %s", trial.Round, trial.Rerun))
			}
			if trial.Disturbed != "" {
				reruns = append(reruns, "in its rerun too, "+trial.Disturbed)
			}
		}
		reason := p.Reason
		if !p.Carried() {
			_, reason = p.Shortfall()
		}
		if reason != "" || failures != nil || reruns != nil {
			t.add(where(p), p.Gateway, string(p.Verdict), reason, strings.Join(failures, ", "), strings.Join(reruns, "; "))
		}
	}
	return t
}

func (r *Report) rig() *table {
	t := newTable("The rig, and the tail", r.whereName(), "gateway", ">driver µs/req", ">mocks µs/req", ">send lag ms", ">mocks late ms", ">p99.9 ms", ">max ms", ">p99 of all ms")
	for _, p := range r.listed {
		if p.Tally.Scheduled > 0 {
			t.add(where(p), p.Gateway, median(p, analysis.DriverPerRequest), median(p, analysis.MocksPerRequest), median(p, analysis.SendLag), median(p, analysis.MockLate),
				number(supported(p.Tally.Latency, 99.9)), number(longest(p.Tally.Latency)), median(p, analysis.AllP99))
		}
	}
	t.Notes = []string{"Lag and lateness are medians. p99.9 is of all rounds together, and needs 1,000 successes. The last column includes failed requests."}
	return t
}

// supported is a percentile in milliseconds, or NaN if there are too few values to have one beyond it.
func supported(h histogram.Histogram, percentile float64) float64 {
	if math.Round(float64(h.Count())*(100-percentile)*1e3) < 1e5 {
		return math.NaN()
	}
	return h.Percentile(percentile).Seconds() * 1e3
}

func longest(h histogram.Histogram) float64 {
	if h.Count() == 0 {
		return math.NaN()
	}
	return h.Max().Seconds() * 1e3
}
