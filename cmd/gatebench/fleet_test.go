package main

import (
	"bytes"
	"compress/zlib"
	"crypto/rand"
	"crypto/tls"
	"encoding/base64"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"gatebench/bench/analysis"
	"gatebench/bench/record"
	"gatebench/internal/certificate"
	"gatebench/internal/testkit"
)

const (
	wholeFleet = "fleet: {temporal: '" + temporalAddress + "', gateways: [gw1, gw2], mocks: [m1], drivers: [d1, d2]}\ngateways: [eventloop]\n" + threeBackends
	longLoad   = "rounds: 1\nload: {rates: [400], duration: 60s, warmup: 200ms, driver: native}\n"
)

func TestAFleet(t *testing.T) {
	hosts := []string{"gw1", "gw2", "m1", "d1", "d2"}
	l := newLab(t, append(hosts, "old")...)
	l.startWorker("gw1")
	l.startWorker("gw2", skewVariable+"=-90m")
	l.startWorker("m1", skewVariable+"=7s")
	l.startWorker("d1")
	l.startWorker("d2", skewVariable+"=1h")
	l.startWorker("old", versionVariable+"=v0.0.1", "--allow-commands")
	for _, test := range []struct {
		name string
		run  func(*lab, workspace)
	}{
		{"merges its hosts' results", fleetMerges}, {"refuses before any load", fleetRefuses}, {"reruns a lost worker's trial", fleetReruns},
		{"is reattached to", fleetResumes}, {"stops when cancelled", fleetIsCancelled}, {"stops without its server", fleetLosesItsServer},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(l, l.on(t, "hub")) })
	}
}

func (w workspace) onlyTrial(purpose record.Purpose) *record.Trial {
	folder, err := record.Open(filepath.Join(w.dir, "out"))
	require.NoError(w, err)
	trials := slices.DeleteFunc(folder.Trials, func(t *record.Trial) bool { return t.Purpose != purpose })
	require.Len(w, trials, 1)
	return trials[0]
}

func fleetMerges(l *lab, w workspace) {
	const secret = "never-in-history"
	// The second body is too large for one payload, even compressed.
	large := make([]byte, 2<<20)
	_, _ = rand.Read(large)
	w.write("large.bin", string(large))
	w.write("targets.txt", "POST http://any/large\nAuthorization: Bearer "+secret+"\n@large.bin\n")
	w.env = []string{"TOKEN=" + secret}
	p := w.run(wholeFleet+`rounds: 1
load: {rates: [600], duration: 2s, warmup: 500ms, headers: {X-Token: "${TOKEN}"}, targets: [{batch: true, weight: 1000000}, {file: targets.txt, expect: 404}]}`, "--keep-raw").Points[0]
	w.requireAllOK(p)
	require.Equal(w, 1200, p.Scheduled)
	require.InDelta(w, 600, p.Replicas[1].OK, 2)
	baseline := w.onlyTrial(record.Baseline)
	require.EqualValues(w, 1200, baseline.Load.OK)
	if judged := analysis.Judge(baseline); judged.Verdict == analysis.RigLimited {
		w.Log("no added latency is expected, as", judged.Reason)
	} else {
		require.NotNil(w, p.Added, judged.Reason)
	}
	require.Len(w, w.glob("out/raw/measure*-driver-?.bin"), 2)

	trial := w.onlyTrial(record.Measure)
	require.Len(w, trial.Mocks, 3)
	for _, mock := range trial.Mocks {
		require.Equal(w, trial.Load.Sent, mock.Total, mock.Name)
		// In the window, calls count by arrival and requests by schedule. A host that started at another time would show here.
		require.InDelta(w, p.OK, mock.Calls, 20, mock.Name)
	}
	offsets := map[string]time.Duration{"gw2": -90 * time.Minute, "m1": 7 * time.Second, "d2": time.Hour}
	require.Len(w, p.Hosts, 5)
	for _, host := range p.Hosts {
		require.InDelta(w, offsets[host.Name].Milliseconds(), host.Offset, 200, host.Name)
		require.Positive(w, host.Busy*host.Memory)
	}

	var history string
	for _, id := range gjson.Get(l.ask(w.T, "workflow", "list"), "#.execution.workflowId").Array() {
		if strings.Contains(id.Str, "/measure") || strings.Contains(id.Str, "/gw1/") {
			history += readable(l.ask(w.T, "workflow", "show", "--no-json-shorthand-payloads", "--workflow-id", id.Str))
		}
	}
	require.Contains(w, history, `"Action":"measure"`)
	require.NotContains(w, history, secret)
	require.NotContains(w, history, "X-Token")
	w.requireNoFileHolds(secret)
}

var payloadData = regexp.MustCompile(`"data":\s*"([^"]+)"`)

// readable is a history with its payloads decoded.
func readable(history string) string {
	return payloadData.ReplaceAllStringFunc(history, func(field string) string {
		data, _ := base64.StdEncoding.DecodeString(payloadData.FindStringSubmatch(field)[1])
		if unpacker, err := zlib.NewReader(bytes.NewReader(data)); err == nil {
			data, _ = io.ReadAll(unpacker)
		}
		return string(data)
	})
}

func fleetRefuses(l *lab, w workspace) {
	for setting, want := range map[string]string{
		"fleet.drivers=[d1, d3]":                                "no worker answers for d3",
		"fleet.drivers=[old]":                                   "the worker on old is gatebench v0.0.1",
		"gateways=[{command: [touch, ran]}]":                    "is a command; start the worker with --allow-commands",
		"gateways=[{name: eventloop, env: {LD_PRELOAD: a}}]":    "--allow-commands",
		"gateways=[{url: 'http://10.77.0.1:7233'}]":             "--allow-outside",
		"stages=[keys: {apis: {a: {endPoint: '10.77.0.1:1'}}}]": "--allow-outside",
	} {
		require.Contains(w, w.begin(wholeFleet+shortLoad, "--set", setting).exits(exitBadInput).stderr.String(), want)
	}
	require.Empty(w, w.glob("out"))
	require.Empty(w, l.children())
}

const briefLoad = "rounds: 1\nload: {rates: [400], duration: 3s, warmup: 200ms, driver: native, targets: [{url: /ingest, method: POST}]}\n"

func fleetReruns(l *lab, w workspace) {
	run := w.begin(wholeFleet + briefLoad)
	spoilt := l.awaitLoad()
	require.NoError(w, l.workers["d1"].Process.Kill())
	l.startWorker("d1")
	l.requireEnd(w.T, spoilt)
	run.exits(exitDone)
	p := w.summary("out").Points[0]
	require.Equal(w, []int{1, 1, 1200, 1200}, []int{p.Rounds, p.Reruns, p.Scheduled, p.OK})
	require.Contains(w, w.onlyTrial(record.Measure).Rerun, "d1")
}

func fleetResumes(l *lab, w workspace) {
	trials := func() int { return strings.Count(l.workers["gw1"].stderr.String(), "msg=trial ") }
	before, run := trials(), w.begin(wholeFleet+briefLoad)
	l.awaitLoad()
	require.NoError(w, run.Process.Kill())
	run.exits(-1)
	w.start("run", "--resume", "out").exits(exitDone)
	p := w.summary("out").Points[0]
	require.Equal(w, []int{1, 0, 1200, 1}, []int{p.Rounds, p.Reruns, p.OK, trials() - before}, "the trial under way is the one that counts")
}

func fleetIsCancelled(l *lab, w workspace) {
	run := w.begin(wholeFleet + longLoad)
	under := l.awaitLoad()
	require.NoError(w, run.Process.Signal(os.Interrupt))
	l.requireEnd(w.T, under)
	require.Contains(w, run.exits(exitFailed).stderr.String(), "interrupted")
}

func fleetLosesItsServer(l *lab, w workspace) {
	run := w.begin(wholeFleet + longLoad)
	under := l.awaitLoad()
	require.NoError(w, l.temporal.Process.Kill())
	l.requireEnd(w.T, under)
	require.Contains(w, run.exits(exitFailed).stderr.String(), "the Temporal server does not answer")
}

// The development server has neither TLS nor API keys, so a proxy in front of it asks for both.
func TestOneWorkerHasEveryRoleOverTLSWithAnAPIKey(t *testing.T) {
	w, address := newWorkspace(t), freeAddress(t)
	server := w.launch(testkit.Need(t, "temporal"), "server", "start-dev", "--headless", "--log-level", "never", "--port", address[len("127.0.0.1:"):])
	require.Eventually(t, func() bool { return strings.Contains(server.stdout.String(), "Server") }, 2*patience, 50*time.Millisecond, &server.stderr)
	proxy, transport := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address}), &http.Transport{Protocols: new(http.Protocols)}
	transport.Protocols.SetUnencryptedHTTP2(true)
	proxy.Transport, proxy.ErrorLog = transport, log.New(io.Discard, "", 0)
	front := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer the-api-key" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	front.EnableHTTP2, front.TLS, front.Config.ErrorLog = true, &tls.Config{ClientAuth: tls.RequireAnyClientCert}, proxy.ErrorLog
	front.StartTLS()
	t.Cleanup(front.Close)
	w.write("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw})))
	_, err := certificate.Write(certificate.ForServer(net.IPv4(127, 0, 0, 1)), filepath.Join(w.dir, "me.pem"), filepath.Join(w.dir, "me.key"))
	require.NoError(t, err)

	secured := front.Listener.Addr().String()
	worker := []string{"worker", "--temporal", secured, "--host", "all", "--allow-commands", "--tls-ca", "ca.pem", "--tls-cert", "me.pem", "--tls-key", "me.key"}
	require.Contains(t, w.start(worker...).exits(exitBadInput).stderr.String(), "401")
	w.env = []string{"TEMPORAL_API_KEY=the-api-key"}
	w.start(worker...).awaitLine("worker ready")
	points := w.run(threeBackends + shortLoad + `gateways: [{name: own, command: [gatebench, gateway, --model, nethttp, --listen, "${GATEWAY_LISTEN}", --set, "backends=[${GATEWAY_BACKENDS}]"]}, {name: broken, command: ["false"]}]
fleet:
  temporal: {address: "` + secured + `", ca: ca.pem, cert: me.pem, key: me.key, api_key: "${TEMPORAL_API_KEY}"}
  gateways: all
  mocks: all
  drivers: [all, all]`).Points
	w.requireAllOK(points[0])
	require.Equal(t, "failed", points[1].Verdict)
	w.requireNoFileHolds("the-api-key")
}
