package main

import (
	"encoding/pem"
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

	"gatebench/gateways/external"
	"gatebench/internal/testkit"
)

func TestEveryContestantPassesTheReceiptCheck(t *testing.T) {
	for _, contestant := range external.Contestants {
		for flow := range contestant.Templates {
			t.Run(contestant.Name+"/"+flow, func(t *testing.T) {
				if err := contestant.Check(flow); err != nil {
					testkit.Lacking(t, err.Error())
				}
				w, work := newWorkspace(t), 0
				if contestant.DoesWork && flow == "ingest" {
					work = 3
				}
				point := w.run(threeBackends + fmt.Sprintf(`rounds: 1
load: {rates: [50], duration: 500ms, timeout: 10s}
batch: {size: 10KB}
gateways: [{name: %s, flow: %s, work: %d, warmup: 500ms}]`, contestant.Name, flow, work)).Points[0]
				w.requireAllOK(point)
				require.NotNil(t, point.CPU, "%+v", point)
				require.Positive(t, *point.CPU)
			})
		}
	}
}

func TestACommandGetsItsValuesAndIsMeasuredAsATree(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	w.env = []string{"SELF=" + os.Args[0]}
	w.write("a b/start.sh", "#!/bin/sh\n\"$SELF\" gateway --config \"$1\" --model \"$MODEL\"\n")
	w.write("a b/mine.tmpl", "listen: ${GATEWAY_LISTEN}\nbackends: [${GATEWAY_BACKENDS}]\nworkers: 5${GATEWAY_CPUS}\n")
	point := w.run(threeBackends + shortLoad + `gateways: [{command: [./start.sh, "${GATEWAY_CONFIG}"], dir: a b, template: a b/mine.tmpl, env: {MODEL: threads}}]`).Points[0]
	w.requireAllOK(point)
	require.Equal(t, "start.sh", point.Gateway)
	require.Greater(t, point.Threads, 50.0, "the shell's child is counted")
}

func TestGatewaysThatCheatOrNeverStartFail(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	w.env = []string{"TOKEN=hunter2-hunter2"}
	points := w.run(threeBackends + shortLoad + `gateways:
  - {name: cheat, command: [gatebench, test-gateway]}
  - {name: broken, command: [sh, -c, 'echo "bad token $T" >&2; exit 3'], env: {T: "${TOKEN}"}}
  - {name: mute, command: [sleep, "60"], start_timeout: 300ms}`).Points
	require.Equal(t, map[string]int{"invalid": 100}, points[0].Failed)
	for i, want := range []string{"no X-Receipt", "exit status 3", "not ready after 300ms"} {
		require.Equal(t, "failed", points[i].Verdict)
		require.Contains(t, points[i].Reason, want)
	}
	require.Contains(t, w.read("out/report.html"), "bad token [redacted]")
	w.requireNoFileHolds("hunter2")
}

func TestCommandsOverTLSAndHTTP2(t *testing.T) {
	t.Parallel()
	for settings, want := range map[string]string{"ready: /health": "HTTP/1.1 true hello", "http2: true, ready: tcp": "HTTP/2.0 true hello"} {
		w := newWorkspace(t)
		w.requireAllOK(w.run(shortLoad+"gateways: [{command: [gatebench, test-gateway], tls: true, env: {GREETING: hello}, "+settings+"}]",
			"--set", "load.targets={url: /, expect: {body: "+want+"}}", "--set", "load.requests_per_connection=10").Points[0])
	}
}

// The test stands in for Docker: it listens where the command was told to, outside the command's tree.
func TestAListenerOutsideTheTreeIsNotMeasured(t *testing.T) {
	for _, pid := range []string{"", fmt.Sprint(", pid: ", os.Getpid())} {
		w := newWorkspace(t)
		p := w.begin(shortLoad+`gateways: [{command: [sh, -c, 'echo $GATEWAY_LISTEN > a; mv a address; exec sleep 60']`+pid+"}]", "--set", "load.targets={url: /, expect: 404}")
		require.Eventually(t, func() bool { return w.glob("address") != nil }, patience, 10*time.Millisecond)
		listener, err := net.Listen("tcp", strings.TrimSpace(w.read("address")))
		require.NoError(t, err)
		server := &http.Server{ReadHeaderTimeout: time.Minute}
		go func() { _ = server.Serve(listener) }()
		p.exits(exitDone)
		require.NoError(t, server.Close())
		point := w.summary("out").Points[0]
		w.requireAllOK(point)
		require.Equal(t, []bool{pid == "", pid == "", pid == ""}, []bool{point.CPU == nil, point.RSSPeak == nil, strings.Contains(point.Unmeasured, "outside the processes")})
	}
}

func TestARunningGatewayOnFixedMocks(t *testing.T) {
	w, mock, gateway := newWorkspace(t), freeAddress(t), freeAddress(t)
	running := w.start("gateway", "--model", "fasthttp", "--listen", gateway, "--backend", "http://"+mock)
	points := w.run(shortLoad + fmt.Sprintf(`backends: [{name: a, delay: 5ms, listen: %q}]
gateways: [{name: blind, url: "http://%s"}, {name: seen, url: "http://%[2]s", pid: %d}]`, mock, gateway, running.Process.Pid)).Points
	w.requireAllOK(points[0])
	w.requireAllOK(points[1])
	require.Nil(t, points[0].CPU)
	require.Positive(t, *points[1].CPU)

	w.start("run", "--url", "http://"+gateway+"/none", "--rate", "50", "--quick", "--set", "load.expect=404").exits(exitDone)
	w.requireAllOK(w.summary("results/latest").Points[0])
}

func TestHTTPSWithCredentialsAndTargets(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		if r.ProtoMajor != 2 || password != "hunter2-url" || r.Header.Get("X-Key") != "hunter2-env" || r.URL.Query().Get("token") != "hunter2-file" {
			w.WriteHeader(http.StatusForbidden)
		}
	}))
	server.EnableHTTP2, server.Config.ErrorLog = true, log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	w, url := newWorkspace(t), strings.Replace(server.URL, "//", "//me:hunter2-url@", 1)
	t.Setenv("KEY", "hunter2-env")
	w.write("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	w.write("targets.txt", "# weight: 3\nGET http://production.test/a?token=hunter2-file\nGET http://production.test/b?token=hunter2-file\n")
	points := w.run(shortLoad+fmt.Sprintf(`gateways: [{name: trusted, url: %q, http2: true, ca: ca.pem}, {name: unknown, url: %[1]q, start_timeout: 100ms}]`, url),
		"--set", "load.targets=targets.txt", "--set", "load.headers.X-Key=${KEY}", "--keep-raw").Points
	require.Equal(t, "[{GET /a 75} {GET /b 25}]", fmt.Sprint(points[0].Targets))
	require.Contains(t, points[1].Reason, "certificate")
	w.requireNoFileHolds("hunter2")
}
