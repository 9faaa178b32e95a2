// Package recordtest makes up records for tests.
package recordtest

import (
	"slices"
	"time"

	"gatebench/bench/load"
	"gatebench/bench/monitor"
	"gatebench/bench/record"
	"gatebench/bench/scenario"
	"gatebench/internal/config"
	"gatebench/mocks"
)

// Wait is the backends' delay in every made-up trial, whose window is one second.
const Wait = 100 * time.Millisecond

// Trial is a gateway that carried a rate with ease, at so many microseconds of CPU for each request.
func Trial(gateway string, rate float64, round int, cpuMicros float64) *record.Trial {
	n := int64(rate)
	t := &record.Trial{
		Format:  record.Format,
		Key:     record.Key{Purpose: record.Measure, Gateway: gateway, Level: scenario.Level{Rate: rate}, Round: round},
		Subject: record.Subject{Replicas: 1},
		Setup:   record.Setup{Driver: scenario.Vegeta, Window: time.Second, Wait: Wait, GatewayCPUs: 1, RigCPUs: 1},
		Load: load.Result{
			Tally: load.Tally{Scheduled: n, OK: n, Completed: n, Failed: map[load.Class]int64{}}, Causes: map[string]int64{},
			InFlight: [3]int64{n / 10, n / 10, n / 10}, Timeline: []load.Slice{{End: time.Second, Length: time.Second, OK: n, P50: Wait, P99: Wait}},
		},
		Mocks: []mocks.Stats{{Calls: n}},
		Replicas: []monitor.Usage{{
			CPU: time.Duration(rate * cpuMicros * 1e3), Idle: monitor.Sample{RSS: 10e6, Anon: 2e6}, Peak: monitor.Sample{RSS: 20e6, Anon: 12e6, Threads: 5},
		}},
	}
	t.Load.Latency.RecordMany(Wait, n)
	t.Load.LatencyAll.RecordMany(Wait, n)
	t.Load.Overhead.RecordMany(300*time.Microsecond, n)
	return t
}

// Rounds is six trials whose CPU varies by a few percent.
func Rounds(gateway string, rate, cpuMicros float64) (trials []*record.Trial) {
	for round, noise := range []float64{1, 1.02, 0.98, 1.01, 0.99, 1} {
		trials = append(trials, Trial(gateway, rate, round+1, cpuMicros*noise))
	}
	return trials
}

// Fail turns some of a trial's successes into failures.
func Fail(t *record.Trial, n int64, class load.Class, cause string) *record.Trial {
	t.Load.OK -= n
	t.Load.Completed -= n
	t.Load.Failed[class] += n
	t.Load.Causes[cause] += n
	return t
}

// Folder is a run of these trials, with an SLO of 400 ms at p99 and 1% errors.
func Folder(trials ...[]*record.Trial) *record.Folder {
	f := &record.Folder{Trials: slices.Concat(trials...)}
	f.Run = record.Run{Format: record.Format, Scenario: "made-up", SLO: scenario.Goal{P99: config.Duration(4 * Wait), Errors: new(config.Share(0.01))}}
	for _, t := range f.Trials {
		if t.Gateway != "" && !slices.Contains(f.Run.Gateways, t.Gateway) {
			f.Run.Gateways = append(f.Run.Gateways, t.Gateway)
		}
		if !slices.ContainsFunc(f.Run.Variants, func(p scenario.Params) bool { return slices.Equal(p, t.Params) }) {
			f.Run.Variants = append(f.Run.Variants, t.Params)
		}
	}
	return f
}
