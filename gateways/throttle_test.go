package gateways_test

import (
	"fmt"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// arrivals notes the calls that reach a backend.
type arrivals struct {
	sync.Mutex
	paths []string
}

func (a *arrivals) serve(w http.ResponseWriter, r *http.Request) {
	a.Lock()
	defer a.Unlock()
	if a.paths = append(a.paths, r.URL.Path); r.URL.Path == "/limited" {
		w.Header().Set("Retry-After", "3600.0")
		w.WriteHeader(http.StatusTooManyRequests)
	}
}

func (a *arrivals) seen() []string {
	a.Lock()
	defer a.Unlock()
	return slices.Clone(a.paths)
}

func TestThrottledCallsWaitTheirTurnOnEveryModel(t *testing.T) {
	eachModel(t, func(s subject) {
		backend := s.backend(echo)
		g := s.startStaged(`stages: [throttle: {zones: [{host: "*", control: rps, rate: 4, per: 50ms}]}]`, backend, backend)
		began := time.Now()
		require.Equal(s, map[int]int{200: 20}, statuses(20, func(int) int { return g.send(http.MethodPost, "http://"+g.address+"/ingest", "{}").status }))
		require.GreaterOrEqual(s, time.Since(began), 9*50*time.Millisecond, "40 calls take ten windows")
	})
}

func TestACallerThatHasGoneGivesItsTurnBackOnEveryModel(t *testing.T) {
	eachModel(t, func(s subject) {
		var backend arrivals
		g := s.startStaged(`flow: proxy, stages: [throttle: {zones: [{host: "*", control: rps, rate: 1}]}]`, s.backend(backend.serve))
		g.get("/first").is(200)
		for i := range 3 {
			c := g.dial().send(bodiless("GET", fmt.Sprint("/gone", i)))
			time.Sleep(20 * time.Millisecond)
			require.NoError(s, c.conn.Close())
		}
		g.get("/second").is(200)
		require.Equal(s, []string{"/first", "/second"}, backend.seen())
	})
}

func TestAThrottleRefusesWhatCannotWait(t *testing.T) {
	var backend arrivals
	s := onEventLoop(t)
	g := s.startStaged(`flow: proxy, stages: [throttle: {zones: [
		{host: "*", path: /full, control: rpm, rate: 1, queue: 0}, {host: "*", path: /late, control: rpm, rate: 1, max_wait: 1s},
		{host: 127.0.0.1, path: /limited, control: rps, rate: 100}]}]`, s.backend(backend.serve))
	for _, path := range []string{"/full", "/late"} {
		g.get(path).is(200)
		require.Contains(t, []string{"59", "60"}, g.get(path).is(503).header.Get("Retry-After"))
	}
	g.get("/limited").is(429)
	g.get("/limited").is(503)
	require.Equal(t, "Forbidden", g.get("/nowhere").is(403).body)
	require.Len(t, backend.seen(), 3)
}
