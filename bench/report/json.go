package report

import (
	"cmp"
	"encoding/json"
	"math"
	"slices"

	"gatebench/bench/analysis"
)

func rateOf(p *analysis.Point) *float64 {
	if p == nil {
		return nil
	}
	return unlessZero(p.Level.Rate)
}

func (r *Report) json() ([]byte, error) {
	s := r.summary
	out := summaryJSON{
		Format: summaryFormat, Scenario: s.Run.Scenario, Complete: s.Complete(), Answer: r.answer(), Machine: s.Run.Machine, Fleet: s.Run.Fleet,
		Points: []pointJSON{}, Capacity: []capacityJSON{}, Missed: s.Breaches(),
	}
	for _, p := range r.listed {
		out.Points = append(out.Points, r.pointJSON(p))
	}
	for _, cost := range analysis.StageCosts(r.listed) {
		out.Points[slices.Index(r.listed, cost.Point)].Stages = stagesJSON(cost)
	}
	for _, c := range s.Capacities {
		out.Capacity = append(out.Capacity, capacityJSON{c.Gateway, c.Params, rateOf(c.Best), unlessZero(c.Limit), c.Reason, c.AtLeast(), value(c.Ceiling())})
	}
	if d := r.demand; d != nil {
		out.Sizing = &sizingJSON{d.Rate, d.Headroom, d.Spare, d.NodeCPUs, r.assumptions(), []needsJSON{}}
		for _, z := range s.Size(*d) {
			out.Sizing.Gateways = append(out.Sizing.Gateways, needsJSON{
				z.Gateway, z.Params, rateOf(z.Basis), value(z.Workers), value(z.VCPUs), value(z.Nodes), value(z.WorkersPerNode), value(z.MemoryPerNode), z.Extrapolated,
			})
		}
	}
	text, err := json.MarshalIndent(out, "", " ")
	return append(text, '\n'), err
}

func (r *Report) pointJSON(p *analysis.Point) pointJSON {
	of := func(m *analysis.Metric) value { return value(p.Of(m).Median) }
	out := pointJSON{
		Gateway: p.Gateway, Params: p.Params, Rate: rateOf(p), Users: unlessZero(p.Level.Users), Rounds: len(p.Trials),
		Verdict: p.Verdict, Reason: p.Reason, LimitedBy: unlessZero(p.Limit), LowerBound: p.LowerBound(), Carried: p.Carried(), Settings: p.Subject,
		countsJSON: counts(p.Tally), Causes: map[string]int64{}, Goodput: of(analysis.Goodput), Added: of(analysis.AddedLatency),
		Latency:    latencyJSON{of(analysis.P50), of(analysis.P90), of(analysis.P99), value(longest(p.Tally.Latency))},
		LatencyAll: latencyJSON{of(analysis.AllP50), of(analysis.AllP90), of(analysis.AllP99), value(longest(p.Tally.LatencyAll))},

		CPU: of(analysis.CPUPerRequest), UserCPU: of(analysis.UserPerRequest), KernelCPU: of(analysis.KernelPerRequest), Cores: of(analysis.Cores),
		DriverCPU: of(analysis.DriverPerRequest), MockCPU: of(analysis.MocksPerRequest),
		RSSIdle: of(analysis.RSSIdle), RSSPeak: of(analysis.RSSPeak), AnonIdle: of(analysis.AnonIdle), AnonPeak: of(analysis.AnonPeak),
		Threads: of(analysis.ThreadsPeak), Connections: of(analysis.ConnectionsPeak), Switches: of(analysis.SwitchesPerRequest),
		GC: of(analysis.GCPerRequest), Allocations: of(analysis.AllocsPerRequest), Allocated: of(analysis.BytesPerRequest),
		SendLag: of(analysis.SendLag), MockLate: of(analysis.MockLate), StoreCPU: of(analysis.StoreCPU), Startup: of(analysis.Startup),

		Intervals: map[string]*[2]value{}, Targets: partsJSON(p.Targets()), Replicas: partsJSON(p.Replicas()),
	}
	for _, t := range p.Trials {
		if out.Unmeasured = cmp.Or(out.Unmeasured, t.Unmeasured); t.Rerun != "" {
			out.Reruns++
		}
		for cause, count := range t.Load.Causes {
			out.Causes[cause] += count
		}
	}
	for _, m := range []*analysis.Metric{analysis.Goodput, analysis.P50, analysis.P99, analysis.AddedLatency, analysis.CPUPerRequest, analysis.RSSPeak, analysis.AnonPeak} {
		out.Intervals[m.Key] = interval(p.Of(m))
	}
	if p.Of(analysis.Limited).Exists() {
		out.Limit = &limitJSON{of(analysis.BackendCalls), of(analysis.Limited), of(analysis.FirstLimited)}
	}
	if p.Of(analysis.SourceReads).Exists() {
		out.Source = &sourceJSON{of(analysis.SourceReads), of(analysis.SourceRefreshes), of(analysis.StaleShare), of(analysis.StalenessP99)}
	}
	for _, h := range p.Hosts() {
		out.Hosts = append(out.Hosts, hostJSON{
			h.Name, value(h.Busy.Median), value(h.GatewayCores.Median), value(h.DriverCores.Median), value(h.MockCores.Median), value(h.Memory.Median), value(h.ClockOffset.Median),
		})
	}
	if scaling, found := r.summary.Scaling(p); found {
		out.Scaling = &scalingJSON{&scaling.Single.Gateway, value(scaling.Efficiency), value(scaling.CostRatio), p.Setup.ReplicasShare}
	} else if p.Subject.Replicas > 1 {
		out.Scaling = &scalingJSON{nil, value(math.NaN()), value(math.NaN()), p.Setup.ReplicasShare}
	}
	for _, i := range p.Impacts(r.summary.Run.SLO) {
		out.Events = append(out.Events, eventJSON{
			value(i.At.Seconds()), i.What, value(i.Failed.Median), value(i.LowestGoodput.Median), value(i.WorstP99.Median), value(i.Recovery.Median),
		})
	}
	return out
}

func interval(f analysis.Figure) *[2]value {
	if !f.HasInterval() {
		return nil
	}
	return &[2]value{value(f.Low), value(f.High)}
}

func stagesJSON(cost analysis.StageCost) (out []stageJSON) {
	for _, w := range cost.Work() {
		out = append(out, stageJSON{Stage: w.Stage, CPU: value(math.NaN()), Latency: value(math.NaN()), HitRate: value(w.HitRate), RoundTrips: value(w.RoundTrips)})
	}
	if last := &out[len(out)-1]; cost.Without != nil {
		last.Against, last.CPU, last.Interval, last.Latency = &cost.Without.Gateway, value(cost.CPU.Median), interval(cost.CPU), value(cost.Latency.Median)
	}
	return out
}

func partsJSON(parts []analysis.Part) (out []partJSON) {
	for _, p := range parts {
		out = append(out, partJSON{
			p.Name, counts(p.Tally), value(p.Goodput.Median), value(p.P50.Median), value(p.P99.Median), value(p.CPUPerRequest.Median), value(p.AnonPeak.Median),
		})
	}
	return out
}
