package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/shirou/gopsutil/v3/process"
	"github.com/stretchr/testify/require"

	"gatebench/bench/monitor"
	"gatebench/bench/rig"
	"gatebench/internal/config"
	"gatebench/internal/testkit"
)

// With this variable set, the test binary is gatebench, so that tests run it and its children as real processes.
const asProgram = "GATEBENCH_TEST_AS_PROGRAM"

// Without this one, a noisy machine causes no reruns, which would double the tests' time and undo what they do to a trial.
const withReruns = "GATEBENCH_TEST_RERUNS"

func TestMain(m *testing.M) {
	switch {
	case os.Getenv(asProgram) == "":
		os.Exit(m.Run())
	case os.Args[1] == "test-gateway":
		testGateway()
	default:
		rig.RerunDisturbed = os.Getenv(withReruns) != ""
		pretend()
		main()
	}
}

// testGateway is a user's own gateway, over TLS if it is given a certificate. It skips its backends.
func testGateway() {
	server := http.Server{Addr: os.Getenv("GATEWAY_LISTEN"), ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.Proto, " ", r.TLS != nil, " ", os.Getenv("GREETING"))
	})}
	if certificate := os.Getenv("GATEWAY_TLS_CERT"); certificate != "" {
		panic(server.ListenAndServeTLS(certificate, os.Getenv("GATEWAY_TLS_KEY")))
	}
	panic(server.ListenAndServe())
}

const patience = 30 * time.Second

type output struct {
	sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(data []byte) (int, error) {
	o.Lock()
	defer o.Unlock()
	return o.text.Write(data)
}

func (o *output) String() string {
	o.Lock()
	defer o.Unlock()
	return o.text.String()
}

type program struct {
	*testing.T
	*exec.Cmd
	stdout, stderr output
}

// workspace is an empty folder to run gatebench in.
type workspace struct {
	*testing.T
	dir string
	// prefix is the command, such as ip netns exec, that gatebench runs under. env is added to its environment.
	prefix, env []string
}

func newWorkspace(t *testing.T) workspace { return workspace{T: t, dir: t.TempDir()} }

// newTimedWorkspace is for tests that noise could fail: a disturbed trial is rerun there, as it is for users.
func newTimedWorkspace(t *testing.T) workspace {
	return workspace{T: t, dir: t.TempDir(), env: []string{withReruns + "=1"}}
}

func (w workspace) write(name, content string) { testkit.Write(w, w.dir, name, content) }

func (w workspace) read(name string) string {
	text, err := os.ReadFile(filepath.Join(w.dir, name))
	require.NoError(w, err)
	return string(text)
}

func (w workspace) glob(pattern string) []string {
	matches, err := filepath.Glob(filepath.Join(w.dir, pattern))
	require.NoError(w, err)
	return matches
}

func (w workspace) start(args ...string) *program {
	self, err := os.Executable()
	require.NoError(w, err)
	return w.launch(append([]string{self}, args...)...)
}

func (w workspace) launch(words ...string) *program {
	words = slices.Concat(w.prefix, words)
	p := &program{T: w.T, Cmd: exec.Command(words[0], words[1:]...)}
	p.WaitDelay = time.Second
	p.Dir, p.Env, p.Stdout, p.Stderr = w.dir, slices.Concat(os.Environ(), w.env, []string{asProgram + "=1"}), &p.stdout, &p.stderr
	require.NoError(w, p.Start())
	w.Cleanup(func() {
		_ = p.Process.Kill()
		_ = p.Wait()
	})
	return p
}

func (p *program) exits(status int) *program {
	p.Helper()
	_ = p.Wait()
	require.Equal(p, status, p.ProcessState.ExitCode(), "%s\n%s", &p.stdout, &p.stderr)
	return p
}

func (p *program) awaitLine(text string) {
	p.Helper()
	require.Eventually(p, func() bool { return strings.Contains(p.stderr.String(), text) }, patience, 5*time.Millisecond, &p.stderr)
}

// awaitChild gives the descendant whose arguments, after its own name, start with these.
func (p *program) awaitChild(arguments string) (found *process.Process) {
	require.Eventually(p, func() bool {
		for _, pid := range monitor.Below(p.Process.Pid).Members() {
			found = &process.Process{Pid: pid}
			if words, _ := found.CmdlineSlice(); len(words) > 1 && strings.HasPrefix(strings.Join(words[1:], " "), arguments) {
				return true
			}
		}
		return false
	}, patience, 10*time.Millisecond, "no child with the arguments %q", arguments)
	return found
}

func anyAlive(pids []int32) bool {
	return slices.ContainsFunc(pids, func(pid int32) bool {
		status, err := (&process.Process{Pid: pid}).Status()
		return err == nil && status[0] != process.Zombie
	})
}

const (
	threeBackends = "backends: [{name: validate, delay: 5ms}, {name: énrich, delay: 5ms}, {name: store, delay: 5ms}]\n"
	shortLoad     = "rounds: 1\nload: {rates: [200], duration: 500ms, warmup: 200ms}\n"
)

// begin starts a scenario, whose run goes in out/.
func (w workspace) begin(scenario string, args ...string) *program {
	w.write("s.yaml", scenario)
	return w.start(append([]string{"run", "s.yaml", "--out", "out"}, args...)...)
}

func (w workspace) run(scenario string, args ...string) summary {
	w.begin(scenario, args...).exits(exitDone)
	return w.summary("out")
}

// summary has the names that scripts depend on, spelt out again so that a change to them fails here.
type summary struct {
	Format   int
	Scenario string
	Complete bool
	Points   []point
	Capacity []struct {
		Gateway   string
		Rate      float64
		LimitedBy string `json:"limited_by"`
	}
	Sizing struct {
		Gateways []struct{ VCPUs, Nodes float64 }
	}
}

type point struct {
	Gateway, Verdict, Reason, Unmeasured string
	Params                               map[string]string
	Rate, Goodput                        float64
	Users                                *int
	Rounds, Scheduled, OK, Reruns        int
	Failed                               map[string]int
	Latency                              struct{ P50, P90, P99, Max float64 } `json:"latency_ms"`
	Added                                *float64                             `json:"added_latency_ms"`
	CPU                                  *float64                             `json:"cpu_us_per_request"`
	DriverCPU                            float64                              `json:"driver_cpu_us_per_request"`
	RSSIdle                              *int                                 `json:"rss_idle_bytes"`
	RSSPeak                              *int                                 `json:"rss_peak_bytes"`
	Threads                              float64                              `json:"threads_peak"`
	Targets, Replicas                    []struct {
		Name string
		OK   int
	}
	Stages []struct {
		Against    string
		CPU        *float64 `json:"added_cpu_us_per_request"`
		HitRate    float64  `json:"hit_rate"`
		RoundTrips float64  `json:"round_trips_per_request"`
	}
	Hosts []struct {
		Name   string
		Busy   float64 `json:"cpu_busy"`
		Memory float64 `json:"memory_used_bytes"`
		Offset float64 `json:"clock_offset_ms"`
	}
	Limit struct {
		First *float64 `json:"first_429_at_call"`
	} `json:"backend_limit"`
	Source struct {
		Reads float64 `json:"calls_for_reads"`
		Stale float64 `json:"stale_share"`
	}
	Events []struct {
		Failed   float64
		Recovery *float64 `json:"recovery_s"`
	}
}

func (w workspace) summary(dir string) (s summary) {
	require.NoError(w, json.Unmarshal([]byte(w.read(filepath.Join(dir, "summary.json"))), &s))
	return s
}

func (w workspace) requireAllOK(p point) {
	w.Helper()
	require.Positive(w, p.OK, "%+v", p)
	require.Equal(w, p.Scheduled, p.OK, "%+v", p)
}

func (w workspace) requireNoFileHolds(secret string) {
	require.NoError(w, filepath.WalkDir(filepath.Join(w.dir, "out"), func(path string, _ fs.DirEntry, err error) error {
		content, _ := os.ReadFile(path)
		require.False(w, bytes.Contains(content, []byte(secret)), path)
		return err
	}))
}

func freeAddress(t *testing.T) string {
	listener, err := config.Listen("")
	require.NoError(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

func onLinux(t *testing.T) {
	if monitor.Limits != "" {
		t.Skip("needs Linux")
	}
}
