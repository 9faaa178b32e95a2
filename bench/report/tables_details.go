package report

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"gatebench/bench/analysis"
	"gatebench/internal/histogram"
)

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
