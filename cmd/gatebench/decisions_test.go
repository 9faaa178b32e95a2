package main

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"gatebench/bench/record"
	"gatebench/bench/record/recordtest"
)

func TestCapacityOfAKnownPool(t *testing.T) {
	w := newTimedWorkspace(t)
	capacity := w.run(`backends: [{delay: 100ms}]
gateways: [{name: threads, workers: 50}]
load: {search: true, duration: 1s, warmup: 500ms, hold: 2s, timeout: 1s, driver: native}
slo: {p99: 400ms}`).Capacity[0]
	require.LessOrEqual(t, capacity.Rate, 500.0)
	// A stall of the machine ends a search early, and says so.
	if capacity.LimitedBy != "rig" {
		require.Equal(t, "pool", capacity.LimitedBy)
		require.Greater(t, capacity.Rate, 440.0)
	}
	w.start("report", "out", "--target-rate", "100000", "--spare", "2").exits(exitDone)
	needs := w.summary("out").Sizing.Gateways[0]
	require.InDelta(t, needs.VCPUs/2+2.5, needs.Nodes, 0.5)
}

func TestEventsChangeBackendsLoadAndReplicas(t *testing.T) {
	w := newTimedWorkspace(t)
	point := w.run(threeBackends + `gateways: [{name: eventloop, replicas: 2}]
rounds: 1
load: {rates: [200], duration: 5s, warmup: 200ms}
slo: {p99: 1s, errors: 20%}
events:
  - {at: 500ms, for: 500ms, set: {backends.store.faults: {error: 100%}}}
  - {at: 2s, for: 500ms, set: {load.rate: 400}}
  - {at: 3s, kill: replica}`).Points[0]
	require.Equal(t, 1100, point.Scheduled)
	require.InDelta(t, 100, point.Failed["status"], 30)
	require.Positive(t, point.Failed["connection"])
	require.NotEqual(t, "failed", point.Verdict, "a planned kill is no crash")
	require.InDelta(t, 400, point.Replicas[0].OK-point.Replicas[1].OK, 50)
	require.Less(t, *point.Events[0].Recovery, 1.0)
	require.Len(t, w.glob("out/charts/*-over-time.svg"), 5)
}

func TestClosedLoopAndProfiles(t *testing.T) {
	w := newWorkspace(t)
	s := w.run(threeBackends+"gateways: [threads]\nwork: 5000\nrounds: 1\nload: {users: [4], duration: 500ms, warmup: 200ms}", "--profile")
	require.Len(t, s.Points, 1)
	require.Equal(t, []int{4, 1}, []int{*s.Points[0].Users, s.Points[0].Rounds})
	require.Contains(t, goTool(t, "pprof", "-top", w.glob("out/profiles/*.cpu.pprof")[0]), "receipt.AppendWork")
	require.Contains(t, goTool(t, "pprof", "-top", w.glob("out/profiles/*.heap.pprof")[0]), "inuse_space")
}

func TestCompareAsAGate(t *testing.T) {
	w := newWorkspace(t)
	for name, trials := range map[string][]*record.Trial{
		"old": recordtest.Rounds("a", 1000, 50), "same": recordtest.Rounds("a", 1000, 50.5), "worse": recordtest.Rounds("a", 1000, 60),
		"short": recordtest.Rounds("a", 1000, 50)[:2], "other": recordtest.Rounds("b", 1000, 50),
	} {
		folder, err := record.Create(filepath.Join(w.dir, name), recordtest.Folder(trials).Run, nil)
		require.NoError(t, err)
		for _, trial := range trials {
			require.NoError(t, folder.Add(trial))
		}
	}
	for _, c := range []struct {
		run, limit string
		status     int
		says       string
	}{
		{"same", "5%", exitDone, "smallest visible"},
		{"worse", "5%", exitFailed, "CPU per request is 20% worse"},
		{"worse", "cpu=25%,5%", exitDone, "+20.0%"},
		{"short", "5%", exitBadInput, "too few rounds"},
		{"other", "5%", exitFailed, "missing from the new run"},
	} {
		p := w.start("compare", "old", c.run, "--max-regression", c.limit).exits(c.status)
		require.Contains(t, fmt.Sprint(&p.stdout, &p.stderr), c.says)
	}
	w.start("compare", "old", "worse").exits(exitDone)
	require.Contains(t, w.read("worse/charts/compare.svg"), "CPU per request")
}

// testdata/format1 was written by the first release. Never write it again: it shows that old runs still open.
func TestAFormatOneRunStillOpens(t *testing.T) {
	w := newWorkspace(t)
	require.NoError(t, os.CopyFS(filepath.Join(w.dir, "old"), os.DirFS("testdata/format1")))
	w.start("report", "old").exits(exitDone)
	require.Equal(t, w.summary("old"), w.summary("old/expected"))

	w.write("old/run.json", `{"format": 99}`)
	require.Contains(t, w.start("report", "old").exits(exitBadInput).stderr.String(), "upgrade")
}
