package main

import (
	"encoding/json"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"gatebench/gateways/stages/stage"
	"gatebench/internal/servers"
	"gatebench/internal/servers/serverstest"
	"gatebench/internal/sieve"
	"gatebench/internal/testkit"
	"gatebench/mocks"
	"gatebench/mocks/mockstest"
)

func (w workspace) runShipped(args ...string) summary {
	w.start(append([]string{"run", "--out", "out"}, args...)...).exits(exitDone)
	return w.summary("out")
}

func TestStageScenariosCheckTheirRefusalsAndShowTheirCost(t *testing.T) {
	for name, needs := range map[string][]string{"quotas": nil, "authorize": nil, "quotas-redis": {"redis-server"}, "authorize-postgres": {"redis-server", "initdb"}} {
		t.Run(name, func(t *testing.T) {
			for _, program := range needs {
				testkit.Need(t, program)
			}
			w := newWorkspace(t)
			points := w.runShipped(name, "--quick", "--gateways", "eventloop", "--rate", "1100").Points
			require.Len(t, points, 2)
			for _, p := range points {
				w.requireAllOK(p)
				require.Positive(t, min(p.Targets[0].OK, p.Targets[1].OK))
			}
			cost := points[1].Stages[0]
			require.Equal(t, "eventloop", cost.Against)
			require.NotNil(t, cost.CPU)
			require.Equal(t, needs != nil, cost.RoundTrips > 0.9, cost.RoundTrips)
			require.Equal(t, name != "quotas", cost.HitRate > 0)
		})
	}
}

func TestAStageThatLetsTooMuchThroughFailsItsScenario(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	staged := w.runShipped("quotas", "--quick", "--gateways", "eventloop", "--rate", "1100", "--set", `stages.keys.keys={"caller-{1..1000}": {forApis: demo}, "spent-{1..20}": {forApis: demo}}`).Points[1]
	require.Positive(t, staged.Failed["status"])
}

func TestAServerGivenByURLIsLeftAsItWasAndItsPasswordIsNotStored(t *testing.T) {
	t.Parallel()
	redis := serverstest.Start(t, servers.Redis)
	client, err := stage.OpenRedis(redis.URL)
	require.NoError(t, err)
	defer client.Close()
	client.Set(t.Context(), "theirs", "kept", 0)
	w := newWorkspace(t)
	w.requireAllOK(w.runShipped("quotas", "--quick", "--gateways", "eventloop", "--rate", "300", "--set", "stages.keys.redis="+redis.URL).Points[1])
	require.Equal(t, []string{"theirs"}, client.Keys(t.Context(), "*").Val())
	w.requireNoFileHolds(client.Options().Password)
}

func TestAThrottleAboveTheDrainRateOverflowsTheBucketNearCall120(t *testing.T) {
	points := newTimedWorkspace(t).runShipped("throttle", "--gateways", "at-drain,too-fast", "--set", "load.duration=4s").Points
	require.Nil(t, points[0].Limit.First)
	require.InDelta(t, 125, *points[1].Limit.First, 15)
}

func TestOnlyThePersistentCacheOutlastsAnOutage(t *testing.T) {
	w := newWorkspace(t)
	points := w.runShipped("outage", "--set", "load.warmup=500ms", "--set", "load.duration=3s", "--set", "events.0.at=500ms", "--set", "events.0.for=2s",
		"--set", "gateways.ttl.stages.cache.ttl=600ms").Points
	none, ttl, persistent := points[0], points[1], points[2]
	w.requireAllOK(persistent)
	require.Greater(t, none.Failed["status"], ttl.Failed["status"])
	require.Positive(t, ttl.Failed["status"])
	require.Equal(t, []float64{0, 0}, []float64{persistent.Source.Reads, none.Source.Stale})
	require.Positive(t, persistent.Source.Stale)
	require.Len(t, w.glob("out/charts/s[uot]*-over-time.svg"), 3, "success, source calls and staleness")
}

func fetch(url string) string {
	response, err := http.Get(url)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return string(body)
}

func TestAnAcknowledgedWebhookSurvivesSIGKILL(t *testing.T) {
	w, source, listen, admin := newWorkspace(t), freeAddress(t), freeAddress(t), freeAddress(t)
	serve := func(documents int) func() []mocks.Stats {
		_, stop := mockstest.Start(t, mocks.Backend{Listen: source, Source: &mocks.Source{Resources: map[string]int{"tours": documents}}})
		return stop
	}
	w.write("conf é/g.yaml", "stages: [cache: {source: 'http://"+source+"', resources: tours, application_key: '${HOOK_KEY}', sweep: 0s}]")
	w.env = []string{"HOOK_KEY=k"}
	start := func() *program {
		gateway := w.start("gateway", "--model", "eventloop", "--config", "conf é/g.yaml", "--listen", listen, "--admin", admin)
		gateway.awaitLine("admin routes")
		return gateway
	}
	stopSource, gateway := serve(3), start()
	stopSource()
	body, _ := json.Marshal([]sieve.Event{sieve.Updated("tours", "en", sieve.Subject{ID: "4", Href: "h"}, time.Now())})
	output, err := exec.Command(testkit.Need(t, "curl"), "-sS", "--noproxy", "*", "-H", sieve.SignatureHeader+": "+sieve.Sign(body, "k"), "-d", string(body), admin+"/webhooks").Output()
	require.NoError(t, err)
	require.Equal(t, "OK", string(output))
	require.NoError(t, gateway.Process.Kill())
	gateway.exits(-1)

	start()
	require.Contains(t, fetch("http://"+listen+"/tours"), `"count":3`)
	serve(5)
	require.Eventually(t, func() bool { return strings.Contains(fetch("http://"+listen+"/tours"), `"count":4`) }, patience, 20*time.Millisecond)
	require.NotEmpty(t, w.glob("conf é/cache-data/*.db"))
}

func TestAnAdminListenerOffLoopbackNeedsAToken(t *testing.T) {
	refused := newWorkspace(t).start("gateway", "--model", "eventloop", "--listen", "0", "--admin", "0.0.0.0:0", "--set", "stages=keys").exits(exitBadInput)
	require.Contains(t, refused.stderr.String(), "needs a token")
}
