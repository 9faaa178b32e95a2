package analysis

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"gatebench/bench/load"
	"gatebench/bench/monitor"
	"gatebench/bench/record"
	"gatebench/bench/record/recordtest"
	"gatebench/bench/scenario"
	"gatebench/internal/config"
	"gatebench/internal/histogram"
)

type trials = []*record.Trial

func backlog(t *record.Trial, through int64) {
	growth := t.Load.Scheduled - through
	t.Load.Completed, t.Mocks[0].Calls, t.Load.InFlight = through, through, [3]int64{100, 100 + growth/2, 100 + growth}
}

func lateDriver(t *record.Trial) { t.Load.Lag.Record(time.Second) }

func TestVerdictsBlameWhicheverSideGaveOutFirst(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*record.Trial)
		want   Judgement
	}{
		"easy":          {func(*record.Trial) {}, Judgement{OK, "", "", false}},
		"busy but fine": {func(t *record.Trial) { t.Replicas[0].CPU = 950 * time.Millisecond }, Judgement{OK, "", "", false}},
		"a hiccup":      {func(t *record.Trial) { t.Load.InFlight[2] += 200 }, Judgement{OK, "", "", false}},
		"planned faults": {func(t *record.Trial) {
			recordtest.Fail(t, 50, load.Timeout, "timeout").Mocks[0].Faults = 48
		}, Judgement{OK, "", "5% failed", false}},
		"full pool, and then a late rig": {func(t *record.Trial) {
			t.Subject.Workers = 50
			backlog(t, 498)
			lateDriver(t)
		}, Judgement{Saturated, Pool, "50 workers ÷ 100ms of wait carry at most 500/s", true}},
		"a pool that a late rig kept from filling": {func(t *record.Trial) {
			t.Subject.Workers = 50
			backlog(t, 200)
			lateDriver(t)
		}, Judgement{RigLimited, Rig, "the driver sent late", false}},
		"out of CPU": {func(t *record.Trial) {
			t.Replicas[0].CPU = 990 * time.Millisecond
			backlog(t, 700)
		}, Judgement{Saturated, CPU, "99% of a core", false}},
		"replies left unread by a busy driver": {func(t *record.Trial) {
			backlog(t, 700)
			t.Driver.Samples = []monitor.Sample{{}, {At: 500 * time.Millisecond, CPU: 100 * time.Millisecond}, {At: time.Second, CPU: 570 * time.Millisecond}}
		}, Judgement{RigLimited, Rig, "short of CPU (94% busy) for part of the window", false}},
		"growing backlog": {func(t *record.Trial) { backlog(t, 700) }, Judgement{Saturated, Latency, "backlog grew from 100 to 400", false}},
		"fast refusals":   {func(t *record.Trial) { recordtest.Fail(t, 500, load.Rejected, "rejected: HTTP 503") }, Judgement{Saturated, Latency, "50% failed", false}},
		"paused driver":   {lateDriver, Judgement{RigLimited, Rig, "try load.driver: native", false}},
		"late mocks":      {func(t *record.Trial) { t.Mocks[0].Late.Record(time.Second) }, Judgement{RigLimited, Rig, "the mocks answered late", false}},
		"busy rig":        {func(t *record.Trial) { t.Driver.CPU = 980 * time.Millisecond }, Judgement{RigLimited, Rig, "out of CPU", false}},
		"capped driver":   {func(t *record.Trial) { recordtest.Fail(t, 900, load.Unsent, load.CauseInFlightLimit) }, Judgement{RigLimited, Rig, "offered 1000/s and sent 100/s", false}},
		"cap reached by a queue": {func(t *record.Trial) {
			recordtest.Fail(t, 100, load.Unsent, load.CauseInFlightLimit).Load.LatencyAll.RecordMany(2*time.Second, 5000)
		}, Judgement{Saturated, Latency, "backlog reached", false}},
		"all wrong": {func(t *record.Trial) { recordtest.Fail(t, 1000, load.Invalid, "invalid: no receipt") }, Judgement{Failed, "", "invalid: no receipt", false}},
		"crash":     {func(t *record.Trial) { t.Failure = "it died" }, Judgement{Failed, "", "it died", false}},
	} {
		trial := recordtest.Trial("a", 1000, 1, 50)
		c.change(trial)
		got := Judge(trial)
		require.Contains(t, got.Reason, c.want.Reason, name)
		got.Reason = c.want.Reason
		require.Equal(t, c.want, got, name)
	}
}

func TestAPointTakesTheMajorityUnlessItCrashed(t *testing.T) {
	rounds := recordtest.Rounds("a", 1000, 50)
	lateDriver(rounds[0])
	lateDriver(rounds[1])
	require.Equal(t, OK, majority(rounds).Verdict)
	lateDriver(rounds[2])
	require.Equal(t, RigLimited, majority(rounds).Verdict, "a tie goes to the worse")
	rounds[5].Failure = "it died"
	require.Equal(t, Failed, majority(rounds).Verdict)
}

func TestAFailedRequestCountsAsTooSlow(t *testing.T) {
	goal := scenario.Goal{P99: config.Duration(time.Second)}
	require.Empty(t, Misses(&recordtest.Fail(recordtest.Trial("a", 1000, 1, 50), 9, load.Status, "").Load.Tally, goal))
	require.Len(t, Misses(&recordtest.Fail(recordtest.Trial("a", 1000, 1, 50), 11, load.Status, "").Load.Tally, goal), 1)
}

func TestFiguresAndTheBaseline(t *testing.T) {
	baseline := recordtest.Trial("", 1000, 1, 0)
	baseline.Purpose = record.Baseline
	baseline.Load.Overhead.RecordMany(100*time.Microsecond, 9000)
	s := Summarise(recordtest.Folder(recordtest.Rounds("a", 1000, 50), trials{baseline, recordtest.Trial("a", 2000, 1, 40)}))
	cpu := s.Points[0].Of(CPUPerRequest)
	require.InDeltaSlice(t, []float64{49, 50, 51}, []float64{cpu.Low, cpu.Median, cpu.High}, 1e-6)
	require.InDelta(t, 0.2, s.Points[0].Of(AddedLatency).Median, 1e-9)
	require.False(t, s.Points[1].Of(AddedLatency).Exists(), "no baseline at that load")
	require.False(t, s.Points[1].Of(CPUPerRequest).HasInterval())
}

func TestRankingShowsTiesAndIgnoresCheapFailures(t *testing.T) {
	refuser := recordtest.Rounds("refuser", 1000, 5)
	for _, trial := range refuser {
		recordtest.Fail(trial, 500, load.Rejected, "rejected")
	}
	s := Summarise(recordtest.Folder(recordtest.Rounds("a", 1000, 50), recordtest.Rounds("b", 1000, 50.2), recordtest.Rounds("c", 1000, 70), refuser,
		trials{recordtest.Trial("a", 3000, 1, 9), recordtest.Trial("b", 3000, 1, 9), recordtest.Trial("c", 3000, 1, 9)}))
	headline := Headline(s.Points)
	require.Len(t, headline, 3)
	require.InDelta(t, 1000, headline[0].Level.Rate, 0, "full rounds come before a higher load without them")
	ranking, by := Contest(s.Points[:4])
	require.Equal(t, []any{CPUPerRequest, 2, 3, "a"}, []any{by, ranking.Leaders, len(ranking.Points), ranking.Points[0].Gateway})
}

func TestCapacityAndSizing(t *testing.T) {
	pooled := trials{recordtest.Trial("pool", 1000, 1, 100), recordtest.Trial("pool", 3000, 1, 100)}
	pooled[0].Subject.Workers, pooled[1].Subject.Workers = 200, 200
	backlog(pooled[1], 2000)
	fast := trials{recordtest.Trial("fast", 1000, 1, 50), recordtest.Trial("fast", 3000, 1, 50)}
	lateDriver(fast[1])
	s := Summarise(recordtest.Folder(pooled, fast))
	require.Equal(t, []any{Pool, false, Rig, true}, []any{s.Capacities[0].Limit, s.Capacities[0].AtLeast(), s.Capacities[1].Limit, s.Capacities[1].AtLeast()})
	require.InDelta(t, 20_000, s.Capacities[1].Ceiling(), 1e-6)

	z := s.Size(Demand{Rate: 35_000, Headroom: 0.3, Spare: 1, NodeCPUs: 2})[0]
	require.InEpsilonSlice(t, []float64{5, 4, 5000}, []float64{z.VCPUs, z.Nodes, z.Workers}, 0.001)
	require.True(t, z.Extrapolated)
	require.False(t, s.Size(Demand{Rate: 900, NodeCPUs: 2})[0].Extrapolated)
}

func TestScalingNeedsASaturatedSingleCopy(t *testing.T) {
	one, two := recordtest.Trial("one", 3000, 1, 50), recordtest.Trial("two", 3000, 1, 50)
	two.Subject.Replicas = 2
	efficiency := func() float64 {
		s := Summarise(recordtest.Folder(trials{one, two}))
		scaling, found := s.Scaling(s.Points[1])
		require.True(t, found)
		return scaling.Efficiency
	}
	require.True(t, math.IsNaN(efficiency()))
	backlog(one, 1000)
	backlog(two, 1800)
	require.InDelta(t, 0.9, efficiency(), 1e-9)
}

func TestRecoveryRunsFromTheEventsEnd(t *testing.T) {
	trial := recordtest.Trial("a", 100, 1, 50)
	trial.Setup.Window, trial.Setup.Events = 6*time.Second, []record.Event{{At: time.Second, Until: 2 * time.Second}}
	impact := func(failed ...int64) Impact {
		trial.Load.Timeline = nil
		for i, n := range failed {
			trial.Load.Timeline = append(trial.Load.Timeline, load.Slice{End: time.Duration(i+1) * time.Second, Length: time.Second, OK: 100 - n, Failed: n, P99: recordtest.Wait})
		}
		s := Summarise(recordtest.Folder(trials{trial}))
		return s.Points[0].Impacts(s.Run.SLO)[0]
	}
	got := impact(0, 90, 0, 10, 0, 0)
	require.Equal(t, []float64{100, 10, 2}, []float64{got.Failed.Median, got.LowestGoodput.Median, got.Recovery.Median})
	require.True(t, math.IsInf(impact(0, 90, 0, 0, 0, 10).Recovery.Median, 1))
}

func TestGateCatchesARegressionAndRarelyCriesWolf(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	run := func(cpu float64) *Summary {
		var all trials
		for round := range 6 {
			for _, rate := range []float64{500, 1000} {
				trial := recordtest.Trial("a", rate, round+1, cpu*(1+0.06*random.NormFloat64()))
				trial.Load.Latency, trial.Load.LatencyAll, trial.Load.Overhead = histogram.Histogram{}, histogram.Histogram{}, histogram.Histogram{} // for speed
				all = append(all, trial)
			}
		}
		return Summarise(recordtest.Folder(all))
	}
	alarms := func(cpu float64) (n int) {
		for range 100 {
			if slices.ContainsFunc(Compare(run(100), run(cpu)).Pooled, func(c Change) bool { return c.Exceeds(0.05) }) {
				n++
			}
		}
		return n
	}
	require.LessOrEqual(t, alarms(100), 3)
	require.GreaterOrEqual(t, alarms(120), 97)
	require.Zero(t, alarms(80))
}

func TestComparisonNotesWhatIsLostOrDifferent(t *testing.T) {
	old := recordtest.Folder(recordtest.Rounds("a", 1000, 50), recordtest.Rounds("b", 1000, 50), recordtest.Rounds("c", 1000, 50))
	next := recordtest.Folder(recordtest.Rounds("a", 1000, 50)[:3], recordtest.Rounds("b", 1000, 50))
	next.Trials[3].Failure, next.Run.Machine.CPU = "it died", "another"
	old.Trials[0].Disturbed = "the hypervisor took 9%"
	c := Compare(Summarise(old), Summarise(next))
	require.Equal(t, []string{"b at 1,000/s failed: it died", "c at 1,000/s is missing from the new run"}, c.Lost)
	require.Empty(t, c.Pooled, "three rounds are too few")
	require.Contains(t, c.Warnings[0], "the machines differ")
	require.Contains(t, c.Warnings[1], "in the old run, 1 of the 18 trials stayed disturbed")
}

func TestAFleetsVerdictNamesTheHostThatGaveOut(t *testing.T) {
	for want, change := range map[string]func(gw2, d2 *record.Trial){
		"CPU: on gw2, the gateway used 99%": func(gw2, _ *record.Trial) { gw2.Replicas[0].CPU = 990 * time.Millisecond },
		"on d2, the driver sent late":       func(_, d2 *record.Trial) { lateDriver(d2) },
	} {
		whole, shares := recordtest.Trial("g", 1000, 1, 100), map[string]*record.Trial{}
		whole.Setup.GatewayCPUs, whole.Setup.RigCPUs = 2, 2
		backlog(whole, 700)
		for _, name := range []string{"gw1", "gw2", "d1", "d2"} {
			shares[name] = recordtest.Trial("g", 500, 1, 100)
			whole.Hosts = append(whole.Hosts, record.Host{Name: name, Share: shares[name]})
		}
		change(shares["gw2"], shares["d2"])
		require.Contains(t, Judge(whole).Reason, want)
	}
}

func TestEachStageIsSetAgainstTheGatewayWithOneFewer(t *testing.T) {
	with := func(name string, cpuMicros float64, stages ...string) trials {
		rounds := recordtest.Rounds(name, 1000, cpuMicros)
		for _, round := range rounds {
			round.Subject.Stages = stages
		}
		return rounds
	}
	failing := with("failing", 10, "cache")
	recordtest.Fail(failing[0], 500, load.Status, "status: HTTP 500")
	costs := StageCosts(Summarise(recordtest.Folder(with("plain", 50), with("one", 52, "keys"), with("two", 70, "keys", "authorize"), failing)).Points)
	require.Len(t, costs, 3)
	require.Equal(t, []string{"plain", "one"}, []string{costs[0].Without.Gateway, costs[1].Without.Gateway})
	require.InDeltaSlice(t, []float64{2, 18}, []float64{costs[0].CPU.Median, costs[1].CPU.Median}, 0.01)
	require.True(t, costs[0].Clear())
	require.Nil(t, costs[2].Without)
}
