package report

import (
	"cmp"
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
	Format   int              `json:"format"`
	Scenario string           `json:"scenario"`
	Complete bool             `json:"complete"`
	Answer   []string         `json:"answer"`
	Machine  record.Machine   `json:"machine"`
	Fleet    []record.Machine `json:"fleet,omitempty"`
	Points   []pointJSON      `json:"points"`
	Capacity []capacityJSON   `json:"capacity"`
	Sizing   *sizingJSON      `json:"sizing,omitempty"`
	Missed   []string         `json:"thresholds_missed,omitempty"`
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
	StoreCPU    value  `json:"store_cpu_us_per_request"`
	Startup     value  `json:"startup_s"`
	Unmeasured  string `json:"unmeasured,omitempty"`
	Reruns      int    `json:"reruns"`

	Intervals map[string]*[2]value `json:"intervals"`
	Targets   []partJSON           `json:"targets,omitempty"`
	Replicas  []partJSON           `json:"replicas,omitempty"`
	Scaling   *scalingJSON         `json:"scaling,omitempty"`
	Events    []eventJSON          `json:"events,omitempty"`
	Stages    []stageJSON          `json:"stages,omitempty"`
	Hosts     []hostJSON           `json:"hosts,omitempty"`
	Limit     *limitJSON           `json:"backend_limit,omitempty"`
	Source    *sourceJSON          `json:"source,omitempty"`
}

type stageJSON struct {
	Stage      string    `json:"stage"`
	Against    *string   `json:"against"`
	CPU        value     `json:"added_cpu_us_per_request"`
	Interval   *[2]value `json:"added_cpu_interval"`
	Latency    value     `json:"added_latency_ms"`
	HitRate    value     `json:"hit_rate"`
	RoundTrips value     `json:"round_trips_per_request"`
}

type hostJSON struct {
	Name         string `json:"name"`
	Busy         value  `json:"cpu_busy"`
	GatewayCores value  `json:"gateway_cores"`
	DriverCores  value  `json:"driver_cores"`
	MockCores    value  `json:"mock_cores"`
	Memory       value  `json:"memory_used_bytes"`
	ClockOffset  value  `json:"clock_offset_ms"`
}

type limitJSON struct {
	Calls   value `json:"calls_per_s"`
	Limited value `json:"429s"`
	First   value `json:"first_429_at_call"`
}

type sourceJSON struct {
	Reads     value `json:"calls_for_reads"`
	Refreshes value `json:"refreshes"`
	Stale     value `json:"stale_share"`
	Staleness value `json:"staleness_p99_ms"`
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
