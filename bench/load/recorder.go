package load

import (
	"regexp"
	"time"

	"gatebench/internal/histogram"
)

const (
	maxCauses   = 20
	maxSlices   = 200
	sliceLength = 250 * time.Millisecond
)

// recorder admits requests and tallies how they end, in memory that does not grow with their number.
// It is not safe for concurrent use.
type recorder struct {
	plan     *plan
	result   Result
	raw      *rawFile
	inFlight int
	issued   uint64

	slice        Slice // the one being filled
	sliceLatency histogram.Histogram
}

func newRecorder(p *plan, start time.Time) (r *recorder, err error) {
	r = &recorder{plan: p, result: Result{Causes: map[string]int64{}, Targets: map[string]*Tally{}}}
	r.slice.Length = max(sliceLength, (p.end() / maxSlices).Round(sliceLength))
	r.slice.End = -p.Warmup.Truncate(r.slice.Length)
	for _, t := range p.targets {
		if t.Name != "" {
			r.result.Targets[t.Name] = new(Tally)
		}
	}
	if len(p.Endpoints) > 1 {
		for range p.Endpoints {
			r.result.Replicas = append(r.result.Replicas, new(Tally))
		}
	}
	if p.RawFile != "" {
		r.raw, err = createRaw(p, start)
	}
	return r, err
}

// issue makes the next request. If it cannot be sent, it is recorded as such and never holds up those after it.
func (r *recorder) issue(due, now time.Duration) (s shot, send bool) {
	s = r.plan.aim(r.issued, due)
	r.issued++
	r.inFlight++
	if r.raw != nil && r.raw.firstID == 0 && due >= r.plan.Warmup {
		r.raw.firstID = s.id
	}
	o := outcome{shot: s, sent: now, ended: now}
	switch {
	case r.plan.Level.Users == 0 && r.inFlight > r.plan.MaxInFlight:
		o.class, o.cause = Unsent, CauseInFlightLimit
	case now-due > r.plan.Timeout:
		o.fail(Unsent, "the driver fell more than load.timeout behind its schedule")
	default:
		r.result.Sent++
		return s, true
	}
	r.record(&o)
	return s, false
}

func (r *recorder) record(o *outcome) {
	r.inFlight--
	r.plan.noteHealth(o)
	from, until := r.plan.Warmup, r.plan.end()
	for i, at := range [...]time.Duration{from, (from + until) / 2, until} {
		if o.due < at && o.ended >= at && o.class != Unsent {
			r.result.InFlight[i]++
		}
	}
	r.addToTimeline(o)

	scheduled, completed := o.due >= from && o.due < until, o.class == OK && o.ended >= from && o.ended < until
	r.result.add(o, scheduled, completed)
	if o.target.Name != "" {
		r.result.Targets[o.target.Name].add(o, scheduled, completed)
	}
	if r.result.Replicas != nil {
		r.result.Replicas[o.endpoint].add(o, scheduled, completed)
	}
	if !scheduled {
		return
	}
	r.result.Lag.Record(o.sent - o.due)
	if o.class != OK {
		r.countCause(o)
	} else if o.proved {
		r.result.Overhead.Record(o.ended - o.sent - o.held)
	}
	if o.class == OK && r.plan.Dated {
		if r.result.Staleness.Record(o.staleness); o.staleness > 0 {
			r.result.Stale++
		}
	}
	if r.raw != nil {
		r.raw.write(o)
	}
}

func (t *Tally) add(o *outcome, scheduled, completed bool) {
	if completed {
		t.Completed++
	}
	if !scheduled {
		return
	}
	if t.Scheduled++; o.class != Unsent {
		t.LatencyAll.Record(o.ended - o.due)
	}
	if o.class == OK {
		t.OK++
		t.Latency.Record(o.ended - o.due)
		return
	}
	if t.Failed == nil {
		t.Failed = map[Class]int64{}
	}
	t.Failed[o.class]++
}

// Merge adds another tally to t.
func (t *Tally) Merge(other *Tally) {
	t.Scheduled, t.OK, t.Completed = t.Scheduled+other.Scheduled, t.OK+other.OK, t.Completed+other.Completed
	t.Latency.Merge(other.Latency)
	t.LatencyAll.Merge(other.LatencyAll)
	if t.Failed == nil {
		t.Failed = map[Class]int64{}
	}
	for class, count := range other.Failed {
		t.Failed[class] += count
	}
}

func (r *recorder) countCause(o *outcome) {
	cause := o.cause
	if _, known := r.result.Causes[cause]; !known && len(r.result.Causes) >= maxCauses && cause != CauseInFlightLimit {
		cause = string(o.class) + ": other"
	}
	r.result.Causes[cause]++
}

// particulars are the URL and the addresses in an error's text. They would make every failure a cause
// of its own, and a URL may hold a credential.
var particulars = regexp.MustCompile(`^\w+ "(?:[^"\\]|\\.)*": |(?:dial|read|write) tcp \S+: |stream ID \d+; `)

func (o *outcome) lose(text string) { o.fail(Connection, particulars.ReplaceAllString(text, "")) }

func (r *recorder) addToTimeline(o *outcome) {
	r.closeSlicesBefore(min(o.ended, r.plan.end()) - r.plan.Warmup)
	if o.class != OK {
		r.slice.Failed++
		return
	}
	r.slice.OK++
	r.slice.Staleness += o.staleness
	r.sliceLatency.Record(o.ended - o.due)
	if r.plan.Share.Of > 1 {
		if r.slice.Latency == nil {
			r.slice.Latency = histogram.Coarse()
		}
		r.slice.Latency.Record(o.ended - o.due)
	}
}

func (r *recorder) closeSlicesBefore(at time.Duration) {
	for r.slice.End <= at {
		if r.slice.End-r.slice.Length >= -r.plan.Warmup {
			r.slice.P50, r.slice.P99 = r.sliceLatency.Percentile(50), r.sliceLatency.Percentile(99)
			r.result.Timeline = append(r.result.Timeline, r.slice)
		}
		r.slice = Slice{End: r.slice.End + r.slice.Length, Length: r.slice.Length}
		r.sliceLatency.Reset()
	}
}

func (r *recorder) finish() (*Result, error) {
	r.closeSlicesBefore(r.plan.Window)
	if r.raw != nil {
		return &r.result, r.raw.close()
	}
	return &r.result, nil
}
