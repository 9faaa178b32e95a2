package gateways_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"gatebench/gateways"
	"gatebench/internal/servers/serverstest"
)

// staged is a gateway with stages, and its admin listener.
type staged struct {
	running
	gateway *gateways.Gateway
	admin   string
	client  *http.Client
}

func onEventLoop(t *testing.T) subject { return subject{t, "eventloop", gateways.HTTP1} }

func (s subject) startStaged(settings string, backends ...string) staged {
	gateway := s.build(settings, backends...)
	admin := httptest.NewServer(gateway.Admin(""))
	s.Cleanup(admin.Close)
	client := &http.Client{Timeout: patience, Transport: &http.Transport{MaxIdleConnsPerHost: 64}}
	g := staged{s.serve(gateway), gateway, admin.URL, client}
	s.Cleanup(client.CloseIdleConnections)
	return g
}

func (g staged) shutDown() {
	g.client.CloseIdleConnections()
	require.NoError(g, g.stop())
	require.NoError(g, g.gateway.Close())
}

// answer has a status of 0 if there was none.
type answer struct {
	*testing.T
	status int
	header http.Header
	body   string
}

func (g staged) send(method, url, body string, fields ...string) answer {
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		return answer{T: g.T, body: err.Error()}
	}
	for _, field := range fields {
		if name, value, _ := strings.Cut(field, ": "); name == "Host" {
			request.Host = value
		} else {
			request.Header.Add(name, value)
		}
	}
	response, err := g.client.Do(request)
	if err != nil {
		return answer{T: g.T, body: err.Error()}
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return answer{g.T, response.StatusCode, response.Header, string(text)}
}

func (g staged) get(target string, fields ...string) answer {
	return g.send(http.MethodGet, "http://"+g.address+target, "", fields...)
}

// manage takes a method and a path, as in "POST /v1/key/k".
func (g staged) manage(line, body string) answer {
	method, path, _ := strings.Cut(line, " ")
	return g.send(method, g.admin+path, body, "Content-Type: application/json; charset=utf-8")
}

func (a answer) is(status int) answer {
	a.Helper()
	require.Equal(a, status, a.status, a.body)
	return a
}

func (a answer) at(path string) gjson.Result { return gjson.Get(a.body, path) }

func (a answer) has(path, json string) answer {
	a.Helper()
	require.JSONEq(a, json, a.at(path).Raw, a.body)
	return a
}

func eventually(t *testing.T, holds func() bool) {
	t.Helper()
	require.Eventually(t, holds, 2*patience, 10*time.Millisecond)
}

// statuses makes n calls, 16 at a time, and counts how they ended.
func statuses(n int, call func(i int) int) map[int]int {
	counts, next := map[int]int{}, atomic.Int64{}
	var mutex sync.Mutex
	var all sync.WaitGroup
	for range 16 {
		all.Go(func() {
			for i := int(next.Add(1)); i <= n; i = int(next.Add(1)) {
				status := call(i)
				mutex.Lock()
				counts[status]++
				mutex.Unlock()
			}
		})
	}
	all.Wait()
	return counts
}

// rideOut kills a server under load and brings it back. Meanwhile each call has to get 200, or else the status for an outage.
func rideOut(t *testing.T, server *serverstest.Running, inOutage int, call func() int) {
	var stopped atomic.Bool
	var all sync.WaitGroup
	var counts [600]atomic.Int64
	for range 8 {
		all.Go(func() {
			for !stopped.Load() {
				counts[call()].Add(1)
				time.Sleep(2 * time.Millisecond)
			}
		})
	}
	finish := func() {
		stopped.Store(true)
		all.Wait()
	}
	defer finish()
	more := func(status int) {
		before := counts[status].Load()
		eventually(t, func() bool { return counts[status].Load() > before+50 })
	}
	more(http.StatusOK)
	server.Kill()
	more(inOutage)
	server.Revive()
	more(http.StatusOK)
	finish()
	for status := range counts {
		require.True(t, status == http.StatusOK || status == inOutage || counts[status].Load() == 0, "%d calls got %d", counts[status].Load(), status)
	}
}

func describeRequest(w http.ResponseWriter, r *http.Request) {
	for name, values := range r.Header {
		w.Header()["Saw-"+name] = values
	}
	w.Header().Set("Saw-Host", r.Host)
	_, _ = io.WriteString(w, r.RequestURI)
}

func TestTheAdminListenerKnowsItsCallers(t *testing.T) {
	g := onEventLoop(t).startStaged("stages: [keys]")
	g.send(http.MethodGet, g.admin+"/v1/ping", "").is(200)
	g.send(http.MethodGet, g.admin+"/v1/ping", "", "Host: rebound.test").is(403)
	g.send(http.MethodPost, g.admin+"/v1/key/k", "{}", "Content-Type: application/json", "Sec-Fetch-Site: cross-site").is(403)

	guarded := httptest.NewServer(g.gateway.Admin("sesame"))
	defer guarded.Close()
	for _, path := range []string{"/v1/keys", "/debug/runtime", "/debug/pprof/heap", "/ready/../v1/keys"} {
		g.send(http.MethodGet, guarded.URL+path, "").is(401)
		g.send(http.MethodGet, guarded.URL+path, "", "Authorization: Bearer sesam").is(401)
	}
	g.send(http.MethodGet, guarded.URL+"/v1/keys", "", "Authorization: Bearer sesame", "Host: any.test").is(200)
}

func TestAllStagesWorkTogetherOnEveryModel(t *testing.T) {
	eachModel(t, func(s subject) {
		source := newSource(s.T, `{"id":"1"}`, `{"id":"2"}`)
		g := s.startStaged(`flow: proxy, trusted_proxies: 127.0.0.1, stages: [
			keys: {apis: {a: {qps: -1}}, keys: {k: {forApis: a}}},
			authorize: {users: {ann: [R]}, rego: "package p\nallow if input.userRoles[_] == \"R\""},
			cache: {resources: things},
			throttle: {zones: [{host: "*", path: /closed, control: ban}, {host: "*", control: rps, rate: 100}]}]`, source.URL)
		caller := []string{"Host: a.api.test", "X-Consumer-Email: ann"}
		g.get("/things/1", caller...).is(403).has("results.error.type", `"KeyError"`)
		g.get("/things/1?key=k", caller[0]).is(403).has("message", `"Access denied"`)
		g.get("/things?key=k&max_per_page=1", caller...).is(200).has("count", "2").has("links.0.href", `"http://a.api.test/things?key=k&max_per_page=1&page=2"`)
		g.get("/closed?key=k", caller...).is(403).has("results.error.type", `"EndpointRefusedError"`)
		require.Equal(s, "172796", g.get("/other?key=k", caller...).is(404).header.Get("X-ApiaxleProxy-Qpd-Left"))
	})
}
