package report

import (
	"fmt"
	"slices"
	"strings"

	"gatebench/bench/analysis"
	"gatebench/bench/scenario"
)

// tables are those that have rows, the main one first.
func (r *Report) tables() []*table {
	all := slices.DeleteFunc([]*table{
		r.results(), r.stages(), r.sources(), r.upstreamLimits(), r.sizing(), r.capacity(), r.winners(), r.events(), r.targets(), r.replicas(), r.hosts(), r.costs(), r.verdicts(), r.rig(),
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
