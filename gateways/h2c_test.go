package gateways_test

import (
	"fmt"
	"net"
	"net/http"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"gatebench/gateways"
	"gatebench/internal/testkit"
	"gatebench/mocks"
	"gatebench/mocks/mockstest"
)

func TestH2CSharesOneConnection(t *testing.T) {
	eachH2CModel(t, func(s subject) {
		urls, stop := mockstest.Start(s, mocks.Backend{Name: "a", Delay: mocks.Fixed(100 * time.Millisecond)})
		g := s.start(map[string]string{"eventloop": "loops: 1"}[s.model], urls...)
		g.inFlight(1)
		require.Equal(s, map[int]int{200: 300}, g.inFlight(300))
		require.EqualValues(s, 1, stop()[0].Connections)
	})
}

func TestH2CLargeMessagesObeyFlowControl(t *testing.T) {
	eachH2CModel(t, func(s subject) {
		url := s.backend(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("X-Big", r.Proto+r.Header.Get("X-Big"))
			echo(w, r)
		}, func(server *http.Server) {
			server.HTTP2 = &http.HTTP2Config{MaxReceiveBufferPerStream: 66_000, MaxReceiveBufferPerConnection: 250_000, MaxReadFrameSize: 16 << 10}
		})
		g := s.start("flow: proxy", url)
		body, field := strings.Repeat("0123456789", 300_000), strings.Repeat("~", 25_000)
		clients := []client{g.dial(), g.dial(), g.dial()}
		for _, c := range clients {
			c.send(post(body, "X-Big: "+field))
		}
		for _, c := range clients {
			got := c.receive()
			require.True(s, got.body == body && got.Header.Get("X-Big") == "HTTP/2.0"+field, got.Status)
		}

		urls, _ := mockstest.Start(s, mocks.Backend{Name: "a", Reply: 10 << 20})
		require.Len(s, s.start("", urls...).dial().send(post(body)).receive().body, 10<<20)
	})
}

func TestH2CObeysTheStreamLimit(t *testing.T) {
	s := subject{t, "eventloop", gateways.H2C}
	var connections atomic.Int64
	url := s.backend(gate(20), func(server *http.Server) {
		server.HTTP2 = &http.HTTP2Config{MaxConcurrentStreams: 5}
		server.ConnState = func(_ net.Conn, state http.ConnState) {
			if state == http.StateNew {
				connections.Add(1)
			}
		}
	})
	require.Equal(t, map[int]int{200: 20}, s.start("loops: 1", url).inFlight(20))
	require.EqualValues(t, 4, connections.Load())
}

func TestH2CLosesNothingToGoAway(t *testing.T) {
	s := subject{t, "eventloop", gateways.H2C}
	var calls atomic.Int64
	g := s.start("loops: 1", s.backend(func(w http.ResponseWriter, _ *http.Request) {
		if calls.Add(1)%15 == 0 {
			w.Header().Set("Connection", "close") // net/http sends GOAWAY for this
		}
	}))
	for range 10 {
		require.Equal(t, map[int]int{200: 20}, g.inFlight(20))
	}
	require.EqualValues(t, 200, calls.Load())
}

func TestH2CResetsALateStreamAndKeepsTheRest(t *testing.T) {
	eachH2CModel(t, func(s subject) {
		cancelled := make(chan struct{})
		url := s.backend(func(w http.ResponseWriter, r *http.Request) {
			switch r.URL.Path {
			case "/late":
				<-r.Context().Done()
				close(cancelled)
			case "/early":
				w.WriteHeader(http.StatusForbidden)
			}
		})
		c := s.start("flow: proxy, timeout: 500ms", url).dial()
		require.Equal(s, 504, c.send(bodiless("GET", "/late")).receive().StatusCode)
		<-cancelled
		c.send(bodiless("GET", "/")).expect(200, "")

		c = s.start("flow: proxy", url).dial()
		c.send(strings.Replace(post(strings.Repeat("a", 5<<20)), "/ingest", "/early", 1)).expect(403, "")
		c.send(bodiless("GET", "/")).expect(200, "")
	})
}

func TestH2CAgainstNginx(t *testing.T) {
	s, dir := subject{t, "eventloop", gateways.H2C}, t.TempDir()
	address := closedAddress(s)
	// nginx sends GOAWAY after every 50 requests, and takes 10 streams at a time.
	configuration := testkit.Write(t, dir, "nginx.conf", fmt.Sprintf(`daemon off; master_process off; pid nginx.pid; events {}
		http { access_log off; keepalive_requests 50; http2_max_concurrent_streams 10; client_max_body_size 16m; proxy_temp_path .;
			client_body_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
			server { listen %s http2; location / { proxy_pass %s; } } }`, address, s.backend(echo)))
	nginx := exec.Command(testkit.Need(t, "nginx"), "-e", "stderr", "-p", dir, "-c", configuration)
	require.NoError(t, nginx.Start())
	defer func() {
		_ = nginx.Process.Kill()
		_ = nginx.Wait()
	}()
	g := s.start("loops: 1", "http://"+address)
	require.Eventually(t, func() bool { return g.inFlight(1)[200] == 1 }, patience, 20*time.Millisecond)
	for range 10 {
		require.Equal(t, map[int]int{200: 40}, g.inFlight(40))
	}
	large := strings.Repeat("0123456789", 500_000)
	g.dial().send(post(large)).expect(200, large)
}
