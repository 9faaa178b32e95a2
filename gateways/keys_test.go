package gateways_test

import (
	"crypto/hmac"
	"crypto/sha1"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"gatebench/gateways/stages/stage"
	"gatebench/internal/servers"
	"gatebench/internal/servers/serverstest"
)

const acme = "Host: acme.api.localhost"

// eachKeyStore gives a way to start a proxy with the API acme. It takes further fields for that.
func eachKeyStore(t *testing.T, test func(t *testing.T, start func(apiFields string) staged)) {
	for _, store := range []string{"memory", "redis"} {
		t.Run(store, func(t *testing.T) {
			t.Parallel()
			s, settings := onEventLoop(t), ""
			if store == "redis" {
				settings = "redis: " + serverstest.Start(t, servers.Redis).URL
			}
			test(t, func(apiFields string) staged {
				g := s.startStaged("trusted_proxies: 127.0.0.1, stages: [keys: {" + settings + "}]")
				g.manage("POST /v1/api/acme", fmt.Sprintf(`{"endPoint": %q %s}`, s.backend(describeRequest)[len("http://"):], apiFields)).is(200)
				return g
			})
		})
	}
}

func (a answer) isError(status int, kind, message string) answer {
	a.Helper()
	require.Equal(a, "application/json", a.header.Get("Content-Type"))
	return a.is(status).has("meta", fmt.Sprintf(`{"version": 1, "status_code": %d}`, status)).
		has("results.error.type", fmt.Sprintf("%q", kind)).has("results.error.message", fmt.Sprintf("%q", message))
}

func (a answer) left(window string) string { return a.header.Get("X-ApiaxleProxy-" + window + "-Left") }

func TestAKeyIsCreatedLinkedUsedAndRunsOutOnEveryModelAndFlow(t *testing.T) {
	eachModel(t, func(s subject) {
		for _, flow := range []string{"proxy", "ingest"} {
			backend := s.backend(describeRequest)
			g := s.startStaged("flow: "+flow+", stages: [keys]", backend)
			call := func(key string) answer {
				return g.send(http.MethodPost, "http://"+g.address+"/ingest?api_key="+key, "{}", acme)
			}
			g.manage("POST /v1/api/acme", fmt.Sprintf(`{"endPoint": %q}`, backend[len("http://"):])).is(200).has("results.qpd", "172800")
			g.manage("POST /v1/key/1234", "{}").is(200).has("results.disabled", "false")
			call("1234").isError(403, "KeyError", "'1234' is not a valid key for 'acme'")
			g.manage("PUT /v1/api/acme/linkkey/1234", "").is(200)
			first := call("1234").is(200)
			require.Equal(s, []string{"1", "", "172799"}, []string{first.left("Qps"), first.left("Qpm"), first.left("Qpd")})
			g.manage("POST /v1/key/once", `{"qpd": 1, "forApis": ["acme"]}`).is(200)
			require.Equal(s, "0", call("once").is(200).left("Qpd"))
			refused := call("once").isError(429, "QpdExceededError", "Queries per day exceeded: Queries exceeded (1 allowed).")
			require.NotEmpty(s, refused.header.Get("Retry-After"))
			require.Empty(s, refused.left("Qpd"))
		}
	})
}

func TestKeyChecksAnswerInOrder(t *testing.T) {
	eachKeyStore(t, func(t *testing.T, start func(string) staged) {
		g := start(`, "qps": -1, "corsEnabled": true, "errorMessage": "<see> docs", "extractKeyRegex": "^/k/(\\w+)"`)
		g.get("/").isError(404, "ApiUnknown", "No api specified (via subdomain)")
		g.get("/?key=k", "Host: b.api.x").isError(404, "ApiUnknown", "'b' is not known to us.")
		none := g.get("/?key=", acme).isError(403, "KeyError", "No api_key specified.").has("results.error.info", `"<see> docs"`)
		require.Equal(t, "*", none.header.Get("Access-Control-Allow-Origin"))
		g.get("/?key=a&key=b", acme).isError(400, "Error", "Api key is malformed.")
		g.get("/?key=z&api_key=%C3%A9+%22", acme).isError(403, "KeyError", `'é "' is not a valid key.`)
		require.Contains(t, g.get("/?format=xml", acme).body, "<error><type>KeyError</type><message>No api_key specified.</message><info>&lt;see&gt; docs</info></error>")
		require.Equal(t, "application/json", g.get("/?format=json", acme, "Accept: application/xml").header.Get("Content-Type"))

		g.manage("POST /v1/key/k", `{"disabled": true, "allApis": true, "sharedSecret": "s"}`).is(200)
		g.get("/k/k", acme).isError(401, "KeyDisabled", "This API key has been disabled.")
		g.manage("PUT /v1/key/k", `{"disabled": null}`).is(200)
		g.get("/k/k", acme).isError(403, "KeyError", "A signature is required for this API.")
		sign := func(ahead int64) string {
			mac := hmac.New(sha1.New, []byte("s"))
			fmt.Fprint(mac, time.Now().Unix()+ahead, "k")
			return fmt.Sprintf("%x", mac.Sum(nil))
		}
		stale := sign(-5)
		g.get("/k/k?api_sig="+stale, acme).isError(403, "KeyError", "Invalid signature (got "+stale+").")
		require.Equal(t, "/k/k?a=%2f&b", g.get("/k/k?a=%2f&apiaxle_sig="+sign(3)+"&b", acme).is(200).body)

		g.manage("PUT /v1/api/acme", `{"disabled": true}`).is(200)
		g.get("/k/k", acme).isError(400, "ApiDisabled", "This API has been disabled.")
		g.manage("DELETE /v1/api/acme", "").has("results", "true")
		g.get("/k/k", acme).isError(404, "ApiUnknown", "'acme' is not known to us.")
	})
}

func TestQuotasChargeOnlyWhatTheyAdmit(t *testing.T) {
	eachKeyStore(t, func(t *testing.T, start func(string) staged) {
		g := start(`, "allowKeylessUse": true, "keylessQps": -1, "keylessQpm": 1`)
		g.manage("POST /v1/key/k", `{"qpm": 9, "qpd": 100, "apiLimits": "{\"acme\": {\"qpm\": 3}}", "qps": -1, "forApis": ["acme"]}`).is(200)
		require.Equal(t, map[int]int{200: 3, 429: 17}, statuses(20, func(int) int { return g.get("/?key=k", acme).status }))
		require.Contains(t, []string{"59", "60"}, g.get("/?key=k", acme).isError(429, "QpmExceededError", "Queries per minute exceeded: Queries exceeded (3 allowed).").header.Get("Retry-After"))
		g.manage("PUT /v1/key/k", `{"apiLimits": null}`).is(200)
		raised := g.get("/?key=k", acme).is(200)
		require.Equal(t, []string{"5", "96"}, []string{raised.left("Qpm"), raised.left("Qpd")})

		g.manage("POST /v1/key/none", `{"qps": 0, "forApis": ["acme"]}`).is(200)
		g.get("/?key=none", acme).is(429)
		g.manage("POST /v1/key/ip-acme-10.0.0.1", `{"qps": -1, "forApis": ["acme"]}`).is(200)
		g.get("/", acme, "X-Forwarded-For: 10.0.0.1, 10.9.9.9").is(200)
		g.get("/", acme, "X-Forwarded-For: 10.0.0.1").is(429)
		g.get("/", acme, "X-Forwarded-For: 10.0.0.2").is(200)
		g.get("/?key=ip-acme-10.0.0.1", acme).is(200)
		g.get("/?key=wrong", acme).is(403)

		// A fixed window would let two more through as the second turns.
		g.manage("POST /v1/key/fast", `{"forApis": ["acme"]}`).is(200)
		time.Sleep(time.Until(time.Now().Add(200 * time.Millisecond).Truncate(time.Second).Add(900 * time.Millisecond)))
		began, admitted := time.Now(), 0
		for admitted < 3 {
			if g.get("/?key=fast", acme).status == 200 {
				admitted++
			}
			time.Sleep(5 * time.Millisecond)
		}
		require.Greater(t, time.Since(began), 990*time.Millisecond)
	})
}

func TestForwardedAddressesCountOnlyFromTrustedProxies(t *testing.T) {
	s := onEventLoop(t)
	g := s.startStaged("flow: proxy, stages: [keys: {routing: {path_to_api: {^/a/: acme}}, apis: {acme: {allowKeylessUse: true, keylessQpm: 1}}}]", s.backend(echo))
	g.get("/a/", "X-Forwarded-For: 10.0.0.1").is(200)
	g.get("/a/", "X-Forwarded-For: 10.0.0.2").is(429)
}

func TestKeyedCallsAreForwardedAsTheirAPISays(t *testing.T) {
	eachModel(t, func(s subject) {
		g := s.startStaged("stages: [keys: {keys: {k: {allApis: true, qps: -1}}}]")
		call := func(backend, fields string) answer {
			g.manage("DELETE /v1/api/acme", "")
			g.manage("POST /v1/api/acme", fmt.Sprintf(`{"endPoint": %q %s}`, backend[strings.Index(backend, "//")+2:], fields)).is(200)
			return g.get("/p?api_key=k&x=1&key=", acme, "X-Own: 1", "X-Added: forged", "Connection: X-Added")
		}
		backend := s.backend(describeRequest)
		got := call(backend, `, "defaultPath": "/v2/", "additionalHeaders": "X-Added=a%20b"`).is(200)
		require.Equal(s, []string{"/v2/p?x=1", "1", "a b", backend}, []string{got.body, got.header.Get("Saw-X-Own"), got.header.Get("Saw-X-Added"), "http://" + got.header.Get("Saw-Host")})
		g.get("/%2e%2e/private?key=k", acme).is(400)
		require.Equal(s, "/p?api_key=k&x=1&key=", call(backend, `, "sendThroughApiKey": true`).body)

		secure := httptest.NewUnstartedServer(http.HandlerFunc(describeRequest))
		secure.Config.ErrorLog = log.New(io.Discard, "", 0)
		secure.StartTLS()
		defer secure.Close()
		call(secure.URL, `, "protocol": "https"`).is(502)
		call(secure.URL, `, "protocol": "https", "strictSSL": false`).is(200)

		call(s.rawBackend(func(net.Conn) bool { return false }), "").isError(502, "ConnectionError", "API endpoint could not be reached.")
		call(s.rawBackend(func(net.Conn) bool { return true }), `, "endPointTimeout": 0.05`).isError(504, "EndpointTimeoutError", "API endpoint timed out.")
		call("http://not..a.name", "").isError(502, "EndpointMissingError", "API endpoint could not be found.")
	})
}

func TestTheKeysAdminAPI(t *testing.T) {
	eachKeyStore(t, func(t *testing.T, start func(string) staged) {
		g := start(`, "qps": -1`)
		g.manage("POST /v1/api/acme", `{"endPoint": "a.test"}`).isError(400, "AlreadyExists", "'acme' already exists.")
		g.manage("PUT /v1/api/b/linkkey/c", "").isError(404, "ApiNotFoundError", "Api 'b' not found.")
		g.manage("GET /v1/keyring/r", "").isError(404, "KeyringNotFoundError", "Keyring 'r' not found.")
		g.manage("GET /v2?a", "").isError(404, "NotFoundError", "'/v2?a' not found.")
		g.manage("POST /v1/key/k", `{"forApis": ["acme", "x"]}`).isError(400, "ValidationError", "API 'x' doesn't exist.")
		g.send(http.MethodPost, g.admin+"/v1/key/k", "{}").isError(400, "InvalidContentType", "Content-type is a required header.")
		for line, body := range map[string]string{
			"POST /v1/api/b": `{}`, "POST /v1/api/c": `{"endpoint": "a"}`, "POST /v1/api/d": `{"endPoint": "http://a/b"}`, "POST /v1/api/e": `{"endPoint": "a", "extractKeyRegex": "("}`,
			"POST /v1/api/f": `{"endPoint": "a", "additionalHeaders": "A=b%0d%0aC: d"}`, "POST /v1/key/k": `{"qps": "1"}`, "POST /v1/key/l": `{"apiLimits": "{"}`, "POST /v1/key/m": `[`,
			"PUT /v1/api/acme": `{"endPoint": null}`, "GET /v1/keys?form=1": "", "GET /v1/keys?from=-1": "", "GET /v1/api/acme/stats?granularity=week": "",
		} {
			g.manage(line, body).is(400).has("results.error.type", `"ValidationError"`)
		}
		g.manage("GET /v1/keys", "").has("results", "[]")
		g.manage("GET /v1/apis", "").has("results", `["acme"]`)

		g.manage("POST /v1/keyring/r", "{}").is(200)
		for _, name := range []string{"z", "y", "x", "w"} {
			g.manage("POST /v1/key/"+name, `{"forApis": ["acme"]}`).is(200)
		}
		changed := g.manage("PUT /v1/key/z", `{"qpm": 1}`).has("results.new.qpm", "1")
		require.True(t, changed.at("results.new.updatedAt").Exists() && !changed.at("results.old.qpm").Exists() && !changed.at("results.new.forApis").Exists())
		g.manage("GET /v1/keys?from=1&to=2", "").has("results", `["y", "x"]`).has("meta.pagination", fmt.Sprintf(
			`{"next": {"href": "%s/v1/keys?from=3&to=4&resolve=false", "from": 3, "to": 4}, "prev": {"href": "%[1]s/v1/keys?from=0&to=0&resolve=false", "from": 0, "to": 0}}`, g.admin))
		g.manage("PUT /v1/api/acme/unlinkkey/x", "").is(200)
		g.manage("DELETE /v1/key/w", "").is(200)
		g.manage("GET /v1/api/acme/keys", "").has("results", `["y", "z"]`).has("meta.pagination", `{"next": {}, "prev": {}}`)
		g.manage("GET /v1/key/z", "").has("results.apis", `["acme"]`)
		g.manage("GET /v1/key/z/apis?resolve=true", "").has("results.acme.qps", "-1")

		g.manage("PUT /v1/keyring/r/linkkey/z", "").is(200)
		for _, key := range []string{"z", "z", "y", "unknown"} {
			g.get("/?key="+key, acme)
		}
		sum := func(path, outcome string) (total int64) {
			for _, n := range g.manage("GET "+path, "").is(200).at("results." + strings.Replace(outcome, " ", ".@values.#.", 1)).Array() {
				total += n.Int()
			}
			return total
		}
		require.Equal(t, []int64{2, 1, 1, 1, 1, 0, 0}, []int64{
			sum("/v1/api/acme/stats?granularity=second", "uncached 200"), sum("/v1/api/acme/stats", "error KeyError"), sum("/v1/api/acme/stats?forkey=y", "uncached 200"),
			sum("/v1/key/z/stats?granularity=day&forapi=acme", "error QpmExceededError"), sum("/v1/keyring/r/stats", "uncached 200"),
			sum("/v1/key/z/stats?forapi=other", "uncached 200"), sum("/v1/api/acme/stats?from=1&to=2", "uncached 200"),
		})
	})
}

func TestKeysOutlastTheProcessInTheirDir(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/keys-format1")))
	settings := fmt.Sprintf("stages: [keys: {dir: %q, keys: {seeded: {qps: 5}}}]", dir)
	g := onEventLoop(t).startStaged(settings)
	g.manage("GET /v1/key/old", "").has("results.apis", `["acme"]`).has("results.sharedSecret", `"kept"`)
	g.manage("POST /v1/key/a", `{"forApis": ["acme"]}`).is(200)
	g.manage("PUT /v1/key/seeded", `{"disabled": true}`).is(200)
	g.manage("DELETE /v1/key/old", "").is(200)
	g.shutDown()
	g = onEventLoop(t).startStaged(settings)
	g.manage("GET /v1/keys", "").has("results", `["seeded", "a"]`)
	g.manage("GET /v1/api/acme/keys", "").has("results", `["a"]`)
	g.manage("GET /v1/key/seeded", "").has("results.disabled", "true")
}

func TestReplicasShareAQuotaExactlyAndRideOutRedis(t *testing.T) {
	redis := serverstest.Start(t, servers.Redis)
	backend := onEventLoop(t).backend(echo)
	settings := "flow: proxy, stages: [keys: {redis: " + redis.URL + ", apis: {acme: {qps: -1}}, keys: {k: {qpd: 300, forApis: acme}, open: {qpd: -1, forApis: acme}}}]"
	both := []staged{onEventLoop(t).startStaged(settings, backend), subject{t, "threads", "http1"}.startStaged(settings, backend)}
	require.Equal(t, map[int]int{200: 300, 429: 700}, statuses(1000, func(i int) int { return both[i%2].get("/?key=k", acme).status }))

	trips := func() int64 { return both[0].manage("GET /debug/runtime", "").at("stages.0.round_trips").Int() }
	both[0].get("/?key=open", acme).is(200)
	before := trips()
	require.Equal(t, map[int]int{200: 100, 403: 100}, statuses(200, func(i int) int { return both[0].get("/?key="+[]string{"open", fmt.Sprint(i)}[i%2], acme).status }))
	require.InDelta(t, 205, trips()-before, 5, "one for each request, and one a second for statistics")

	both[1].manage("PUT /v1/key/k", `{"disabled": true}`).is(200)
	both[0].get("/?key=k", acme).is(401)

	client, err := stage.OpenRedis(redis.URL)
	require.NoError(t, err)
	defer client.Close()
	require.NoError(t, client.Save(t.Context()).Err())
	rideOut(t, redis, http.StatusServiceUnavailable, func() int { return both[0].get("/?key=open", acme).status })
}
