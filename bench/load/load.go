// Package load sends a trial's requests on schedule and accounts for every one of them.
package load

import (
	"errors"
	"time"

	"gatebench/bench/scenario"
	"gatebench/internal/histogram"
)

// Spec is everything that a driver needs to know.
type Spec struct {
	Driver string
	// Endpoints are the origins of the gateway's replicas, which take turns.
	Endpoints   []string
	HTTP2       bool
	Authorities []byte
	Insecure    bool

	Requests []scenario.Request
	// Route names the backends that a receipt has to list, and Work the rounds behind X-Work.
	Route []string
	Work  int

	// Dated replies say until when they are valid, as a source's documents do.
	Dated bool

	Share       Share
	Level       scenario.Level
	Poisson     bool
	Seed        uint64
	RateChanges []RateChange

	Warmup, Window, Timeout time.Duration

	MaxInFlight, Connections, RequestsPerConnection int

	// RawFile, if set, gets each request of the window in vegeta's encoding, under the attack name RawName.
	RawFile, RawName string
}

// RateChange sets the rate from a time after the window's start. A rate of 0 is the trial's own.
type RateChange struct {
	At   time.Duration
	Rate float64
}

// Class is how a request ended.
type Class string

// Every request scheduled in the window ends in exactly one class.
const (
	OK         Class = "ok"
	Rejected   Class = "rejected"
	Status     Class = "status"
	Timeout    Class = "timeout"
	Connection Class = "connection"
	Invalid    Class = "invalid"
	// Unsent is the driver's own fault.
	Unsent Class = "unsent"
)

// CauseInFlightLimit is the cause of requests that were unsent because too many were under way.
const CauseInFlightLimit = "unsent: the driver's limit on requests in flight was reached"

// Tally accounts for the requests scheduled in the window. Latencies run from the scheduled send.
type Tally struct {
	Scheduled int64           `json:"scheduled"`
	OK        int64           `json:"ok"`
	Failed    map[Class]int64 `json:"failed"`
	// Completed counts the ok replies that came inside the window, whenever they were scheduled.
	Completed int64 `json:"completed"`
	// Latency is of ok requests; LatencyAll, of all that were sent.
	Latency    histogram.Histogram `json:"latency"`
	LatencyAll histogram.Histogram `json:"latency_all"`
}

// Result is what a driver saw.
type Result struct {
	Tally
	// Sent counts from the start of the warm-up, so that it can be set against the mocks' own count.
	Sent int64 `json:"sent,omitempty"`
	// Causes counts failures by their description.
	Causes map[string]int64 `json:"causes,omitempty"`
	// Lag is how late requests were sent.
	Lag histogram.Histogram `json:"lag"`
	// Overhead is the time from the real send to the reply, less the time that its receipt says the backends took.
	Overhead histogram.Histogram `json:"overhead"`
	// Staleness is how long before each dated ok request its document had changed. Stale counts those above 0.
	Staleness histogram.Histogram `json:"staleness,omitzero"`
	Stale     int64               `json:"stale,omitempty"`
	// InFlight is the requests due and unanswered at the window's start, middle and end.
	InFlight [3]int64 `json:"in_flight"`

	Targets  map[string]*Tally `json:"targets,omitempty"`
	Replicas []*Tally          `json:"replicas,omitempty"`
	Timeline []Slice           `json:"timeline"`
}

// Slice is the requests that ended in a short span of a trial.
type Slice struct {
	// End counts from the window's start, so it is negative in the warm-up.
	End    time.Duration `json:"end_ns"`
	Length time.Duration `json:"length_ns"`
	OK     int64         `json:"ok"`
	Failed int64         `json:"failed"`
	P50    time.Duration `json:"p50_ns"`
	P99    time.Duration `json:"p99_ns"`
	// Staleness is the sum over the ok requests.
	Staleness time.Duration `json:"staleness_ns,omitempty"`
	// Latency is kept only until the results of several drivers have been merged.
	Latency *histogram.Histogram `json:"latency,omitempty"`
}

// Driver is ready to send a trial's load.
type Driver struct {
	plan   *plan
	engine engine
}

type engine interface {
	run(start time.Time, schedule *schedule, recorder *recorder) error
}

// Prepare does all that would otherwise make the first requests late.
func Prepare(spec Spec) (*Driver, error) {
	p, err := newPlan(spec)
	if err != nil {
		return nil, err
	}
	d := &Driver{plan: p}
	if spec.Driver == scenario.Native {
		d.engine, err = newNativeEngine(p)
	} else {
		d.engine, err = newVegetaEngine(p)
	}
	return d, err
}

// Run sends load from start, unbroken through the warm-up and the window, and waits for the last replies.
func (d *Driver) Run(start time.Time) (*Result, error) {
	start = time.Now().Add(time.Until(start)) // it may have come from another process, with no monotonic reading
	r, err := newRecorder(d.plan, start)
	if err != nil {
		return nil, err
	}
	time.Sleep(time.Until(start))
	err = d.engine.run(start, newSchedule(d.plan.Spec), r)
	result, closeErr := r.finish()
	return result, errors.Join(err, closeErr)
}
