package main

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"gatebench/bench/monitor"
	"gatebench/bench/rig"
	"gatebench/internal/config"
	"gatebench/internal/testkit"
)

func goTool(t *testing.T, args ...string) string {
	text, err := exec.Command("go", append([]string{"tool"}, args...)...).CombinedOutput()
	require.NoError(t, err, string(text))
	return string(text)
}

func TestAWholeRunOnAllFiveModels(t *testing.T) {
	w := newTimedWorkspace(t)
	w.write("mine.yaml", threeBackends+shortLoad+"work: 2")
	p := w.start("run", "mine.yaml", "--keep-raw").exits(exitDone)
	require.Regexp(t, `least\s+CPU`, p.stdout.String())
	require.Contains(t, p.stderr.String(), "[6/6")

	s := w.summary("results/latest")
	require.Equal(t, []any{1, "mine", true, 5}, []any{s.Format, s.Scenario, s.Complete, len(s.Points)})
	for _, point := range s.Points {
		w.requireAllOK(point)
		require.True(t, point.Scheduled == 100 && point.Latency.P50 >= 15 && *point.CPU > 0 && point.DriverCPU > 0 && *point.RSSIdle > 0 && point.Added != nil, "%+v", point)
	}
	require.Greater(t, s.Points[3].Threads, 200.0)
	require.Len(t, w.glob("results/latest/charts/*"), 16)

	t.Run("report rebuilds the same outputs", func(t *testing.T) {
		before := map[string]string{}
		for _, name := range []string{"report.html", "report.md", "summary.json", "summary.csv", "bench.txt", "charts/cpu.png"} {
			before[name] = w.read("results/latest/" + name)
			require.NoError(t, os.Remove(filepath.Join(w.dir, "results/latest", name)))
		}
		require.Equal(t, strings.Split(p.stdout.String(), "Report:")[0], strings.Split(w.start("report", "results/latest").exits(exitDone).stdout.String(), "Report:")[0])
		for name, content := range before {
			require.Equal(t, content, w.read("results/latest/"+name), name)
		}
	})
	t.Run("vegeta and benchstat read the files", func(t *testing.T) {
		raw := w.glob("results/latest/raw/measure-*")
		require.Regexp(t, `Requests +\[total, rate, throughput\] +500,(?s).*Success +\[ratio\] +100.00%`, goTool(t, append([]string{"vegeta", "report"}, raw...)...))
		require.Contains(t, goTool(t, append([]string{"vegeta", "plot"}, raw...)...), "eventloop: OK")
		require.Regexp(t, `cpu-sec/op(?s).*gateway=eventloop/rate=200`, goTool(t, "benchstat", filepath.Join(w.dir, "results/latest/bench.txt")))
	})
	t.Run("the page shows its charts in a browser", func(t *testing.T) { checkInBrowser(workspace{T: t, dir: w.dir}, "results/latest/report.html") })
}

func checkInBrowser(w workspace, page string) {
	w.write("checked.html", w.read(page)+`<script>onload = () => document.title = "drawn " + [...document.images].filter(i => i.naturalWidth > 0).length</script>`)
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync",
		"--user-data-dir=" + filepath.Join(w.dir, "browser"), "--dump-dom", "file://" + filepath.Join(w.dir, "checked.html"),
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox")
	}
	dom, err := exec.Command(testkit.Need(w, "chromium"), args...).Output()
	require.NoError(w, err)
	require.True(w, strings.Contains(string(dom), "<title>drawn 8</title>"))
}

func TestBadInputExitsTwoBeforeAnyLoad(t *testing.T) {
	w := newWorkspace(t)
	taken, err := config.Listen("")
	require.NoError(t, err)
	defer taken.Close()
	w.write("full/file", "precious")
	w.write("mine.yaml", "precious")
	for line, want := range map[string]string{
		"run ingst": `did you mean "ingest"?`, "run none.yaml": "no such file", "run --set load.ratez=1": `--set load.ratez: load: unknown key "ratez"`,
		"run --set load.duration=2": "needs a unit", "run --rate -5": "--rate: load.rates.0: must be from", "run --set rounds": "KEY=VALUE",
		"run --set backends.store.listen=" + taken.Addr().String(): "address already in use", "run --out full": "never overwrites",
		"run --url http://127.0.0.1:1": "needs a load", "run --resume full": "not a run's folder",
		"run --quik": "unknown flag", "rn": "unknown command", "report": "expected gatebench report DIR", "init mine": "already exists",
		"compare a b --max-regression 5": "not a percentage", "mock --listen 0 --delay 20": "needs a unit",
		"gateway --model loop --listen 0": "unknown model", "gateway --model threads --listen 0": "at least one is needed",
		"gateway --model threads --backend http://127.0.0.1:1 --listen " + taken.Addr().String(): "address already in use",
	} {
		require.Contains(t, w.start(strings.Split(line, " ")...).exits(exitBadInput).stderr.String(), want, line)
	}
	require.Empty(t, w.glob("results"))
	require.Equal(t, "preciousprecious", w.read("full/file")+w.read("mine.yaml"))
}

func TestInitListAndCheck(t *testing.T) {
	w := newWorkspace(t)
	w.start("init", "my café").exits(exitDone)
	require.Contains(t, w.start("check", "my café.yaml", "--set", "rounds=1").exits(exitDone).stdout.String(), "my café: nethttp, fasthttp, workerpool, threads, eventloop; 30 trials")
	require.Regexp(t, `(?s)brownout .*eventloop .*haproxy `, w.start("list").exits(exitDone).stdout.String())
	require.Contains(t, w.start("doctor").exits(exitDone).stdout.String(), "open files")
}

func TestGatewayAndMockRunAloneAndDrain(t *testing.T) {
	w, mock, gateway := newWorkspace(t), freeAddress(t), freeAddress(t)
	w.start("mock", "--listen", mock, "--name", "store", "--delay", "700ms").awaitLine("listening")
	w.write("gateway.yaml", "workers: 2")
	p := w.start("gateway", "--model", "threads", "--listen", gateway[strings.Index(gateway, ":"):], "--backend", "http://"+mock, "--config", "gateway.yaml")
	p.awaitLine("listening on http://127.0.0.1")
	time.AfterFunc(400*time.Millisecond, func() { _ = p.Process.Signal(syscall.SIGTERM) })
	response, err := http.Post("http://"+gateway+"/ingest", "application/json", nil)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	require.Contains(t, response.Header.Get("X-Receipt"), ";store:")
	p.exits(exitDone)
}

func TestThresholdsGateTheExitStatus(t *testing.T) {
	t.Parallel()
	p := newWorkspace(t).begin(threeBackends + shortLoad + "gateways: [eventloop]\nthresholds: {p99: 10ms}").exits(exitFailed)
	require.Contains(t, p.stderr.String(), "against a limit of 10ms")
}

// stubborn is a gateway with a child that leaves its session and ignores SIGTERM.
const stubborn = `{name: stubborn, command: [sh, -c, 'setsid sh -c "trap \"\" TERM; sleep 600" & exec "$0" gateway --model eventloop --listen $GATEWAY_LISTEN --set "backends=[$GATEWAY_BACKENDS]"', "${SELF}"]}`

func TestAKilledHarnessLeavesNoProcess(t *testing.T) {
	onLinux(t)
	w := newWorkspace(t)
	t.Setenv("SELF", os.Args[0])
	p := w.begin(threeBackends + "load: {rates: [100], duration: 1m, targets: [{url: /, expect: 404}]}\ngateways: [" + stubborn + "]")
	p.awaitChild("600")
	p.awaitChild("gateway")
	children := monitor.Below(p.Process.Pid).Members()
	require.NoError(t, p.Process.Kill())
	require.Eventually(t, func() bool { return !anyAlive(children) }, patience, 50*time.Millisecond)
}

func TestAnInterruptedSweepReportsAndResumes(t *testing.T) {
	w := newWorkspace(t)
	p := w.begin(threeBackends + shortLoad + "gateways: [eventloop]\nsweep: {backends.store.delay: [1ms, 40ms, 80ms]}")
	p.awaitLine("[3/6")
	p.awaitChild("gateway")
	children := monitor.Below(p.Process.Pid).Members()
	require.Contains(t, w.start("run", "--resume", "out").exits(exitBadInput).stderr.String(), "being written by another")
	require.NoError(t, p.Process.Signal(os.Interrupt))
	require.Contains(t, p.exits(exitFailed).stderr.String(), "--resume out")
	require.False(t, anyAlive(children))
	require.Contains(t, p.stdout.String(), "incomplete")
	require.False(t, w.summary("out").Complete)

	finished := w.glob("out/trials/*")
	require.NoError(t, os.Truncate(finished[0], 100))
	require.Contains(t, w.start("report", "out").exits(exitDone).stdout.String(), "damaged")
	resumed := w.start("run", "--resume", "out").exits(exitDone)
	require.Equal(t, 6-len(finished)+1, strings.Count(resumed.stderr.String(), " left] "), "only the missing and the damaged are run")
	s := w.summary("out")
	require.True(t, s.Complete)
	require.Equal(t, map[string]string{"backends.store.delay": "80ms"}, s.Points[2].Params)
	require.True(t, slices.IsSortedFunc(s.Points, func(a, b point) int { return int(a.Latency.P50 - b.Latency.P50) }) && s.Points[2].Latency.P50 >= 90)
}

const longerLoad = "rounds: 1\nload: {rates: [200], duration: 2s, warmup: 200ms}\n"

// underLoad waits until the first gateway's window has begun.
func (p *program) underLoad() *program {
	p.awaitLine("[1/")
	p.awaitChild("gateway")
	time.Sleep(800 * time.Millisecond)
	return p
}

func TestACrashedGatewayIsAFailedPointAndTheRunGoesOn(t *testing.T) {
	w := newWorkspace(t)
	p := w.begin(threeBackends + longerLoad + "gateways: [eventloop, fasthttp]").underLoad()
	require.NoError(t, p.awaitChild("gateway").Kill())
	require.Regexp(t, `it\s+died\s+\(signal:\s+killed\)(?s).*Last output.*listening on`, p.exits(exitDone).stdout.String())
	points := w.summary("out").Points
	require.NotEqual(t, points[0].Verdict == "failed", points[1].Verdict == "failed")
}

func TestATrialWithADeadMockIsRerun(t *testing.T) {
	w := newWorkspace(t)
	p := w.begin(threeBackends + longerLoad + "gateways: [eventloop]").underLoad()
	require.NoError(t, p.awaitChild("_mocks").Kill())
	require.Contains(t, p.exits(exitDone).stderr.String(), "(rerun, as the mocks died")
	point := w.summary("out").Points[0]
	w.requireAllOK(point)
	require.Equal(t, 1, point.Reruns)
	require.Contains(t, w.read("out/report.md"), "the mocks died")
}

func TestATrialWhoseCPUTimeWasReadLateIsRerun(t *testing.T) {
	p := newTimedWorkspace(t).begin(threeBackends + longerLoad + "gateways: [eventloop]").underLoad()
	require.NoError(t, p.Process.Signal(syscall.SIGSTOP))
	time.Sleep(2500 * time.Millisecond)
	require.NoError(t, p.Process.Signal(syscall.SIGCONT))
	require.Contains(t, p.exits(exitDone).stderr.String(), "(rerun, as the harness read the CPU time")
}

func TestAPauseIsBlamedOnWhoeverPaused(t *testing.T) {
	for child, rigLimited := range map[string]bool{"_drive": true, "gateway": false} {
		w := newWorkspace(t)
		p := w.begin(threeBackends + longerLoad + "gateways: [eventloop]").underLoad()
		paused := p.awaitChild(child)
		require.NoError(t, paused.Suspend())
		time.Sleep(700 * time.Millisecond)
		require.NoError(t, paused.Resume())
		p.exits(exitDone)
		point := w.summary("out").Points[0]
		w.requireAllOK(point)
		require.Greater(t, point.Latency.P99, 600.0, child)
		if rigLimited {
			require.Contains(t, point.Verdict+point.Reason, "rig-limitedthe driver sent late")
		}
	}
}

func TestGatewayAndRigArePinnedApart(t *testing.T) {
	onLinux(t)
	if len(rig.ReadHost().Cores) < 2 {
		t.Skip("needs two cores")
	}
	p := newWorkspace(t).begin(threeBackends + longerLoad + "gateways: [eventloop]").underLoad()
	cpus := func(child string) string {
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.awaitChild(child).Pid))
		require.NoError(t, err)
		return regexp.MustCompile(`Cpus_allowed_list:.*`).FindString(string(status))
	}
	require.Equal(t, cpus("_drive"), cpus("_mocks"))
	require.NotEqual(t, cpus("_drive"), cpus("gateway"))
}
