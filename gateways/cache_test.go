package gateways_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"gatebench/gateways"
	"gatebench/internal/servers"
	"gatebench/internal/servers/serverstest"
	"gatebench/internal/sieve"
)

// source serves /things, two to a page whatever is asked. A document is kept under its id, or under "de " and its id.
type source struct {
	*httptest.Server
	mutex     sync.Mutex
	documents map[string]string
	down      atomic.Bool
	calls     atomic.Int64
	// hold, if set, runs between reading a document and sending it.
	hold atomic.Pointer[func()]
}

func newSource(t *testing.T, documents ...string) *source {
	s := &source{documents: map[string]string{}}
	for _, d := range documents {
		s.set(gjson.Get(d, "id").String(), d)
	}
	s.Server = httptest.NewServer(s)
	t.Cleanup(s.Close)
	return s
}

func (s *source) set(key, document string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.documents[key] = document; document == "" {
		delete(s.documents, key)
	}
}

func (s *source) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.calls.Add(1)
	s.mutex.Lock()
	documents := maps.Clone(s.documents)
	s.mutex.Unlock()
	in := func(id string) string {
		return cmp.Or(documents[r.Header.Get("Accept-Language")+" "+id], documents[id])
	}
	id, one := strings.CutPrefix(r.URL.Path, "/things/")
	switch {
	case s.down.Load():
		w.WriteHeader(http.StatusInternalServerError)
	case one && in(id) != "":
		if hold := s.hold.Swap(nil); hold != nil {
			(*hold)()
		}
		_, _ = io.WriteString(w, strings.ReplaceAll(in(id), `":`, `": `))
	case r.URL.Path == "/things":
		ids := slices.DeleteFunc(slices.Sorted(maps.Keys(documents)), func(key string) bool { return strings.HasPrefix(key, "de ") })
		page, _ := strconv.Atoi(r.URL.Query().Get("page"))
		list := sieve.List{Count: len(ids), Page: max(page, 1), Size: 2}
		for _, id := range ids[min(2*list.Page-2, len(ids)):min(2*list.Page, len(ids))] {
			list.Results = append(list.Results, []byte(in(id)))
		}
		_, _ = w.Write(list.Encode("http://elsewhere.invalid/things", nil))
	default:
		w.WriteHeader(http.StatusNotFound)
	}
}

var tours = []string{
	`{"id":"1","name":"Inca Trail","price":"999.00","start":"2030-01-05","open":true,"where":{"country":{"name":"Peru"}},"rooms":[{"beds":1},{"beds":4}]}`,
	`{"id":"2","name":"Costa Rica Quest","price":"1299.00","start":"2030-05-01","open":false,"where":{"country":{"name":"Costa Rica"}},"rooms":[{"beds":2}]}`,
	`{"id":"10","name":"The Trail of Écrins, *100%*","price":"80.5","start":"2031-01-01","open":true,"rooms":[]}`,
	`{"id":"a b","name":"Trailhead","price":999,"start":null}`,
}

const hookKey = "hook-key"

func (g staged) hook(body string) answer {
	return g.send(http.MethodPost, g.admin+"/webhooks", body, sieve.SignatureHeader+": "+sieve.Sign([]byte(body), hookKey))
}

func (g staged) announce(id, language string) {
	g.Helper()
	body, _ := json.Marshal([]sieve.Event{sieve.Updated("things", language, sieve.Subject{ID: sieve.ID(id), Href: "http://elsewhere.invalid/"}, time.Now())})
	require.Equal(g, "OK", g.hook(string(body)).is(200).body)
}

func (g staged) awaitName(id, name string, fields ...string) {
	g.Helper()
	eventually(g.T, func() bool { return g.get("/things/"+id, fields...).at("name").Str == name })
}

type cacheStarter func(s subject, from *source, settings string) staged

// TestTheCache is one suite for both stores. Gateways that a test starts in turn share what is stored.
func TestTheCache(t *testing.T) {
	for _, store := range []string{"embedded", "opensearch"} {
		t.Run(store, func(t *testing.T) {
			var cluster *serverstest.Running
			if store == "opensearch" {
				if testing.Short() {
					t.Skip("OpenSearch takes long to start")
				}
				cluster = serverstest.Start(t, servers.OpenSearch)
			}
			for name, test := range map[string]func(*testing.T, cacheStarter){
				"reads": cacheReads, "searches": cacheSearches, "webhooks": cacheWebhooks, "languages": cacheLanguages, "sweeps": cacheSweeps, "restarts": cacheRestarts,
			} {
				t.Run(name, func(t *testing.T) {
					where := fmt.Sprintf("dir: %q", t.TempDir())
					if cluster != nil {
						where += fmt.Sprintf(", opensearch: %q, prefix: %s-", cluster.URL, name)
					}
					test(t, func(s subject, from *source, settings string) staged {
						g := s.startStaged(fmt.Sprintf("stages: [cache: {source: %q, resources: things, application_key: %s, %s, %s}]", from.URL, hookKey, where, settings))
						eventually(t, func() bool { return from.down.Load() || g.manage("GET /ready", "").status == 200 })
						return g
					})
				})
			}
		})
	}
}

func cacheReads(t *testing.T, start cacheStarter) {
	from := newSource(t, tours...)
	for _, model := range gateways.Names() {
		g := start(subject{t, model, "http1"}, from, "sweep: 0s")
		loaded := from.calls.Load()
		for _, path := range []string{"/things/1", "/things/1/", "/things/1?a=b"} {
			require.Equal(t, tours[0], g.get(path).is(200).body)
		}
		require.Equal(t, tours[3], g.get("/things/a%20b").is(200).body)
		g.get("/things/3").is(404).has("http_status_code", "404").has("message", `"Not found"`).has("errors", "[]")
		first := g.get("/things/?max_per_page=1&name=trail").is(200).has("[count,max_per_page,current_page]", "[2, 1, 1]").has("links.#.rel", `["next"]`)
		g.send(http.MethodGet, first.at("links.0.href").Str, "").has("results.#.id", `["10"]`).has("links.#.rel", `["prev"]`)
		g.get("/things?page=9").is(200).has("[count,results,links]", "[4, [], []]")
		require.Equal(t, loaded, from.calls.Load(), "no read reaches the source")
		g.shutDown()
	}
}

func cacheSearches(t *testing.T, start cacheStarter) {
	g := start(onEventLoop(t), newSource(t, tours...), "")
	for query, ids := range map[string]string{
		"": "1,2,10,a b", "name=TRAIL": "1,10", "name=écrins": "10", "name=trail&open=true&price__lt=100": "10", "name=rica+costa": "2", "name=tra": "",
		"where.country.name=peru": "1", "rooms.beds=4": "1", "rooms.beds__gt=1": "1,2", "nothing=1": "", "where=peru": "", "id=10": "10",
		"price=999": "1,a b", "price__gte=999&price__lte=1299": "1,2,a b", "price__gt=999": "2", "start=2030-01-05": "1", "start__gt=2030-01-05": "2,10",
		"name__like=ail": "1,10,a b", "name__like=a+r": "2", "name__like=*": "10", "name__like=%25": "10", "name__like=?": "", "price__like=.5": "10", `name="}]`: "",
		"order_by__asc=price": "10,1,a b,2", "order_by__desc=start": "10,2,1,a b", "order_by__desc=price&order_by__asc=open": "2,1,10,a b",
		"order_by__desc=rooms.beds": "1,2,10,a b", "order_by__asc=nothing": "1,2,10,a b",
	} {
		var got []string
		found := g.get("/things?" + strings.ReplaceAll(query, "é", url.QueryEscape("é"))).is(200)
		for _, id := range found.at("results.#.id").Array() {
			got = append(got, id.Str)
		}
		require.Equal(t, ids, strings.Join(got, ","), query)
		require.EqualValues(t, len(got), found.at("count").Int(), query)
	}
	for _, query := range []string{"page=0", "page=x", "max_per_page=1001", "name__near=a", "page=101&max_per_page=1000", "a=%zz", "name=" + strings.Repeat("a", 201)} {
		require.NotEmpty(t, g.get("/things?"+query).is(400).at("errors.0.detail").Str, query)
	}
}

func cacheWebhooks(t *testing.T, start cacheStarter) {
	from := newSource(t, tours...)
	g := start(onEventLoop(t), from, "sweep: 0s")
	g.manage("GET /webhooks", "").is(405)
	unsigned := g.manage("POST /webhooks", "[]").is(400)
	require.Equal(t, []string{"X-Gapi-Signature header does not match computed signature", sieve.Proof(hookKey)}, []string{unsigned.body, unsigned.header.Get(sieve.ProofHeader)})
	const event = `{"event_type":"things.updated","resource":"things","created":"2030-01-01T00:00:00Z","data":{"id":%s,"href":"h"}}`
	for body, want := range map[string]string{
		"[": "Cannot parse JSON", "{}": "Invalid event", "null": "Invalid event", "[" + fmt.Sprintf(event, `"../admin"`) + "]": "Invalid event",
		"[" + fmt.Sprintf(event, "1") + ",{}]": "Invalid event", `[{"event_type":"webhook.created"}]`: "OK", "[" + fmt.Sprintf(event, "1") + "]": "OK",
	} {
		require.Equal(t, want, g.hook(body).body, body)
	}

	g.awaitName("2", "Costa Rica Quest")
	from.down.Store(true)
	from.set("2", `{"id":"2","name":"Renamed"}`)
	calls := from.calls.Load()
	g.announce("2", "en")
	eventually(t, func() bool { return from.calls.Load() > calls+2 })
	g.awaitName("2", "Costa Rica Quest")
	from.down.Store(false)
	g.awaitName("2", "Renamed")
	g.get("/things?name=quest").has("count", "0")
	g.get("/things?name=renamed").has("count", "1")

	// A change comes while the fetch of the one before it is slow.
	from.set("3", `{"id":"3","name":"Older"}`)
	from.hold.Store(new(func() {
		from.set("3", `{"id":"3","name":"Newer"}`)
		g.announce("3", "en")
		time.Sleep(100 * time.Millisecond)
	}))
	g.announce("3", "en")
	g.awaitName("3", "Newer")
	require.Never(t, func() bool { return g.get("/things/3").at("name").Str != "Newer" }, 300*time.Millisecond, 20*time.Millisecond)

	from.set("3", "")
	g.announce("3", "")
	eventually(t, func() bool { return g.get("/things/3").status == 404 })
	g.get("/things").has("count", "4")
}

func cacheLanguages(t *testing.T, start cacheStarter) {
	const german = "Accept-Language: fr, de-AT;q=0.8, en;q=0.5"
	from := newSource(t, tours...)
	from.set("de 1", `{"id":"1","name":"Inka Pfad"}`)
	g := start(onEventLoop(t), from, "")
	g.awaitName("1", "Inca Trail", german)
	g.announce("1", "de")
	g.awaitName("1", "Inka Pfad", german)
	g.awaitName("1", "Inca Trail")
	g.awaitName("2", "Costa Rica Quest", german)
	eventually(t, func() bool { return g.get("/things?name=pfad", german).at("count").Int() == 1 })
	g.get("/things?name=inca", german).has("results.#.name", `["Inca Trail"]`)
	from.set("2", `{"id":"2","name":"Untranslated"}`)
	g.announce("2", "en")
	g.awaitName("2", "Untranslated", german)
}

func cacheSweeps(t *testing.T, start cacheStarter) {
	from := newSource(t, tours...)
	g := start(onEventLoop(t), from, "sweep: 50ms")
	from.set("1", "")
	from.set("2", `{"id":"2","name":"Changed"}`)
	from.set("7", `{"id":"7","name":"Added"}`)
	eventually(t, func() bool {
		return g.get("/things").at("results.#.name").Raw == `["Changed","Added","The Trail of Écrins, *100%*","Trailhead"]`
	})
}

func cacheRestarts(t *testing.T, start cacheStarter) {
	from := newSource(t, tours...)
	from.down.Store(true)
	g := start(onEventLoop(t), from, "")
	g.get("/things/1").is(503)
	g.get("/things").is(503)
	from.down.Store(false)
	g.awaitName("1", "Inca Trail")
	eventually(t, func() bool { return g.get("/things").status == 200 })
	from.down.Store(true)
	from.set("1", `{"id":"1","name":"Promised"}`)
	g.announce("1", "en")
	g.shutDown()

	g = start(onEventLoop(t), from, "sweep: 0s")
	g.get("/things?name=trail").is(200).has("count", "2")
	g.get("/things/9").is(404)
	from.down.Store(false)
	g.awaitName("1", "Promised")
}

func TestACacheFolderOfFormat1Opens(t *testing.T) {
	dir, from := t.TempDir(), newSource(t)
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/cache-format1")))
	from.down.Store(true)
	g := onEventLoop(t).startStaged(fmt.Sprintf("stages: [cache: {source: %q, resources: departures, dir: %q, sweep: 0s}]", from.URL, dir))
	g.get("/departures?geography.primary_country.name=peru&price__gt=100&order_by__desc=price").has("results.#.id", `["22", "11"]`)
	eventually(t, func() bool { return from.calls.Load() > 0 }) // the refresh that was waiting in it
}

func TestPingsBecomeSignedEventsThatAreRetried(t *testing.T) {
	from, events := newSource(t, tours...), make(chan sieve.Event, 10)
	var refusals atomic.Int64
	s := onEventLoop(t)
	subscriber := s.backend(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		var batch []sieve.Event
		if refusals.Add(1) <= 2 || r.Header.Get(sieve.SignatureHeader) != sieve.Sign(body, "theirs") || json.Unmarshal(body, &batch) != nil {
			w.WriteHeader(http.StatusInternalServerError)
		}
		for _, e := range batch {
			events <- e
		}
	})
	dead := s.rawBackend(func(net.Conn) bool { return false })
	g := s.startStaged(fmt.Sprintf("stages: [cache: {resources: things, application_key: ours, subscribers: [{url: %q}, {url: %q, application_key: theirs}]}], flow: proxy", dead, subscriber), from.URL)
	next := func() sieve.Event {
		select {
		case e := <-events:
			return e
		case <-time.After(patience):
			return sieve.Event{}
		}
	}
	require.Equal(t, "webhook.created", next().Type)
	g.manage("POST /pings", `{"resource": "things"}`).is(400)
	from.set("1", `{"id":"1","name":"Pinged"}`)
	g.manage("POST /pings", `{"resource": "things", "language": "en", "data": {"id": "1"}}`).is(200)
	got := next()
	require.Equal(t, sieve.Event{Type: "things.updated", Resource: "things", Created: got.Created, Language: "en", Data: sieve.Subject{ID: "1", Href: from.URL + "/things/1"}}, got)
	g.get("/things/1").has("name", `"Pinged"`)
}

func TestATTLCacheAsksItsSourceAgainOnEveryModel(t *testing.T) {
	eachModel(t, func(s subject) {
		from := newSource(s.T, tours...)
		lasting := s.startStaged("flow: proxy, stages: [cache: {mode: ttl, ttl: 1h, resources: things}]", from.URL)
		brief := s.startStaged("flow: proxy, stages: [cache: {mode: ttl, ttl: 20ms, resources: things}]", from.URL)
		lasting.get("/things/1").is(200)
		brief.get("/things/1").is(200)
		calls := from.calls.Load()
		lasting.get("/things/%2e%2e/admin").is(404)
		require.Equal(s, calls, from.calls.Load(), "the application key goes to no other path")
		from.down.Store(true)
		time.Sleep(30 * time.Millisecond)
		lasting.get("/things/1").is(200).has("name", `"Inca Trail"`)
		lasting.get("/things/2").is(500)
		brief.get("/things/1").is(500)
	})
}
