package analysis

import (
	"cmp"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"gatebench/bench/load"
	"gatebench/bench/record"
	"gatebench/bench/scenario"
	"gatebench/internal/histogram"
)

func workers(t *record.Trial) int { return t.Subject.Workers * max(t.Subject.Replicas, 1) }

// bottleneck names the gateway's own resource that was used up, if any.
func bottleneck(t *record.Trial) (Limit, string) {
	if size, wait := workers(t), t.Setup.Wait; size > 0 && wait > 0 {
		bound := float64(size) / wait.Seconds()
		if turnover(t) >= poolBusy*bound {
			return Pool, fmt.Sprintf("pool size: %d workers ÷ %v of wait carry at most %s/s", size, wait.Round(time.Millisecond), humanize.Comma(int64(bound)))
		}
	}
	if reason := onAnyHost(t, cpuShortage); reason != "" {
		return CPU, "CPU: " + reason
	}
	return "", ""
}

func cpuShortage(t *record.Trial) string {
	if !outOfCPU(t) {
		return ""
	}
	reason := fmt.Sprintf("the gateway used %s of a core, with %d to use", percent(gatewayCores(t)), usableCPUs(t))
	if t.Setup.SharedWithRig {
		reason += fmt.Sprintf(" and the rig taking %s", percent(rigCores(t)))
	}
	return reason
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

func rigTrouble(t *record.Trial) string { return onAnyHost(t, rigTroubleOnHost) }

func rigTroubleOnHost(t *record.Trial) string {
	if t.Setup.RigCPUs == 0 {
		return ""
	}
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
	if t.Setup.Driver == scenario.Native && t.Driver.CPU.Seconds() >= rigBusy*t.Setup.Window.Seconds()*float64(max(t.Setup.Drivers, 1)) {
		return "the driver's one loop was out of CPU"
	}
	return cmp.Or(lateness("the driver sent", l.Lag), lateness("the mocks answered", mockLateness(t)))
}

// starvedDriver finds a stretch of the window in which vegeta was short of CPU. Its timers come before its
// sockets, so it then goes on sending on time while replies wait to be read, and no lag gives it away.
func starvedDriver(t *record.Trial) string {
	driver, mocks := t.Driver.Samples, t.MockUsage.Samples
	for i := 1; i < len(driver) && t.Setup.Driver == scenario.Vegeta; i++ {
		used, span := driver[i].CPU-driver[i-1].CPU, driver[i].At-driver[i-1].At
		if i < len(mocks) {
			used += mocks[i].CPU - mocks[i-1].CPU
		}
		if share := used.Seconds() / span.Seconds() / float64(t.Setup.RigCPUs); share >= vegetaBusy && driver[i].At > 0 && driver[i-1].At < t.Setup.Window {
			return fmt.Sprintf("the rig was short of CPU (%s busy) for part of the window", percent(share))
		}
	}
	return ""
}

func lateness(who string, late histogram.Histogram) string {
	median, tail := late.Percentile(50), late.Percentile(99)
	if median <= medianLate && tail <= tailLate {
		return ""
	}
	return fmt.Sprintf("%s late, by %.1f ms at the median and %.0f ms at p99", who, milliseconds(median), milliseconds(tail))
}
