package scenario

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"gatebench/internal/testkit"
	"gatebench/scenarios"
)

const minimal = "backends: [{name: a, delay: 10ms}, {name: b}]\nload: {rates: [100]}\n"

func open(t *testing.T, text string, options Options, files ...string) (*Study, error) {
	dir := filepath.Join(t.TempDir(), "é [x]")
	for i := 0; i < len(files); i += 2 {
		testkit.Write(t, dir, files[i], files[i+1])
	}
	return Open(testkit.Write(t, dir, "mine.yaml", text), options)
}

func mustOpen(t *testing.T, text string, files ...string) *Study {
	study, err := open(t, text, Options{}, files...)
	require.NoError(t, err)
	return study
}

func TestDefaults(t *testing.T) {
	s := mustOpen(t, minimal)
	require.Equal(t, "mine", s.Name)
	require.Equal(t, []string{"nethttp", "fasthttp", "workerpool", "threads", "eventloop"}, s.gatewayNames())
	require.Equal(t, []int{256, 1024, 200, 6}, []int{*s.Gateways[2].Workers, *s.Gateways[2].Queue, *s.Gateways[3].Workers, *s.Rounds})
	require.Contains(t, string(s.Requests[0].Body), `{"documents":[{"id":"doc-1","text":"`)
}

func TestMistakesAreRefusedWithTheirLine(t *testing.T) {
	const backends = "backends: [{name: a, delay: 10ms}]\n"
	for text, want := range map[string]string{
		backends + "load: {ratez: [1]}":             `line 2: load: unknown key "ratez"; did you mean "rates"?`,
		backends + "load:\n  rates:\n  - 5\n  - -5": "line 5: load.rates.1: must be from 0.1",
		backends + "load: {rates: [.nan]}":          "must be from",
		backends + "load: {rates: [1,000]}":         "leading zero or thousands separator",
		backends + "load: {rates: 1, duration: 2}":  "load.duration: 2 needs a unit",
		backends + "load: {rates: 1, users: 1}":     "cannot be mixed",
		backends + "load: {rates: 1, timeout: 5ms}": "no longer than the backends' mean wait",
		backends:                                                                   "load: needs rates, users or search",
		"load: {rates: 1}":                                                         "backends: at least one is needed",
		minimal + "rounds: 0":                                                      "line 3: rounds: must be from 1",
		minimal + "gateways: [evntloop]":                                           `did you mean "eventloop"?`,
		minimal + "gateways: [threads, threads]":                                   "used twice",
		minimal + "gateways: [{name: nethttp, workers: 5}]":                        "workers: nethttp has no such setting",
		minimal + "gateways: [{name: threads, upstream: h2c}]":                     "no HTTP/2 client",
		minimal + "gateways: [{name: threads, tls: true}]":                         "tls: does not go with",
		minimal + "gateways: [haproxy]":                                            "does not serve the ingest flow",
		minimal + "gateways: [{command: [no-such-program]}]":                       "is not on PATH; install it",
		minimal + "gateways: [{command: node gateway.js}]":                         "write a list",
		minimal + "gateways: [{url: 'localhost:80'}]":                              "expected a URL",
		minimal + "gateways: [{url: 'http://${NOT_SET_ANYWHERE}'}]":                "NOT_SET_ANYWHERE is not set",
		minimal + `gateways: [{url: "http://a", headers: {A: "b\nc"}}]`:            "line break",
		minimal + "batch: {documents: 100, size: 1MB}":                             "larger than the gateways' max_body",
		minimal + "batch: {files: none/*}":                                         "matches 0 files",
		minimal + "events: [{at: 9s, set: {load.rate: 1}}]":                        "not inside load.duration",
		minimal + "events: [{at: 1s, set: {rounds: 1}}]":                           "cannot change during a trial",
		minimal + "events: [{at: 1s, set: {backends.c.delay: 1s}}]":                `unknown entry "c"`,
		minimal + "events: [{at: 1s, kill: replica}]":                              "needs a gateway with replicas",
		minimal + "sweep: {backends.a.delay: [1ms, 5]}":                            "sweep backends.a.delay=5: backends.0.delay: 5 needs a unit",
		minimal + "sweep: {stages: [[cache: {resources: a, application_key: k}]]}": "give credentials as",
		minimal + "sweep: {rounds: [1], seed: [1], work: [1]}":                     "one or two keys",
		"backends: [{faults: {error: 60%, hang: 60%}}]\nload: {rates: 1}":          "more than 100%",
		"gateways: [{url: 'https://a.test'}]\nload: {rates: 1, driver: native}":    "plain HTTP/1.1",
	} {
		_, err := open(t, text, Options{})
		require.ErrorContains(t, err, want, text)
	}
}

func TestCommandLineChanges(t *testing.T) {
	s, err := open(t, minimal+"gateways: [{name: gone, command: [no-such-program]}, nethttp]", Options{
		Gateways: []string{"threads", "nethttp"}, Quick: true,
		Settings: []Setting{{"x", "gateways.threads.workers", "7"}, {"x", "load.curve", "[300, 200]"}, {"x", "backends.b.delay", "{mean: 5ms}"}},
	})
	require.NoError(t, err)
	require.Equal(t, []string{"nethttp", "threads"}, s.gatewayNames())
	require.Equal(t, []int{7, 1}, []int{*s.Gateways[1].Workers, *s.Rounds})
	require.Equal(t, []float64{300}, s.Load.Curve)
	require.Equal(t, 15*time.Millisecond, s.Wait(s.Gateways[0]))

	_, err = open(t, minimal, Options{Gateways: []string{"thread"}})
	require.ErrorContains(t, err, `did you mean "threads"?`)
}

func TestSweepAndEvents(t *testing.T) {
	s := mustOpen(t, minimal+`sweep: {backends.*.delay: [1ms, 2ms], work: [0, 5, 9]}
events: [{at: 500ms, for: 1s, set: {backends.b.delay: 1s}}, {at: 1s, set: {load.rate: 7}}]`)
	require.Len(t, s.Variants, 6)
	last := s.Variants[5]
	require.Equal(t, "backends.*.delay=2ms, work=9", last.Params.String())
	require.Equal(t, 9, *last.Gateways[0].Work)
	var phases []string
	for _, phase := range last.Phases {
		phases = append(phases, fmt.Sprint(phase.From, phase.Backends[1].Delay.Expected(), phase.Rate))
	}
	require.Equal(t, []string{"500ms 1s 0", "1s 1s 7", "1.5s 2ms 7"}, phases)
}

func TestOwnDocumentsAreSentInBatches(t *testing.T) {
	s := mustOpen(t, minimal+"batch: {files: docs/**/*.txt, documents: 2}", "docs/a.txt", "\ufeff<é>\"", "docs/b/b.txt", "b", "docs/c.txt", "c")
	require.Len(t, s.Requests, 2)
	require.JSONEq(t, `{"documents":[{"id":"a.txt","text":"<é>\""},{"id":"b/b.txt","text":"b"}]}`, string(s.Requests[0].Body))
	_, err := open(t, minimal+"batch: {files: '*.txt'}", Options{}, "a.txt", "caf\xe9")
	require.ErrorContains(t, err, "a.txt is not UTF-8")
}

// A stored scenario is what --resume reads, so it has to mean the same as the one that it came from.
func TestShippedScenariosAreStoredFaithfully(t *testing.T) {
	for _, name := range scenarios.Names() {
		t.Run(name, func(t *testing.T) {
			first, err := Open(name, Options{})
			if err != nil && strings.Contains(err.Error(), "install it") {
				testkit.Lacking(t, err.Error())
			}
			require.NoError(t, err)
			require.Equal(t, name, first.Name)
			require.NotEmpty(t, first.Question)
			second := mustOpen(t, string(first.Stored))
			require.Equal(t, string(first.Stored), string(second.Stored))
			for i, variant := range first.Variants {
				other := second.Variants[i]
				require.Equal(t, []any{variant.Params, variant.Backends, variant.Requests, variant.Phases}, []any{other.Params, other.Backends, other.Requests, other.Phases})
				for j, g := range variant.Gateways {
					require.Equal(t, g.Config, other.Gateways[j].Config)
				}
			}
		})
	}
}

func TestCredentialsAreNotStored(t *testing.T) {
	t.Setenv("FROM_ENV", "secret-one")
	s := mustOpen(t, `gateways:
  - {name: a, url: "http://user:secret-two@a.test/?page=1&api_key=secret-three", headers: {X-Plain: "${FROM_ENV}", Authorization: Bearer secret-four}}
  - {name: b, command: [sh, --token=secret-five, --password, secret-eight], env: {DB_PASSWORD: secret-six, DB: "postgres://u:secret-seven@db", MODE: fast}}
  - {name: eventloop, stages: [keys: {redis: "redis://:secret-nine@r", keys: {secret-ten: {sharedSecret: secret-eleven}}}, cache: {resources: a, application_key: secret-twelve}]}
backends: [{name: a}]
load: {rates: 1, targets: [{url: /a}]}`)
	require.NotContains(t, string(s.Stored), "secret-")
	for _, kept := range []string{"${FROM_ENV}", "page=1", "MODE: fast"} {
		require.Contains(t, string(s.Stored), kept)
	}
	require.NotContains(t, s.Secrets.Scrub("secret-one secret-two secret-three secret-four secret-five secret-six secret-seven secret-eight secret-nine secret-ten secret-eleven secret-twelve"), "secret-")
	_, err := open(t, string(s.Stored), Options{})
	require.ErrorContains(t, err, "a credential here was not stored")
}
