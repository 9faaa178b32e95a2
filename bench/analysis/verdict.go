package analysis

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"gatebench/bench/load"
	"gatebench/bench/record"
	"gatebench/bench/scenario"
	"gatebench/internal/histogram"
)

// Verdict says how far a figure can be trusted, and what limited it.
type Verdict string

// The verdicts, from best to worst.
const (
	OK         Verdict = "ok"
	RigLimited Verdict = "rig-limited"
	Saturated  Verdict = "saturated"
	Failed     Verdict = "failed"
)

var verdicts = []Verdict{OK, RigLimited, Saturated, Failed}

// Limit is what gave out.
type Limit string

// The limits. Latency is a gateway that was too slow, or failed, with CPU and workers to spare.
const (
	CPU     Limit = "cpu"
	Pool    Limit = "pool"
	Latency Limit = "latency"
	Rig     Limit = "rig"
)

// Judgement is a verdict and its grounds.
type Judgement struct {
	Verdict Verdict
	Limit   Limit
	Reason  string
}

// The thresholds, which docs/method.md lists.
const (
	gatewayBusy   = 0.85
	rigBusy       = 0.95
	poolBusy      = 0.90
	medianLate    = 2 * time.Millisecond
	tailLate      = 25 * time.Millisecond
	unsentShare   = 0.001
	overloadShare = 0.01
	backlogShare  = 0.02
)

// Judge gives a trial its verdict.
func Judge(t *record.Trial) Judgement {
	switch {
	case t.Failure != "":
		return Judgement{Verdict: Failed, Reason: t.Failure}
	case t.Load.Scheduled == 0 && t.Load.Completed == 0:
		return Judgement{Verdict: Failed, Reason: "no request was due in the window; raise the load or load.duration"}
	}
	struggle, rig := struggling(t), rigTrouble(t)
	closed := t.Level.Users > 0
	switch limit, reason := bottleneck(t); {
	case t.Load.OK == 0 && t.Load.Completed == 0 && t.Load.Failed[load.Unsent] < t.Load.Scheduled/2 && (limit == "" || !everSucceeded(t)):
		return Judgement{Verdict: Failed, Reason: "nothing succeeded; " + commonestCause(t)}
	case limit != "" && (struggle != "" || closed && limit == CPU || limit == Pool && beyondPool(t)):
		return Judgement{Saturated, limit, reason}
	case rig != "" && (struggle == "" || !gatewayQueuedFirst(t)):
		if t.Setup.Driver == scenario.Vegeta && t.Subject.Front == "" && t.Load.Causes[load.CauseInFlightLimit] == 0 {
			rig += "; try load.driver: native"
		}
		return Judgement{RigLimited, Rig, rig}
	case struggle != "":
		return Judgement{Saturated, Latency, struggle}
	case t.Load.OK < t.Load.Scheduled:
		return Judgement{Verdict: OK, Reason: fmt.Sprintf("%s failed; %s", percent(errorShare(&t.Load.Tally)), commonestCause(t))}
	}
	return Judgement{Verdict: OK}
}

func everSucceeded(t *record.Trial) bool {
	return slices.ContainsFunc(t.Load.Timeline, func(s load.Slice) bool { return s.OK > 0 })
}

// struggling describes the signs that the load was not carried, whoever's fault that was.
func struggling(t *record.Trial) string {
	l := &t.Load
	first, middle, last := float64(l.InFlight[0]), float64(l.InFlight[1]), float64(l.InFlight[2])
	// The count in flight varies by about its square root. A backlog grows in both halves; a hiccup does not.
	enough := max(backlogShare*float64(l.Scheduled), 3*math.Sqrt(first+last))
	if last-first > enough && min(middle-first, last-middle) > enough/4 && len(t.Setup.Events) == 0 {
		return fmt.Sprintf("the backlog grew from %.0f to %.0f requests", first, last)
	}
	if queued := l.Overhead.Percentile(90); len(t.Setup.Events) > 0 && queued > max(t.Setup.Wait, tailLate) {
		return fmt.Sprintf("a tenth of the requests queued for %.0f ms or more", milliseconds(queued))
	}
	lost := l.Failed[load.Rejected] + l.Failed[load.Timeout] + l.Failed[load.Connection] + l.Causes["status: HTTP 502"] + l.Causes["status: HTTP 504"]
	var planned int64
	for _, mock := range t.Mocks {
		planned += mock.Faults
	}
	// Mocks count faults by arrival and the driver by schedule, so the two differ at the window's edges.
	if unplanned := float64(lost-planned) - 3*math.Sqrt(float64(planned)); unplanned > overloadShare*float64(l.Scheduled) {
		return fmt.Sprintf("%s failed; %s", percent(errorShare(&l.Tally)), commonestCause(t))
	}
	if l.Causes[load.CauseInFlightLimit] > 0 && gatewayQueuedFirst(t) {
		return "the backlog reached the driver's limit on requests in flight"
	}
	return ""
}

// gatewayQueuedFirst reports whether requests slowed down in the gateway while the driver and the mocks were on time.
func gatewayQueuedFirst(t *record.Trial) bool {
	first := slices.IndexFunc(t.Load.Timeline, func(s load.Slice) bool { return s.OK > 0 })
	if first < 0 {
		return false
	}
	unloaded, median := max(t.Load.Timeline[first].P50, t.Setup.Wait), t.Load.LatencyAll.Percentile(50)
	late := t.Load.Lag.Percentile(99) + mockLateness(t).Percentile(99)
	return median > 2*unloaded+10*late+tailLate
}

func workers(t *record.Trial) int { return t.Subject.Workers * max(t.Subject.Replicas, 1) }

// bottleneck names the gateway's own resource that was used up, if any.
func bottleneck(t *record.Trial) (Limit, string) {
	if size, wait := workers(t), t.Setup.Wait; size > 0 && wait > 0 {
		bound := float64(size) / wait.Seconds()
		if turnover(t) >= poolBusy*bound {
			return Pool, fmt.Sprintf("pool size: %d workers ÷ %v of wait carry at most %s/s", size, wait.Round(time.Millisecond), humanize.Comma(int64(bound)))
		}
	}
	if outOfCPU(t) {
		return CPU, fmt.Sprintf("CPU: the gateway used %s of a core, with %d to use", percent(gatewayCores(t)), usableCPUs(t))
	}
	return "", ""
}

// turnover is the rate at which the pool got through requests. The first mock's count shows it even when every
// reply comes too late. Under timed events the pool is full for only part of the window, so its peak counts.
func turnover(t *record.Trial) float64 {
	count := t.Load.Completed
	if len(t.Mocks) > 0 {
		count = max(count, t.Mocks[0].Calls)
	}
	rate := float64(count) / t.Setup.Window.Seconds()
	for _, s := range t.Load.Timeline {
		if len(t.Setup.Events) > 0 {
			rate = max(rate, float64(s.OK)/s.Length.Seconds())
		}
	}
	return rate
}

// beyondPool reports whether the load needs more workers than there are, by Little's law.
func beyondPool(t *record.Trial) bool {
	return float64(t.Level.Users)+t.Level.Rate*t.Setup.Wait.Seconds() > float64(workers(t))
}

func gatewayCores(t *record.Trial) float64 {
	var used time.Duration
	for _, replica := range t.Replicas {
		used += replica.CPU
	}
	return used.Seconds() / t.Setup.Window.Seconds()
}

func rigCores(t *record.Trial) float64 {
	return (t.Driver.CPU + t.MockUsage.CPU).Seconds() / t.Setup.Window.Seconds()
}

func usableCPUs(t *record.Trial) int {
	if t.Subject.Loops > 0 {
		return min(t.Setup.GatewayCPUs, t.Subject.Loops*t.Subject.Replicas)
	}
	return t.Setup.GatewayCPUs
}

// outOfCPU blames the larger user when gateway and rig have used up the CPUs that they share.
func outOfCPU(t *record.Trial) bool {
	used := gatewayCores(t)
	crowdedOut := t.Setup.SharedWithRig && used >= rigCores(t) && used+rigCores(t) >= gatewayBusy*float64(t.Setup.GatewayCPUs)
	return t.Setup.GatewayCPUs > 0 && used >= gatewayBusy*float64(usableCPUs(t)) || crowdedOut
}

func mockLateness(t *record.Trial) (late histogram.Histogram) {
	for _, mock := range t.Mocks {
		late.Merge(mock.Late)
	}
	return late
}

func rigTrouble(t *record.Trial) string {
	l := &t.Load
	if unsent := l.Failed[load.Unsent]; float64(unsent) > unsentShare*float64(l.Scheduled) {
		window := t.Setup.Window.Seconds()
		return fmt.Sprintf("offered %.0f/s and sent %.0f/s; %s", float64(l.Scheduled)/window, float64(l.Scheduled-unsent)/window, commonest(l.Causes, "unsent"))
	}
	used := rigCores(t)
	if t.Setup.SharedWithRig && used > gatewayCores(t) {
		used += gatewayCores(t)
	}
	if used >= rigBusy*float64(t.Setup.RigCPUs) {
		return fmt.Sprintf("the rig was out of CPU (%s busy)", percent(used/float64(t.Setup.RigCPUs)))
	}
	if t.Setup.Driver == scenario.Native && t.Driver.CPU.Seconds() >= rigBusy*t.Setup.Window.Seconds() {
		return "the driver's one loop was out of CPU"
	}
	return cmp.Or(lateness("the driver sent", l.Lag), lateness("the mocks answered", mockLateness(t)))
}

func lateness(who string, late histogram.Histogram) string {
	median, tail := late.Percentile(50), late.Percentile(99)
	if median <= medianLate && tail <= tailLate {
		return ""
	}
	return fmt.Sprintf("%s late, by %.1f ms at the median and %.0f ms at p99", who, milliseconds(median), milliseconds(tail))
}

func commonestCause(t *record.Trial) string { return "mostly " + commonest(t.Load.Causes, "") }

func commonest(causes map[string]int64, prefix string) (found string) {
	for _, cause := range slices.Sorted(maps.Keys(causes)) {
		if strings.HasPrefix(cause, prefix) && causes[cause] > causes[found] {
			found = cause
		}
	}
	return found
}

// majority is the commonest verdict, the worse one in a tie. Any crash overrules it.
func majority(trials []*record.Trial) Judgement {
	byVerdict := map[Verdict][]Judgement{}
	for _, t := range trials {
		judgement := Judge(t)
		if t.Failure != "" {
			return judgement
		}
		byVerdict[judgement.Verdict] = append(byVerdict[judgement.Verdict], judgement)
	}
	var most []Judgement
	for _, verdict := range verdicts {
		if len(byVerdict[verdict]) >= len(most) {
			most = byVerdict[verdict]
		}
	}
	return most[max(slices.IndexFunc(most, func(j Judgement) bool { return j.Reason != "" }), 0)]
}

func percent(share float64) string {
	if share < 0.1 {
		return fmt.Sprintf("%.2g%%", 100*share)
	}
	return fmt.Sprintf("%.0f%%", 100*share)
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1e3 }
