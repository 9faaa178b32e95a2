package analysis

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"gatebench/bench/load"
	"gatebench/bench/record"
	"gatebench/bench/scenario"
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
	// RigToo marks a full pool whose backlog then overwhelmed the rig, so that it did better than its figures.
	RigToo bool
}

// The thresholds, which docs/method.md lists.
const (
	gatewayBusy   = 0.85
	rigBusy       = 0.95
	vegetaBusy    = 0.85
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
	if struggle != "" {
		rig = cmp.Or(rig, onAnyHost(t, starvedDriver))
	}
	closed := t.Level.Users > 0
	switch limit, reason := bottleneck(t); {
	case t.Load.OK == 0 && t.Load.Completed == 0 && t.Load.Failed[load.Unsent] < t.Load.Scheduled/2 && (limit == "" || !everSucceeded(t)):
		return Judgement{Verdict: Failed, Reason: "nothing succeeded; " + commonestCause(t)}
	case limit != "" && (struggle != "" || closed && limit == CPU || limit == Pool && beyondPool(t)):
		return Judgement{Saturated, limit, reason, limit == Pool && rig != ""}
	case rig != "" && (struggle == "" || !gatewayQueuedFirst(t)):
		return Judgement{Verdict: RigLimited, Limit: Rig, Reason: rig + rigAdvice(t)}
	case struggle != "":
		return Judgement{Verdict: Saturated, Limit: Latency, Reason: struggle}
	case t.Load.OK < t.Load.Scheduled:
		return Judgement{Verdict: OK, Reason: fmt.Sprintf("%s failed; %s", percent(errorShare(&t.Load.Tally)), commonestCause(t))}
	}
	return Judgement{Verdict: OK}
}

func rigAdvice(t *record.Trial) string {
	if t.Setup.Driver == scenario.Vegeta && t.Subject.Front == "" && t.Load.Causes[load.CauseInFlightLimit] == 0 {
		return "; try load.driver: native"
	}
	return ""
}

func everSucceeded(t *record.Trial) bool {
	return slices.ContainsFunc(t.Load.Timeline, func(s load.Slice) bool { return s.OK > 0 })
}

// LowerBound reports whether the rig held the figures down.
func (j Judgement) LowerBound() bool { return j.Verdict == RigLimited || j.RigToo }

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
		planned += mock.Faults + *cmp.Or(mock.Limited, new(int64))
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
