package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"gatebench/bench/monitor"
	"gatebench/bench/rig"
	"gatebench/internal/testkit"
)

const manyShortTrials = threeBackends + "gateways: [eventloop]\nrounds: 4\nload: {rates: [200], duration: 200ms, warmup: 100ms, driver: native}\n"

func TestAFullDiskKeepsTheFinishedTrials(t *testing.T) {
	t.Parallel()
	onLinux(t)
	if os.Geteuid() != 0 {
		testkit.Lacking(t, "a small file system needs root")
	}
	w := newWorkspace(t)
	w.prefix = []string{"unshare", "--mount", "sh", "-c", `mkdir out && mount -t tmpfs -o size=40k none out && "$@"; status=$?; cp -R out kept; exit $status`, "sh"}
	stderr := w.begin(manyShortTrials).exits(exitFailed).stderr.String()
	require.Contains(t, stderr, "no space left on device")
	require.Contains(t, stderr, "--resume out")
	kept := len(w.glob("kept/trials/*.json"))
	require.True(t, kept > 0 && kept < 5, kept)

	w.prefix = nil
	resumed := w.start("run", "--resume", "kept").exits(exitDone)
	require.Equal(t, 5-kept, strings.Count(resumed.stderr.String(), " left] "))
	require.True(t, w.summary("kept").Complete)
}

func TestAKilledHarnessLeavesNoServerAndNoTemporaryFolder(t *testing.T) {
	t.Parallel()
	onLinux(t)
	testkit.Need(t, "redis-server")
	w, temporary := newWorkspace(t), t.TempDir()
	w.env = []string{"TMPDIR=" + temporary}
	run := w.start("run", "quotas-redis", "--quick", "--gateways", "eventloop", "--out", "out")
	require.Eventually(t, func() bool {
		found, _ := filepath.Glob(temporary + "/*/redis-*")
		return found != nil
	}, patience, 10*time.Millisecond)
	run.awaitChild("gateway")
	children := monitor.Below(run.Process.Pid).Members()
	require.NoError(t, run.Process.Kill())
	require.Eventually(t, func() bool {
		left, _ := os.ReadDir(temporary)
		return len(left) == 0 && !anyAlive(children)
	}, patience, 20*time.Millisecond)
}

func TestTwoRunsAtOnceKeepApartAndSaySo(t *testing.T) {
	w := newWorkspace(t)
	w.write("s.yaml", manyShortTrials)
	for _, run := range []*program{w.start("run", "s.yaml"), w.start("run", "s.yaml")} {
		require.Contains(t, run.exits(exitDone).stdout.String(), "Another gatebench was running")
	}
	require.Len(t, w.glob("results/s-*/trials/*.json"), 10)
	require.NotContains(t, w.start("run", "s.yaml", "--quick").exits(exitDone).stdout.String(), "Another gatebench")
}

func TestOneCPUIsSharedAndTheReportSaysSo(t *testing.T) {
	onLinux(t)
	w := newWorkspace(t)
	w.prefix = []string{testkit.Need(t, "taskset"), "-c", fmt.Sprint(rig.ReadHost().Cores[0][0])}
	require.Contains(t, w.begin(manyShortTrials, "--quick").exits(exitDone).stdout.String(), "shared their CPUs with the rig")
	w.requireAllOK(w.summary("out").Points[0])
}

func TestDamagedRecordsAreNamedAndLeftOut(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	w.run(manyShortTrials)
	records := w.glob("out/trials/measure*")
	for i, damage := range []func(string) string{
		func(text string) string { return text[:len(text)/2] },
		func(text string) string { return strings.Replace(text, `"hdr_us":"`, `"hdr_us":"AAAA`, 1) },
		func(text string) string { return strings.Replace(text, `"params":{}`, `"params":[1]`, 1) },
	} {
		name, _ := filepath.Rel(w.dir, records[i])
		w.write(name, damage(w.read(name)))
	}
	report := w.start("report", "out").exits(exitDone).stdout.String()
	require.Contains(t, report, "1 of its 4 trials")
	require.Equal(t, 3, strings.Count(strings.Join(strings.Fields(report), " "), "is damaged"))
	w.start("run", "--resume", "out").exits(exitDone)
	require.Equal(t, 4, w.summary("out").Points[0].Rounds)

	w.write("out/run.json", "{")
	require.Contains(t, w.start("report", "out").exits(exitBadInput).stderr.String(), "run.json")
}
