package load

import (
	"cmp"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	vegeta "github.com/tsenart/vegeta/v12/lib"
	"gonum.org/v1/gonum/stat"

	"gatebench/bench/scenario"
	"gatebench/internal/message"
	"gatebench/mocks"
	"gatebench/mocks/mockstest"
)

func eachDriver(t *testing.T, test func(*testing.T, Spec)) {
	for _, driver := range []string{scenario.Vegeta, scenario.Native} {
		t.Run(driver, func(t *testing.T) {
			t.Parallel()
			test(t, Spec{
				Driver: driver, Requests: []scenario.Request{{Weight: 1, Method: "POST", Path: "/", Body: []byte("body")}},
				Level: scenario.Level{Rate: 200}, Warmup: 200 * time.Millisecond, Window: time.Second, Timeout: 5 * time.Second, MaxInFlight: 5000, Seed: 1,
			})
		})
	}
}

func serve(t *testing.T, handler http.HandlerFunc) (url string, connections *atomic.Int64) {
	server, connections := httptest.NewUnstartedServer(handler), new(atomic.Int64)
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	server.Start()
	t.Cleanup(server.Close)
	return server.URL, connections
}

func run(t *testing.T, spec Spec, endpoints ...string) *Result {
	spec.Endpoints = endpoints
	driver, err := Prepare(spec)
	require.NoError(t, err)
	result, err := driver.Run(time.Now())
	require.NoError(t, err)
	classed := result.OK
	for _, count := range result.Failed {
		classed += count
	}
	require.Equal(t, result.Scheduled, classed, "every request has exactly one class")
	return result
}

func TestAStalledGatewayShowsInLatency(t *testing.T) {
	eachDriver(t, func(t *testing.T, spec Spec) {
		var stall sync.RWMutex
		url, _ := serve(t, func(http.ResponseWriter, *http.Request) {
			stall.RLock()
			defer stall.RUnlock()
		})
		time.AfterFunc(500*time.Millisecond, func() {
			stall.Lock()
			time.AfterFunc(time.Second, stall.Unlock)
		})
		spec.Window = 2 * time.Second
		result := run(t, spec, url)
		require.EqualValues(t, 400, result.OK)
		require.Greater(t, result.Latency.Percentile(75), 400*time.Millisecond)
		require.Greater(t, result.Latency.Percentile(99), 900*time.Millisecond)
	})
}

func TestALateDriverCountsFromTheSchedule(t *testing.T) {
	eachDriver(t, func(t *testing.T, spec Spec) {
		url, _ := serve(t, func(http.ResponseWriter, *http.Request) {})
		spec.Endpoints = []string{url}
		driver, err := Prepare(spec)
		require.NoError(t, err)
		result, err := driver.Run(time.Now().Add(-time.Second))
		require.NoError(t, err)
		require.EqualValues(t, 200, result.OK)
		require.Greater(t, result.Lag.Percentile(99), 750*time.Millisecond)
		require.Greater(t, result.Latency.Percentile(99), 750*time.Millisecond)
	})
}

func TestACapOnRequestsInFlightNeverSlowsTheSchedule(t *testing.T) {
	eachDriver(t, func(t *testing.T, spec Spec) {
		url, _ := serve(t, func(http.ResponseWriter, *http.Request) { time.Sleep(100 * time.Millisecond) })
		spec.Level.Rate, spec.MaxInFlight = 1000, 10
		result := run(t, spec, url)
		require.EqualValues(t, 1000, result.Scheduled)
		require.LessOrEqual(t, result.OK, int64(110))
		require.Equal(t, map[string]int64{CauseInFlightLimit: 1000 - result.OK}, result.Causes)
	})
}

func TestEveryWayToEndHasItsClass(t *testing.T) {
	eachDriver(t, func(t *testing.T, spec Spec) {
		url, _ := serve(t, func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			switch r.URL.Path {
			case "/hang":
				<-r.Context().Done()
			case "/cut":
				w.Header().Set("Content-Length", "9")
			case "/slow":
				time.Sleep(50 * time.Millisecond)
				_, _ = io.WriteString(w, "all is well")
			default:
				var status int
				_, _ = fmt.Sscanf(r.URL.Path, "/%d", &status)
				w.Header().Set("Location", "/slow")
				w.WriteHeader(status)
			}
		})
		well := scenario.Expect{Body: "well"}
		spec.Timeout, spec.Route, spec.Requests = time.Second, []string{"a"}, []scenario.Request{
			{Path: "/slow", Expect: well, Weight: 2}, {Path: "/hang"}, {Path: "/cut"}, {Path: "/503"}, {Path: "/429"}, {Path: "/302"},
			{Path: "/200", Expect: well}, {Path: "/201", Proved: true}, {Path: "/429", Expect: scenario.Expect{Status: []int{429}}, Name: "expected"},
		}
		for i := range spec.Requests {
			r := &spec.Requests[i]
			r.Method, r.Weight, r.Name = "POST", max(r.Weight, 1), cmp.Or(r.Name, r.Path)
		}
		result := run(t, spec, url)
		require.Equal(t, map[Class]int64{Timeout: 20, Connection: 20, Rejected: 40, Status: 20, Invalid: 40}, result.Failed, result.Causes)
		require.EqualValues(t, 20, result.Targets["expected"].OK)
		require.GreaterOrEqual(t, result.Latency.Percentile(50), 50*time.Millisecond, "fast failures do not pull successes down")
		require.GreaterOrEqual(t, result.LatencyAll.Percentile(99), time.Second, "requests that hang at the end are counted")
		require.InDelta(t, 60, result.Completed, 12)
	})
}

func TestAQueueDoesNotPassForGoodput(t *testing.T) {
	eachDriver(t, func(t *testing.T, spec Spec) {
		var one sync.Mutex
		url, _ := serve(t, func(http.ResponseWriter, *http.Request) {
			one.Lock()
			defer one.Unlock()
			time.Sleep(10 * time.Millisecond)
		})
		result := run(t, spec, url)
		require.EqualValues(t, 200, result.OK)
		require.LessOrEqual(t, result.Completed, int64(105))
		require.Greater(t, result.InFlight[2]-result.InFlight[0], int64(90))
	})
}

func TestReceiptsGiveTheBackendsShare(t *testing.T) {
	eachDriver(t, func(t *testing.T, spec Spec) {
		urls, _ := mockstest.Start(t, mocks.Backend{Name: "a", Delay: mocks.Fixed(100 * time.Millisecond)})
		spec.Requests[0].Proved, spec.Route = true, []string{"a"}
		result := run(t, spec, urls[0])
		require.EqualValues(t, 200, result.Overhead.Count())
		require.Less(t, result.Overhead.Percentile(50), result.Latency.Percentile(50)-99*time.Millisecond)

		spec.Work = 1
		require.Equal(t, map[string]int64{"invalid: X-Work is wrong or missing": 200}, run(t, spec, urls[0]).Causes)
	})
}

func TestClosedLoopKeepsItsUsersBusy(t *testing.T) {
	eachDriver(t, func(t *testing.T, spec Spec) {
		url, _ := serve(t, func(http.ResponseWriter, *http.Request) { time.Sleep(50 * time.Millisecond) })
		spec.Level = scenario.Level{Users: 20}
		result := run(t, spec, url)
		require.Equal(t, [3]int64{20, 20, 20}, result.InFlight)
		require.InEpsilon(t, 20, float64(result.Completed)*result.Latency.Mean().Seconds(), 0.15, "Little's law")
	})
}

func TestOneHostHeaderWhateverItsCase(t *testing.T) {
	eachDriver(t, func(t *testing.T, spec Spec) {
		url, _ := serve(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Host, r.RequestURI, r.Header["X-A"]) })
		spec.Requests = nil
		for _, name := range []string{"Host", "host"} {
			header := message.Header(name + ": a.test\r\nX-A: 1\r\nx-a: 2\r\nContent-Length: 99\r\n")
			spec.Requests = append(spec.Requests, scenario.Request{Weight: 1, Method: "GET", Path: "/a%2Fb?c", Header: header, Expect: scenario.Expect{Body: "a.test/a%2Fb?c[1 2]"}})
		}
		require.EqualValues(t, 200, run(t, spec, url).OK)
	})
}

func TestIdleClientsAndChurn(t *testing.T) {
	eachDriver(t, func(t *testing.T, spec Spec) {
		var peers sync.Map
		url, connections := serve(t, func(_ http.ResponseWriter, r *http.Request) { peers.Store(r.RemoteAddr, true) })
		spec.Connections = 150
		require.EqualValues(t, 200, run(t, spec, url).OK)
		used := 0
		for range peers.Range {
			used++
		}
		require.Equal(t, []int{150, 150}, []int{int(connections.Load()), used})

		url, connections = serve(t, func(http.ResponseWriter, *http.Request) {})
		spec.Connections, spec.RequestsPerConnection, spec.Warmup = 0, 2, 0
		require.EqualValues(t, 200, run(t, spec, url).OK)
		require.InDelta(t, 120, connections.Load(), 20)
	})
}

func TestADeadReplicaIsTakenOutOfTurn(t *testing.T) {
	eachDriver(t, func(t *testing.T, spec Spec) {
		url, _ := serve(t, func(http.ResponseWriter, *http.Request) {})
		dead := httptest.NewServer(nil)
		dead.Close()
		result := run(t, spec, url, dead.URL)
		require.Greater(t, result.Replicas[0].OK, int64(160))
		require.Zero(t, result.Replicas[1].OK)
		require.LessOrEqual(t, len(result.Causes), 1, "addresses do not make causes of their own")
	})
}

func TestRunningOutOfPortsIsTheDriversFault(t *testing.T) {
	lacking := shortage(&net.OpError{Op: "dial", Err: os.NewSyscallError("connect", syscall.EADDRNOTAVAIL)})
	var o outcome
	o.judgeResult(&vegeta.Result{Error: `Post "http://a/": ` + shortageMark + lacking}, time.Second)
	require.Equal(t, "unsent: the driver is out of local ports", o.cause)
	require.Empty(t, shortage(syscall.ECONNREFUSED))
}

func TestMillionsOfResultsAreCountedInBoundedMemory(t *testing.T) {
	const n = 2_000_000
	p, err := newPlan(Spec{Endpoints: []string{""}, Requests: []scenario.Request{{Weight: 1}}, Window: n * time.Millisecond, Timeout: time.Hour, MaxInFlight: 1})
	require.NoError(t, err)
	r, err := newRecorder(p, time.Now())
	require.NoError(t, err)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for i := range time.Duration(n) {
		due := i * time.Millisecond
		s, _ := r.issue(due, due)
		r.record(&outcome{shot: s, sent: due, ended: due + time.Millisecond + i/(n/2)*time.Second, class: OK})
	}
	runtime.ReadMemStats(&after)
	result, err := r.finish()
	require.NoError(t, err)
	require.EqualValues(t, n, result.OK)
	require.Equal(t, time.Millisecond, result.Latency.Percentile(49))
	require.Greater(t, result.Latency.Percentile(51), time.Second)
	require.Greater(t, result.Timeline[len(result.Timeline)-1].P50, time.Second)
	require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(4<<20))
}

func dueIn(spec Spec, from, until time.Duration) (count int, gaps []float64) {
	s, last := newSchedule(spec), time.Duration(0)
	for n := uint64(0); ; n++ {
		due, stop := s.Pace(0, n)
		if stop {
			return count, gaps
		}
		if due >= spec.Warmup+from && due < spec.Warmup+until {
			count, gaps = count+1, append(gaps, (due-last).Seconds())
		}
		last = due
	}
}

func TestSchedules(t *testing.T) {
	spec := Spec{Level: scenario.Level{Rate: 3000}, Warmup: time.Second, Window: 10 * time.Second, Seed: 1}
	spec.RateChanges = []RateChange{{2 * time.Second, 7}, {3 * time.Second, 0}}
	for from, want := range map[time.Duration]int{0: 3000, 2: 7, 3: 3000, 9: 3000} {
		count, _ := dueIn(spec, from*time.Second, (from+1)*time.Second)
		require.Equal(t, want, count)
	}
	spec.RateChanges, spec.Poisson = nil, true
	count, gaps := dueIn(spec, 0, spec.Window)
	mean, deviation := stat.MeanStdDev(gaps, nil)
	require.InEpsilon(t, 30_000, count, 0.02)
	require.InEpsilon(t, mean, deviation, 0.03, "gaps are exponential")
}

func TestWeightsAreExactOnEveryReplica(t *testing.T) {
	p, err := newPlan(Spec{Endpoints: []string{"a", "b"}, Requests: []scenario.Request{{Name: "x", Weight: 1}, {Name: "y", Weight: 3}}})
	require.NoError(t, err)
	counts := map[string]int{}
	for n := range uint64(80) {
		s := p.aim(n, 0)
		counts[p.Endpoints[s.endpoint]+s.target.Name]++
	}
	require.Equal(t, map[string]int{"ax": 10, "ay": 30, "bx": 10, "by": 30}, counts)
}
