package gateways_test

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"gatebench/gateways"
	"gatebench/gateways/flow"
	"gatebench/mocks"
	"gatebench/mocks/mockstest"
)

type flowFunc func(*flow.Exchange) flow.Step

func (f flowFunc) Next(x *flow.Exchange) flow.Step { return f(x) }

func (s subject) serveFlow(next flowFunc) running {
	gateway := s.build("", "http://127.0.0.1:1")
	gateway.Settings.Flow = next
	return s.serve(gateway)
}

func TestJobsAndParksRunOnEveryModel(t *testing.T) {
	eachModel(t, func(s subject) {
		var deadline time.Time
		s.serveFlow(func(x *flow.Exchange) flow.Step {
			switch x.Position++; x.Position {
			case 1: // the wake comes before the park
				return flow.Step{Action: flow.Job, Job: x.Wake}
			case 3:
				time.AfterFunc(10*time.Millisecond, x.Wake)
				fallthrough
			case 2:
				return flow.Step{Action: flow.Park, Deadline: time.Now().Add(time.Hour)}
			case 4:
				deadline = time.Now().Add(20 * time.Millisecond)
				return flow.Step{Action: flow.Park, Deadline: deadline}
			}
			return x.Refuse(200, fmt.Sprint(!time.Now().Before(deadline), x.Client.Gone()))
		}).dial().send(post("a")).expect(200, "true false\n")
	})
}

func TestFlowCanSeeThatTheClientHasGone(t *testing.T) {
	eachModel(t, func(s subject) {
		noticed, giveUp := make(chan bool, 1), time.Now().Add(patience)
		c := s.serveFlow(func(x *flow.Exchange) flow.Step {
			if x.Client.Gone() || time.Now().After(giveUp) {
				noticed <- x.Client.Gone()
				return x.Refuse(499, "")
			}
			return flow.Step{Action: flow.Park, Deadline: time.Now().Add(5 * time.Millisecond)}
		}).dial().send(post("a"))
		require.NoError(s, c.conn.Close())
		require.True(s, <-noticed)
	})
}

func TestUntrustedCertificateIsRefused(t *testing.T) {
	eachModel(t, func(s subject) {
		server := httptest.NewUnstartedServer(http.HandlerFunc(echo))
		server.Config.ErrorLog = log.New(io.Discard, "", 0)
		server.StartTLS()
		defer server.Close()
		require.Equal(s, 502, s.start("", server.URL).dial().send(post("a")).receive().StatusCode)
	})
}

// holdCalls has n requests wait at a backend until release is called.
func (s subject) holdCalls(settings string, n int) (g running, release func()) {
	arrived, held := make(chan struct{}, 100), make(chan struct{})
	g = s.start(settings, s.backend(func(http.ResponseWriter, *http.Request) {
		arrived <- struct{}{}
		<-held
	}))
	release = sync.OnceFunc(func() { close(held) })
	s.Cleanup(release)
	for range n {
		g.dial().send(post("a"))
		<-arrived
	}
	return g, release
}

func TestFullQueueIsRefusedAtOnce(t *testing.T) {
	g, release := subject{t, "workerpool", gateways.HTTP1}.holdCalls("workers: 2, queue: 0", 2)
	got := g.dial().send(post("a")).receive()
	require.Equal(t, 503, got.StatusCode)
	require.Equal(t, "1", got.Header.Get("Retry-After"))
	release()
}

func TestBoundedModelsQueueBeyondTheirPool(t *testing.T) {
	for _, name := range []string{"threads", "workerpool"} {
		urls, _ := mockstest.Start(t, mocks.Backend{Name: "a", Delay: mocks.Fixed(100 * time.Millisecond)})
		g := subject{t, name, gateways.HTTP1}.start("workers: 50", urls...)
		began := time.Now()
		require.Equal(t, map[int]int{200: 200}, g.inFlight(200))
		require.GreaterOrEqual(t, time.Since(began), 400*time.Millisecond, "50 at a time")
	}
}

func TestThreadsBlockInTheKernel(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("needs /proc")
	}
	const n = 12
	subject{t, "threads", gateways.HTTP1}.holdCalls("workers: 12", n)
	require.Eventually(t, func() bool {
		reading := 0
		files, _ := filepath.Glob("/proc/self/task/*/syscall")
		for _, file := range files {
			var call, fd int
			text, _ := os.ReadFile(file)
			_, _ = fmt.Sscanf(string(text), "%d 0x%x", &call, &fd)
			if target, _ := os.Readlink(fmt.Sprint("/proc/self/fd/", fd)); call == syscall.SYS_READ && strings.HasPrefix(target, "socket:") {
				reading++
			}
		}
		return reading == n
	}, patience, 20*time.Millisecond)
}

func TestEventLoopHasNoGoroutinePerRequest(t *testing.T) {
	subject{t, "eventloop", gateways.HTTP1}.holdCalls("loops: 1", 50)
	stacks := make([]byte, 8<<20)
	inModel := 0
	for stack := range strings.SplitSeq(string(stacks[:runtime.Stack(stacks, true)]), "\n\n") {
		if strings.Contains(stack, "gatebench/internal/") || strings.Contains(stack, "gateways/eventloop") {
			inModel++
		}
	}
	require.Equal(t, 2, inModel, "the loop, and the caller of Serve")
}

func TestEventLoopAllocatesNothingPerRequest(t *testing.T) {
	if testing.Short() {
		t.Skip("the race detector and the portable poller allocate")
	}
	for _, name := range []string{gateways.FlowIngest, gateways.FlowProxy} {
		urls, _ := mockstest.Start(t, mocks.Backend{Name: "a"}, mocks.Backend{Name: "b", Delay: mocks.Fixed(time.Microsecond)})
		if name == gateways.FlowProxy {
			urls = urls[:1]
		}
		c := subject{t, "eventloop", gateways.HTTP1}.start("loops: 1, flow: "+name, urls...).dial()
		request, reply := []byte(post(strings.Repeat("a", 1000), "X-Receipt: 1")), make([]byte, 4096)
		// This counts the whole process, so it holds the mocks to the same standard. testing.AllocsPerRun
		// would leave the loops one scheduler processor between them.
		mallocsAfter := func(requests int) uint64 {
			for range requests {
				_, _ = c.conn.Write(request)
				_, _ = c.conn.Read(reply)
			}
			var stats runtime.MemStats
			runtime.ReadMemStats(&stats)
			return stats.Mallocs
		}
		warm := mallocsAfter(10)
		require.Less(t, mallocsAfter(2000)-warm, uint64(100), name)
		require.Contains(t, string(reply), "200 OK")
	}
}

func TestGuardsRefuseAtOnceOnEveryModel(t *testing.T) {
	eachModel(t, func(s subject) {
		g, release := s.holdCalls("backend_limit: 2", 2)
		require.Equal(s, 503, g.dial().send(post("a")).receive().StatusCode)
		release()
		require.Eventually(s, func() bool { return g.dial().send(post("a")).receive().StatusCode == http.StatusOK }, patience, 10*time.Millisecond)

		urls, stop := mockstest.Start(s, mocks.Backend{Name: "a", Faults: mocks.Faults{Error: 1}})
		c := s.start("breaker: {calls: 2, open_for: 1m}", urls...).dial()
		for _, status := range []int{502, 502, 503, 503} {
			require.Equal(s, status, c.send(post("a")).receive().StatusCode)
		}
		require.EqualValues(s, 2, stop()[0].Calls)
	})
}
