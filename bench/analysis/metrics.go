package analysis

import (
	"math"
	"slices"
	"time"

	"gatebench/bench/monitor"
	"gatebench/bench/record"
	"gatebench/gateways"
	"gatebench/internal/histogram"
	"gatebench/mocks"
)

// Metric is a figure that each round of a point has.
type Metric struct {
	// Key names it in summary.csv and in the intervals of summary.json.
	Key string
	// of gives NaN if the trial has no such figure. baseline may be nil.
	of func(t, baseline *record.Trial) float64
}

// Metrics lists every Metric.
var Metrics []*Metric

func metric(key string, of func(*record.Trial) float64) *Metric {
	return relativeMetric(key, func(t, _ *record.Trial) float64 { return of(t) })
}

func relativeMetric(key string, of func(t, baseline *record.Trial) float64) *Metric {
	m := &Metric{key, of}
	Metrics = append(Metrics, m)
	return m
}

// The metrics. docs/results.md says what each means.
var (
	Goodput = metric("goodput", func(t *record.Trial) float64 { return float64(t.Load.Completed) / t.Setup.Window.Seconds() })

	P50    = metric("latency_p50_ms", func(t *record.Trial) float64 { return percentile(t.Load.Latency, 50) })
	P90    = metric("latency_p90_ms", func(t *record.Trial) float64 { return percentile(t.Load.Latency, 90) })
	P99    = metric("latency_p99_ms", func(t *record.Trial) float64 { return percentile(t.Load.Latency, 99) })
	AllP50 = metric("latency_all_p50_ms", func(t *record.Trial) float64 { return percentile(t.Load.LatencyAll, 50) })
	AllP90 = metric("latency_all_p90_ms", func(t *record.Trial) float64 { return percentile(t.Load.LatencyAll, 90) })
	AllP99 = metric("latency_all_p99_ms", func(t *record.Trial) float64 { return percentile(t.Load.LatencyAll, 99) })

	AddedLatency = relativeMetric("added_latency_ms", func(t, baseline *record.Trial) float64 {
		if baseline == nil {
			return math.NaN()
		}
		return max(percentile(t.Load.Overhead, 50)-percentile(baseline.Load.Overhead, 50), 0)
	})

	CPUPerRequest    = metric("cpu_us_per_request", func(t *record.Trial) float64 { return perRequest(t, total(t, cpuMicros)) })
	UserPerRequest   = metric("user_cpu_us_per_request", func(t *record.Trial) float64 { return perRequest(t, total(t, cpuMicros)*(1-kernelShare(t))) })
	KernelPerRequest = metric("kernel_cpu_us_per_request", func(t *record.Trial) float64 { return perRequest(t, total(t, cpuMicros)*kernelShare(t)) })
	Cores            = metric("cores_used", func(t *record.Trial) float64 { return total(t, cpuMicros) / micros(t.Setup.Window) })
	DriverPerRequest = metric("driver_cpu_us_per_request", func(t *record.Trial) float64 { return perRequest(t, micros(t.Driver.CPU)) })
	MocksPerRequest  = metric("mock_cpu_us_per_request", func(t *record.Trial) float64 { return perRequest(t, known(micros(t.MockUsage.CPU))) })

	RSSIdle         = gauge("rss_idle_bytes", func(u monitor.Usage) int64 { return u.Idle.RSS })
	RSSPeak         = gauge("rss_peak_bytes", func(u monitor.Usage) int64 { return u.Peak.RSS })
	AnonIdle        = gauge("anon_idle_bytes", func(u monitor.Usage) int64 { return u.Idle.Anon })
	AnonPeak        = gauge("anon_peak_bytes", func(u monitor.Usage) int64 { return u.Peak.Anon })
	ThreadsPeak     = gauge("threads_peak", func(u monitor.Usage) int64 { return int64(u.Peak.Threads) })
	ConnectionsPeak = gauge("connections_peak", func(u monitor.Usage) int64 { return int64(u.Peak.Connections) })

	SwitchesPerRequest = metric("context_switches_per_request", func(t *record.Trial) float64 {
		return perRequest(t, known(total(t, func(u monitor.Usage) float64 { return float64(u.Switches) })))
	})
	GCPerRequest     = runtimeMetric("gc_per_request", func(r *gateways.Runtime) uint64 { return r.Collections })
	AllocsPerRequest = runtimeMetric("allocations_per_request", func(r *gateways.Runtime) uint64 { return r.Allocations })
	BytesPerRequest  = runtimeMetric("allocated_bytes_per_request", func(r *gateways.Runtime) uint64 { return r.AllocatedBytes })

	SendLag  = metric("send_lag_p50_ms", func(t *record.Trial) float64 { return percentile(t.Load.Lag, 50) })
	MockLate = metric("mock_late_p50_ms", func(t *record.Trial) float64 { return percentile(mockLateness(t), 50) })

	StoreCPU = metric("store_cpu_us_per_request", func(t *record.Trial) float64 { return perRequest(t, known(micros(t.StoreCPU))) })
	Startup  = metric("startup_s", func(t *record.Trial) float64 { return known(t.Startup.Seconds()) })

	BackendCalls = mockMetric("backend_calls_per_s", limits, func(m mocks.Stats, t *record.Trial) float64 { return float64(m.Calls) / t.Setup.Window.Seconds() })
	Limited      = mockMetric("backend_429s", limits, func(m mocks.Stats, _ *record.Trial) float64 { return float64(*m.Limited) })
	FirstLimited = mockMetric("first_429_at_call", limits, func(m mocks.Stats, _ *record.Trial) float64 { return known(float64(m.FirstLimited)) })

	SourceReads     = mockMetric("source_calls_for_reads", isSource, func(m mocks.Stats, _ *record.Trial) float64 { return float64(m.Calls - m.Refreshes) })
	SourceRefreshes = mockMetric("source_refreshes", isSource, func(m mocks.Stats, _ *record.Trial) float64 { return float64(m.Refreshes) })
	StaleShare      = metric("stale_share", func(t *record.Trial) float64 { return float64(t.Load.Stale) / known(float64(t.Load.Staleness.Count())) })
	StalenessP99    = metric("staleness_p99_ms", func(t *record.Trial) float64 { return percentile(t.Load.Staleness, 99) })
)

func limits(m mocks.Stats) bool   { return m.Limited != nil }
func isSource(m mocks.Stats) bool { return m.Span > 0 }

// mockMetric is of the first backend of a kind.
func mockMetric(key string, kind func(mocks.Stats) bool, of func(mocks.Stats, *record.Trial) float64) *Metric {
	return metric(key, func(t *record.Trial) float64 {
		if i := slices.IndexFunc(t.Mocks, kind); i >= 0 {
			return of(t.Mocks[i], t)
		}
		return math.NaN()
	})
}

// gauge is a level that no running process has at 0, so that 0 means it could not be read.
func gauge(key string, of func(monitor.Usage) int64) *Metric {
	return metric(key, func(t *record.Trial) float64 {
		return known(total(t, func(u monitor.Usage) float64 { return float64(of(u)) }))
	})
}

func runtimeMetric(key string, of func(*gateways.Runtime) uint64) *Metric {
	return metric(key, func(t *record.Trial) float64 {
		if t.Runtime == nil {
			return math.NaN()
		}
		return perRequest(t, float64(of(t.Runtime)))
	})
}

func percentile(h histogram.Histogram, p float64) float64 {
	if h.Count() == 0 {
		return math.NaN()
	}
	return milliseconds(h.Percentile(p))
}

func total(t *record.Trial, of func(monitor.Usage) float64) (sum float64) {
	if len(t.Replicas) == 0 {
		return math.NaN()
	}
	for _, replica := range t.Replicas {
		sum += of(replica)
	}
	return sum
}

func kernelShare(t *record.Trial) float64 {
	kernel := total(t, func(u monitor.Usage) float64 { return micros(u.System) })
	return kernel / known(kernel+total(t, func(u monitor.Usage) float64 { return micros(u.User) }))
}

func perRequest(t *record.Trial, amount float64) float64 {
	return amount / known(float64(t.Load.Completed))
}
func cpuMicros(u monitor.Usage) float64 { return micros(u.CPU) }
func micros(d time.Duration) float64    { return d.Seconds() * 1e6 }

func known(value float64) float64 {
	if value == 0 {
		return math.NaN()
	}
	return value
}
