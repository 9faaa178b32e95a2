package gateways_test

import (
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"gatebench/gateways"
	"gatebench/gateways/stages/authorize"
	"gatebench/gateways/stages/stage"
	"gatebench/internal/config"
	"gatebench/internal/servers"
	"gatebench/internal/servers/serverstest"
)

// olderSyntax is Rego v0.
const olderSyntax = `package authopa

default allow = false

opa_policy = [{"path": "/ingest", "method": "POST", "allowed_roles": ["Moderator"]}]

allow {
	entry := opa_policy[_]
	entry.path == input.requestPath
	entry.method == input.requestMethod
	entry.allowed_roles[_] == input.userRoles[_]
}
`

var demoUsers = map[string][]string{"alice@example.com": {"Moderator"}, "bob@example.com": {"User"}}

func (s subject) startAuthorizing(flow, settings string) staged {
	return s.startStaged(fmt.Sprintf("flow: %s, trusted_proxies: 127.0.0.1, stages: [authorize: {rego: %q, users: %s, %s}]", flow, olderSyntax, stage.Encode(demoUsers), settings), s.backend(describeRequest))
}

func (g staged) as(user string) answer {
	return g.send(http.MethodPost, "http://"+g.address+"/ingest?a=b", "{}", "X-Consumer-Email: "+user)
}

func TestOnlyThoseWithTheRoleGetThroughOnEveryModelAndFlow(t *testing.T) {
	eachModel(t, func(s subject) {
		for _, flow := range []string{"proxy", "ingest"} {
			g := s.startAuthorizing(flow, "")
			g.as("alice@example.com").is(200)
			for _, user := range []string{"bob@example.com", "Alice@example.com", "nobody", ""} {
				require.Equal(s, `{"message":"Access denied"}`, g.as(user).is(403).body)
			}
			g.get("/ingest", "X-Consumer-Email: alice@example.com").is(403)
			g.get("/ingest", "X-Consumer-Email: alice@example.com", "X-Consumer-Email: bob@example.com").is(400)
			g.get("/public/%2e%2e/ingest").is(400)
		}
	})
}

func TestAnUntrustedIdentityIsNeitherBelievedNorPassedOn(t *testing.T) {
	s := onEventLoop(t)
	g := s.startStaged(`flow: proxy, trusted_proxies: 192.0.2.1, stages: [authorize: {users: {ann: R},
		rego: "package p\nallow if input.userRoles\nallow if input.requestPath == \"/open é\""}]`, s.backend(describeRequest))
	g.get("/", "X-Consumer-Email: ann").is(403)
	require.Empty(t, g.get("/open%20%C3%A9", "X-Consumer-Email: ann").is(200).header.Get("Saw-X-Consumer-Email"))
	g.get("/open%20%C3%A9", "X_Consumer-email: ann").is(400)
}

func TestStagesThatCannotWorkAreRefusedAtTheStart(t *testing.T) {
	const trusted = "trusted_proxies: 127.0.0.1\nstages:\n"
	for text, want := range map[string]string{
		"stages: [authorize]": "could identify nobody",
		trusted + `- authorize: {rego: "package p\nallow if {"}`:                                          "line 3: stages.0.authorize.rego: 1 error occurred: policy:2",
		trusted + `- authorize: {rego: "package p\nallow if http.send({\"url\": \"http://localhost\"})"}`: "undefined function http.send",
		trusted + `- authorize: {rego: "package p\npermit := true"}`:                                      "does not define data.p.allow",
		trusted + "- key":                                                     `did you mean "keys"?`,
		trusted + "- keys:\n  redis: x":                                       `unknown key "redis"`,
		trusted + "- keys\n- keys":                                            "listed twice",
		trusted + "- keys: {redis: 'redis://${NOT_SET_ANYWHERE}'}":            "NOT_SET_ANYWHERE is not set",
		trusted + "- keys: {keys: {k: {forApis: none}}}":                      "API 'none' doesn't exist",
		trusted + "- throttle: {zones: [{host: a, control: rps}]}":            "zones.0.rate: is needed",
		trusted + "- throttle: {zones: [{host: a, control: rph, rate: 1}]}":   `did you mean "rps"?`,
		trusted + "- cache: {resources: [a], mode: ttl, opensearch: 'http:'}": "keeps replies in memory only",
	} {
		document, err := config.Parse("g.yaml", []byte(text))
		require.NoError(t, err)
		file := gateways.File{Backends: []string{"http://127.0.0.1:1"}, Config: gateways.Config{Model: "eventloop"}}
		if err = config.Decode(document, &file); err == nil {
			_, err = gateways.New(file, t.TempDir(), slog.New(slog.DiscardHandler))
		}
		require.ErrorContains(t, document.Locate(err), want, text)
	}
}

func TestPoliciesChangeLive(t *testing.T) {
	for _, engine := range []string{"embedded", "server"} {
		t.Run(engine, func(t *testing.T) {
			settings := ""
			if engine == "server" {
				settings = "opa: " + serverstest.Start(t, servers.OPA).URL
			}
			g := onEventLoop(t).startAuthorizing("proxy", settings)
			g.as("alice@example.com").is(200)
			g.manage("PUT /v1/policies/policy", "package authopa\nallow if {").is(400).has("errors.0.code", `"rego_parse_error"`)
			g.manage("PUT /v1/policies/other", "package authopa\nallow if missing(1)").is(400)
			g.as("alice@example.com").is(200)

			g.manage("PUT /v1/policies/other", strings.Replace(olderSyntax, "Moderator", "User", 1)).is(200).has("@this", "{}")
			g.as("alice@example.com").is(403)
			g.as("bob@example.com").is(200)
			read := g.manage("GET /v1/policies/other", "").is(200).has("result.id", `"other"`)
			require.True(t, read.at("result.ast.package").Exists() && strings.Contains(read.at("result.raw").Str, `"User"`))
			g.manage("GET /v1/policies", "").has("result.#.id", `["other"]`)

			for _, notTrue := range []string{`{"allow": true}`, `"true"`, "1", "[true]"} {
				g.manage("PUT /v1/policies/other", "package authopa\nallow := "+notTrue).is(200)
				g.as("bob@example.com").is(403)
			}
			g.manage("DELETE /v1/policies/other", "").is(200)
			g.manage("DELETE /v1/policies/other", "").is(404)
			g.as("bob@example.com").is(403)
		})
	}
}

func TestARunawayPolicyIsStopped(t *testing.T) {
	g := onEventLoop(t).startAuthorizing("proxy", "")
	g.manage("PUT /v1/policies/policy", "package authopa\nn := numbers.range(1, 3000)\nallow if n[_] + n[_] + n[_] < 0").is(200)
	g.as("alice@example.com").is(503)
}

func TestDecisionsRideOutOPA(t *testing.T) {
	opa := serverstest.Start(t, servers.OPA)
	g := onEventLoop(t).startAuthorizing("proxy", "opa: "+opa.URL)
	rideOut(t, opa, http.StatusServiceUnavailable, func() int { return g.as("alice@example.com").status })
}

func TestRolesComeFromPostgresThroughACache(t *testing.T) {
	postgres, redis := serverstest.Start(t, servers.Postgres), serverstest.Start(t, servers.Redis)
	conn, err := pgx.Connect(t.Context(), postgres.URL)
	require.NoError(t, err)
	require.NoError(t, authorize.Seed(t.Context(), conn, demoUsers))
	execute := func(statement string) {
		_, err := conn.Exec(t.Context(), statement)
		require.NoError(t, err)
	}
	queries := func(g staged) int64 { return g.manage("GET /debug/runtime", "").at("stages.0.round_trips").Int() }
	from := fmt.Sprintf("postgres: %q, ", postgres.URL)

	local := onEventLoop(t).startAuthorizing("proxy", from+"ttl: 1h")
	require.Equal(t, map[int]int{200: 100, 403: 100}, statuses(200, func(i int) int { return local.as([]string{"alice@example.com", "x' OR '1'='1"}[i%2]).status }))
	require.EqualValues(t, 2, queries(local), "misses are merged, and unknown users are cached")

	shared := []staged{onEventLoop(t).startAuthorizing("proxy", from+"ttl: 1h, redis: "+redis.URL), subject{t, "nethttp", "http1"}.startAuthorizing("proxy", from+"ttl: 1h, redis: "+redis.URL)}
	shared[0].as("alice@example.com").is(200)
	client, err := stage.OpenRedis(redis.URL)
	require.NoError(t, err)
	defer client.Close()
	require.JSONEq(t, `{"email": "alice@example.com", "roles": ["Moderator"]}`, client.Get(t.Context(), "alice@example.com").Val())
	client.Set(t.Context(), "odd", `{"email": "odd"}`, 0)
	shared[0].as("odd").is(500).has("message", `"Invalid data in Redis"`)
	client.HSet(t.Context(), "another's", "a", "b")
	shared[0].as("another's").is(403)
	require.Equal(t, "b", client.HGet(t.Context(), "another's", "a").Val())

	execute(`UPDATE roles SET role_name = 'Former' WHERE role_name = 'Moderator'`)
	for _, pair := range [][]staged{{local, local}, shared} {
		revoker, reader := pair[0], pair[1]
		reader.as("alice@example.com").is(200)
		revoker.manage("DELETE /v1/roles/alice@example.com", "").is(200)
		reader.as("alice@example.com").is(403)
	}
	execute(`UPDATE roles SET role_name = 'Moderator' WHERE role_name = 'Former'`)
	require.NoError(t, conn.Close(t.Context()))

	brief := onEventLoop(t).startAuthorizing("proxy", from+"ttl: 20ms, redis: "+redis.URL)
	brief.manage("DELETE /v1/roles/alice@example.com", "").is(200)
	call := func() int { return brief.as("alice@example.com").status }
	rideOut(t, redis, http.StatusOK, call)
	rideOut(t, postgres, http.StatusServiceUnavailable, call)
}
