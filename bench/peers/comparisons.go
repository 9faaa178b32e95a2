package main

import (
	"fmt"
	"math"
	"slices"
	"time"

	"gatebench/bench/analysis"
	"gatebench/bench/monitor"
)

var comparisons = []comparison{
	{"ingest", ingest},
	{"h2c", func(s *session) []row {
		p := s.run("h2c")
		return []row{cpuRow("`eventloop` against `nethttp`, both h2c", p["eventloop-h2c"], p["nethttp-h2c"], 0.25)}
	}},
	{"proxy", func(s *session) []row {
		p := s.run("proxy")
		return []row{cpuRow("`eventloop`, proxy flow, against HAProxy", p["eventloop"], p["haproxy"], 1)}
	}},
	{"mock", func(s *session) []row {
		p := s.run("mock")
		return []row{cpuRow("A mock against nginx `return 200`", p["mock"], p["nginx"], 1)}
	}},
	{"driver", driver},
	{"agreement", agreement},
	{"hold", hold},
	{"cache", cache},
	{"gate", gate},
}

func median(p *analysis.Point, m *analysis.Metric) float64 { return p.Of(m).Median }

func ratioRow(what, unit string, ours, theirs, goal float64) row {
	return row{what, fmt.Sprintf("%.1f / %.1f %s = **%.2f**", ours, theirs, unit, ours/theirs), fmt.Sprintf("≤ %g", goal), ours/theirs <= goal}
}

// cpuRow does not count a goal as met if the peer was saturated, as its CPU per request would then be inflated.
func cpuRow(what string, ours, theirs *analysis.Point, goal float64) row {
	r := ratioRow(fmt.Sprintf("%s, %v", what, ours.Level), "µs", median(ours, analysis.CPUPerRequest), median(theirs, analysis.CPUPerRequest), goal)
	for _, p := range []*analysis.Point{ours, theirs} {
		if !p.Carried() {
			r.measured, r.met = fmt.Sprintf("%s, but %s did not carry the load", r.measured, p.Gateway), false
		}
	}
	return r
}

func ingest(s *session) []row {
	p := s.run("ingest")
	loop, nginx := p["eventloop"], p["nginx"]
	if other := p["nginx-subrequests"]; other.Carried() && median(other, analysis.CPUPerRequest) < median(nginx, analysis.CPUPerRequest) {
		nginx = other
	}
	aboveIdle := func(p *analysis.Point) float64 {
		return (median(p, analysis.AnonPeak) - median(p, analysis.AnonIdle)) / 1e6
	}
	allocations := median(loop, analysis.AllocsPerRequest)
	return []row{
		cpuRow("`eventloop` against `"+nginx.Gateway+"`", loop, nginx, 0.65),
		cpuRow("`eventloop` against `fasthttp`", loop, p["fasthttp"], 0.8),
		cpuRow("`eventloop` against a bare epoll loop, which may stand for the two above", loop, p["floor"], 1.15),
		ratioRow("`eventloop` against `"+nginx.Gateway+"`, memory above idle", "MB", aboveIdle(loop), aboveIdle(nginx), 0.25),
		{"`eventloop`, allocations per request, new connections' included", fmt.Sprintf("**%.2f**", allocations), "none", math.Round(allocations) == 0},
		cpuRow("`eventloop` h2c against `"+nginx.Gateway+"` on HTTP/1.1", p["eventloop-h2c"], nginx, 0.4),
	}
}

func agreement(s *session) (rows []row) {
	const tolerance = 0.03
	p := s.run("agreement")
	for _, m := range []*analysis.Metric{analysis.Goodput, analysis.P50, analysis.P99} {
		native, vegeta := median(p["native"], m), median(p["vegeta"], m)
		rows = append(rows, row{
			fmt.Sprintf("Native driver against vegeta driver, %v, `%s`", p["native"].Level, m.Key),
			fmt.Sprintf("%.1f / %.1f = **%.3f**", native, vegeta, native/vegeta), "within 3%", math.Abs(native/vegeta-1) <= tolerance,
		})
	}
	return rows
}

func hold(s *session) (rows []row) {
	const tolerance = 0.1
	points := s.run("hold")
	for _, name := range []string{"nethttp", "fasthttp", "eventloop"} {
		p := points[name]
		if p.Verdict == analysis.Failed {
			rows = append(rows, row{what: "`" + name + "`, 5,000 in flight", measured: p.Reason})
			continue
		}
		samples := p.Trials[0].Replicas[0].Samples
		peak := func(from, until time.Duration) float64 {
			within := slices.DeleteFunc(slices.Clone(samples), func(s monitor.Sample) bool { return s.At < from || s.At > until })
			return float64(slices.MaxFunc(within, func(a, b monitor.Sample) int { return int(a.Anon - b.Anon) }).Anon) / 1e6
		}
		half := p.Setup.Window / 2
		early, late, failures := peak(0, half), peak(half, p.Setup.Window), p.Tally.Scheduled-p.Tally.OK
		rows = append(rows, row{
			"`" + name + "`, 5,000 in flight for a minute",
			fmt.Sprintf("**%d** of %d failed; peak %.0f MB in the first half, %.0f MB in the second", failures, p.Tally.Scheduled, early, late),
			"no errors; flat", failures == 0 && late <= early*(1+tolerance),
		})
	}
	return rows
}
