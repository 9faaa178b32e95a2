package report

import (
	"cmp"
	"encoding/json"
	"math"
	"strconv"

	"gatebench/bench/analysis"
	"gatebench/bench/load"
	"gatebench/bench/record"
	"gatebench/bench/scenario"
)

// summaryFormat is the version of summary.json. Scripts depend on its names, so fields are only ever added.
const summaryFormat = 1

// value is a number that is null when it does not exist.
type value float64

func (v value) text() string {
	if math.IsNaN(float64(v)) || math.IsInf(float64(v), 0) {
		return ""
	}
	if math.Abs(float64(v)) >= 1e5 {
		return strconv.FormatFloat(float64(v), 'f', 0, 64)
	}
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(float64(v), 'g', 6, 64), 64)
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

func (v value) MarshalJSON() ([]byte, error) { return []byte(cmp.Or(v.text(), "null")), nil }

func unlessZero[T comparable](v T) *T {
	var zero T
	if v == zero {
		return nil
	}
	return &v
}

type summaryJSON struct {
	Format   int            `json:"format"`
	Scenario string         `json:"scenario"`
	Complete bool           `json:"complete"`
	Answer   []string       `json:"answer"`
	Machine  record.Machine `json:"machine"`
	Points   []pointJSON    `json:"points"`
	Capacity []capacityJSON `json:"capacity"`
	Sizing   *sizingJSON    `json:"sizing,omitempty"`
	Missed   []string       `json:"thresholds_missed,omitempty"`
}

type latencyJSON struct {
	P50 value `json:"p50"`
	P90 value `json:"p90"`
	P99 value `json:"p99"`
	Max value `json:"max"`
}

type countsJSON struct {
	Scheduled int64                `json:"scheduled"`
	OK        int64                `json:"ok"`
	Failed    map[load.Class]int64 `json:"failed"`
}

func counts(t load.Tally) countsJSON {
	if t.Failed == nil {
		t.Failed = map[load.Class]int64{}
	}
	return countsJSON{t.Scheduled, t.OK, t.Failed}
}

type pointJSON struct {
	Gateway    string           `json:"gateway"`
	Params     scenario.Params  `json:"params"`
	Rate       *float64         `json:"rate"`
	Users      *int             `json:"users"`
	Rounds     int              `json:"rounds"`
	Verdict    analysis.Verdict `json:"verdict"`
	Reason     string           `json:"reason"`
	LimitedBy  *analysis.Limit  `json:"limited_by"`
	LowerBound bool             `json:"lower_bound"`
	Carried    bool             `json:"carried"`
	Settings   record.Subject   `json:"settings"`
	countsJSON
	Causes     map[string]int64 `json:"causes,omitempty"`
	Goodput    value            `json:"goodput"`
	Latency    latencyJSON      `json:"latency_ms"`
	LatencyAll latencyJSON      `json:"latency_all_ms"`
	Added      value            `json:"added_latency_ms"`

	CPU         value  `json:"cpu_us_per_request"`
	UserCPU     value  `json:"user_cpu_us_per_request"`
	KernelCPU   value  `json:"kernel_cpu_us_per_request"`
	Cores       value  `json:"cores_used"`
	DriverCPU   value  `json:"driver_cpu_us_per_request"`
	MockCPU     value  `json:"mock_cpu_us_per_request"`
	RSSIdle     value  `json:"rss_idle_bytes"`
	RSSPeak     value  `json:"rss_peak_bytes"`
	AnonIdle    value  `json:"anon_idle_bytes"`
	AnonPeak    value  `json:"anon_peak_bytes"`
	Threads     value  `json:"threads_peak"`
	Connections value  `json:"connections_peak"`
	Switches    value  `json:"context_switches_per_request"`
	GC          value  `json:"gc_per_request"`
	Allocations value  `json:"allocations_per_request"`
	Allocated   value  `json:"allocated_bytes_per_request"`
	SendLag     value  `json:"send_lag_p50_ms"`
	MockLate    value  `json:"mock_late_p50_ms"`
	Unmeasured  string `json:"unmeasured,omitempty"`
	Reruns      int    `json:"reruns"`

	Intervals map[string]*[2]value `json:"intervals"`
	Targets   []partJSON           `json:"targets,omitempty"`
	Replicas  []partJSON           `json:"replicas,omitempty"`
	Scaling   *scalingJSON         `json:"scaling,omitempty"`
	Events    []eventJSON          `json:"events,omitempty"`
}

type partJSON struct {
	Name string `json:"name"`
	countsJSON
	Goodput  value `json:"goodput"`
	P50      value `json:"latency_p50_ms"`
	P99      value `json:"latency_p99_ms"`
	CPU      value `json:"cpu_us_per_request"`
	AnonPeak value `json:"anon_peak_bytes"`
}

type scalingJSON struct {
	Against    *string `json:"against"`
	Efficiency value   `json:"efficiency"`
	CostRatio  value   `json:"cpu_ratio"`
	SharedCPUs bool    `json:"shared_cpus"`
}

type eventJSON struct {
	At            value  `json:"at_s"`
	What          string `json:"what"`
	Failed        value  `json:"failed"`
	LowestGoodput value  `json:"lowest_goodput"`
	WorstP99      value  `json:"worst_p99_ms"`
	Recovery      value  `json:"recovery_s"`
}

type capacityJSON struct {
	Gateway   string          `json:"gateway"`
	Params    scenario.Params `json:"params"`
	Rate      *float64        `json:"rate"`
	LimitedBy *analysis.Limit `json:"limited_by"`
	Reason    string          `json:"reason"`
	AtLeast   bool            `json:"at_least"`
	Ceiling   value           `json:"estimated_ceiling"`
}

type sizingJSON struct {
	Rate        float64     `json:"target_rate"`
	Headroom    float64     `json:"headroom"`
	Spare       int         `json:"spare"`
	NodeCPUs    int         `json:"node_cpus"`
	Assumptions []string    `json:"assumptions"`
	Gateways    []needsJSON `json:"gateways"`
}

type needsJSON struct {
	Gateway        string          `json:"gateway"`
	Params         scenario.Params `json:"params"`
	MeasuredAt     *float64        `json:"measured_at"`
	Workers        value           `json:"workers"`
	VCPUs          value           `json:"vcpus"`
	Nodes          value           `json:"nodes"`
	WorkersPerNode value           `json:"workers_per_node"`
	MemoryPerNode  value           `json:"memory_bytes_per_node"`
	Extrapolated   bool            `json:"extrapolated"`
}

func rateOf(p *analysis.Point) *float64 {
	if p == nil {
		return nil
	}
	return unlessZero(p.Level.Rate)
}

func (r *Report) json() ([]byte, error) {
	s := r.summary
	out := summaryJSON{
		Format: summaryFormat, Scenario: s.Run.Scenario, Complete: s.Complete(), Answer: r.answer(), Machine: s.Run.Machine,
		Points: []pointJSON{}, Capacity: []capacityJSON{}, Missed: s.Breaches(),
	}
	for _, p := range r.listed {
		out.Points = append(out.Points, r.pointJSON(p))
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
		SendLag: of(analysis.SendLag), MockLate: of(analysis.MockLate),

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
		if out.Intervals[m.Key] = nil; p.Of(m).HasInterval() {
			out.Intervals[m.Key] = &[2]value{value(p.Of(m).Low), value(p.Of(m).High)}
		}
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

func partsJSON(parts []analysis.Part) (out []partJSON) {
	for _, p := range parts {
		out = append(out, partJSON{
			p.Name, counts(p.Tally), value(p.Goodput.Median), value(p.P50.Median), value(p.P99.Median), value(p.CPUPerRequest.Median), value(p.AnonPeak.Median),
		})
	}
	return out
}
