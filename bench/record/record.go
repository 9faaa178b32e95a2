// Package record is what a run stores. Every report is a function of it, so its JSON is a released format:
// add fields freely, and change or drop one only with a new Format and a migration.
package record

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"time"

	"gatebench/bench/load"
	"gatebench/bench/monitor"
	"gatebench/bench/scenario"
	"gatebench/gateways"
	"gatebench/mocks"
)

// Format is the version of the records that this release writes.
const Format = 1

// Run describes a whole run. It is written before the first trial.
type Run struct {
	Format   int       `json:"format"`
	Scenario string    `json:"scenario"`
	Question string    `json:"question,omitempty"`
	Started  time.Time `json:"started"`
	Version  string    `json:"gatebench"`
	Machine  Machine   `json:"machine"`
	// Fleet has every host of a fleet. Machine is then the first, and ID names the run's workflows.
	Fleet []Machine `json:"fleet,omitempty"`
	ID    string    `json:"id,omitempty"`
	// Workload describes the backends, requests and load in words.
	Workload []string `json:"workload"`
	// Gateways and Variants are in the scenario's order.
	Gateways []string          `json:"gateways"`
	Variants []scenario.Params `json:"variants"`
	// Planned is the number of trials, not counting a capacity search's.
	Planned int `json:"planned_trials"`
	// Unfinished is cleared when the last step has run.
	Unfinished bool          `json:"unfinished,omitempty"`
	Search     bool          `json:"search,omitempty"`
	SLO        scenario.Goal `json:"slo"`
	Thresholds scenario.Goal `json:"thresholds"`
	Notes      []string      `json:"notes,omitempty"`
	KeepRaw    bool          `json:"keep_raw,omitempty"`
	Profile    bool          `json:"profile,omitempty"`
}

// Machine is where a run took place.
type Machine struct {
	Name   string `json:"name,omitempty"`
	OS     string `json:"os"`
	Arch   string `json:"arch"`
	Kernel string `json:"kernel"`
	CPU    string `json:"cpu"`
	CPUs   int    `json:"cpus"`
	Memory uint64 `json:"memory_bytes"`
	Go     string `json:"go"`
	// Programs has the versions of the contestants' programs.
	Programs map[string]string `json:"programs,omitempty"`
}

// Purpose is why a trial was run.
type Purpose string

// The purposes.
const (
	// Measure is a round of a point.
	Measure Purpose = "measure"
	// Baseline goes straight to a mock, for the rig's own share of latency.
	Baseline Purpose = "baseline"
	// Probe is a step of a capacity search, and Hold the long trial that confirms its answer.
	Probe Purpose = "probe"
	Hold  Purpose = "hold"
	// Profile is run under the profiler, and not counted.
	Profile Purpose = "profile"
)

// Key tells a trial from every other in its run.
type Key struct {
	Purpose Purpose         `json:"purpose"`
	Gateway string          `json:"gateway"`
	Params  scenario.Params `json:"params"`
	Level   scenario.Level  `json:"level"`
	Round   int             `json:"round"`
}

var unsafeInNames = regexp.MustCompile(`[^A-Za-z0-9.]+`)

// Slug makes a user's text safe as part of a file's name.
func Slug(text string) string { return fmt.Sprintf("%.60s", unsafeInNames.ReplaceAllString(text, "-")) }

// FileName is the name of the trial's files, without an extension.
func (k Key) FileName() string {
	exact := sha256.Sum256(fmt.Appendf(nil, "%s|%q|%q|%v|%d|%d", k.Purpose, k.Gateway, k.Params.String(), k.Level.Rate, k.Level.Users, k.Round))
	return fmt.Sprintf("%s-%x", Slug(fmt.Sprintf("%s %s %g r%d", k.Purpose, k.Gateway, k.Level.Amount(), k.Round)), exact[:5])
}

// Trial is one gateway at one load, once.
type Trial struct {
	Format int `json:"format"`
	Key
	Started time.Time `json:"started"`
	Subject Subject   `json:"subject"`
	Setup   Setup     `json:"setup"`

	// Failure says why the gateway gave no result, and Output has its last words.
	Failure string `json:"failure,omitempty"`
	Output  string `json:"output,omitempty"`
	// Disturbed says what spoilt this attempt, and Rerun what spoilt the one before it.
	Disturbed string `json:"disturbed,omitempty"`
	Rerun     string `json:"rerun,omitempty"`

	Load  load.Result   `json:"load"`
	Mocks []mocks.Stats `json:"mocks,omitempty"`
	// Replicas has the gateway's usage. Without it, Unmeasured says why.
	Replicas   []monitor.Usage `json:"replicas,omitempty"`
	Unmeasured string          `json:"unmeasured,omitempty"`
	Driver     monitor.Usage   `json:"driver"`
	MockUsage  monitor.Usage   `json:"mock_usage"`
	// Runtime is the change over the window in a built-in gateway's totals.
	Runtime *gateways.Runtime `json:"runtime,omitempty"`
	Steal   float64           `json:"steal"`
	// Busy and MemoryUsed cover everything on the machine.
	Busy       float64 `json:"busy,omitempty"`
	MemoryUsed uint64  `json:"memory_used_bytes,omitempty"`
	// Crowded is set if another gatebench was sending load from the same machine.
	Crowded bool `json:"crowded,omitempty"`
	// StoreCPU is of the servers that the rig started for the gateway.
	StoreCPU time.Duration `json:"store_cpu_ns,omitempty"`
	// Startup is how long the gateway took to become ready.
	Startup time.Duration `json:"startup_ns,omitempty"`
	// ClockOffset is how far a fleet host's clock is ahead of Temporal's, to within a task's time on the way.
	ClockOffset time.Duration `json:"clock_offset_ns,omitempty"`
	// Hosts has each one's share, in a fleet.
	Hosts []Host `json:"hosts,omitempty"`
}

// Host is as much of one host's share of a trial as a verdict on it needs.
type Host struct {
	Name  string `json:"name"`
	Share *Trial `json:"share"`
}

// NewHost leaves out the latencies, which only the whole trial needs.
func NewHost(name string, share *Trial) Host {
	own, l := *share, share.Load
	own.Load = load.Result{Tally: load.Tally{Scheduled: l.Scheduled, OK: l.OK, Failed: l.Failed, Completed: l.Completed}, Causes: l.Causes, Lag: l.Lag}
	own.Runtime, own.Replicas = nil, slices.Clone(share.Replicas)
	for i := range own.Replicas {
		own.Replicas[i].Samples = nil
	}
	return Host{name, &own}
}

// Subject is what a report needs to know of a gateway.
type Subject struct {
	Kind  scenario.Kind `json:"kind,omitempty"`
	Model string        `json:"model,omitempty"`
	// Program tells one command from another without storing it.
	Program  string        `json:"program,omitempty"`
	Flow     string        `json:"flow,omitempty"`
	Work     int           `json:"work,omitempty"`
	Upstream string        `json:"upstream,omitempty"`
	Replicas int           `json:"replicas,omitempty"`
	Workers  int           `json:"workers,omitempty"`
	Queue    *int          `json:"queue,omitempty"`
	Loops    int           `json:"loops,omitempty"`
	Gather   time.Duration `json:"gather_ns,omitempty"`
	// BackendLimit and Breaker are the guards that may refuse requests.
	BackendLimit int      `json:"backend_limit,omitempty"`
	Breaker      bool     `json:"breaker,omitempty"`
	Stages       []string `json:"stages,omitempty"`
	// Front is how the driver reached it, if not by plain HTTP/1.1.
	Front string `json:"front,omitempty"`
}

// Setup is the conditions of a trial.
type Setup struct {
	Driver  string        `json:"driver"`
	Warmup  time.Duration `json:"warmup_ns"`
	Window  time.Duration `json:"window_ns"`
	Timeout time.Duration `json:"timeout_ns"`
	// Wait is the mean time that the backends were asked to hold a request.
	Wait        time.Duration `json:"wait_ns"`
	MaxInFlight int           `json:"max_in_flight"`
	// GatewayCPUs is how many the gateway could use, over all replicas; 0 if that is not known.
	GatewayCPUs int `json:"gateway_cpus"`
	RigCPUs     int `json:"rig_cpus"`
	// Drivers counts their processes, in a fleet.
	Drivers int `json:"drivers,omitempty"`
	// SharedWithRig and ReplicasShare say who had to share CPUs.
	SharedWithRig bool    `json:"shared_with_rig,omitempty"`
	ReplicasShare bool    `json:"replicas_share,omitempty"`
	Placement     string  `json:"placement"`
	Events        []Event `json:"events,omitempty"`
}

// Event is a timed change. Until is 0 for one that lasted.
type Event struct {
	At    time.Duration `json:"at_ns"`
	Until time.Duration `json:"until_ns,omitempty"`
	What  string        `json:"what"`
}
