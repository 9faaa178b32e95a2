package gateways_test

import (
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"gatebench/internal/config"
	"gatebench/internal/receipt"
	"gatebench/mocks"
	"gatebench/mocks/mockstest"
)

func TestIngestProvesEveryCall(t *testing.T) {
	eachModelAndUpstream(t, func(s subject) {
		urls, _ := mockstest.Start(s, mocks.Backend{Name: "a", Delay: mocks.Fixed(5 * time.Millisecond)}, mocks.Backend{Name: "b"}, mocks.Backend{Name: "c", Reply: 100})
		urls[1] = strings.Replace(urls[1], "127.0.0.1", "localhost", 1)
		c := s.start("work: 3", urls...).dial()
		got := c.send(post("batch", "X-Receipt: 42")).receive()
		require.Equal(s, 200, got.StatusCode)
		held, valid := receipt.NewRoute([]string{"a", "b", "c"}, []byte("batch")).Check([]byte(got.Header.Get("X-Receipt")), 42)
		require.True(s, valid, got.Header)
		require.GreaterOrEqual(s, held, 5*time.Millisecond)
		require.Equal(s, string(receipt.AppendWork(nil, []byte("batch"), 3)), got.Header.Get("X-Work"))
		require.Len(s, got.body, 100)
		require.NotEmpty(s, got.Header.Get("Date"))

		require.Equal(s, 404, c.send(bodiless("POST", "/other")).receive().StatusCode)
		require.Equal(s, 405, c.send(bodiless("HEAD", "/ingest")).receiveFor("HEAD").StatusCode)
		require.Equal(s, 200, c.send(bodiless("POST", "http://a.test/ingest?x=1")).receive().StatusCode)
	})
}

func TestFaultyBackendStopsTheFlow(t *testing.T) {
	eachModelAndUpstream(t, func(s subject) {
		for faults, status := range map[mocks.Faults]int{{Error: 1}: 502, {Reset: 1}: 502, {Truncate: 1}: 502, {Hang: 1}: 504} {
			urls, stop := mockstest.Start(s, mocks.Backend{Name: "bad", Faults: faults}, mocks.Backend{Name: "next"})
			c := s.start("timeout: 400ms", urls...).dial()
			for range 2 {
				require.Equal(s, status, c.send(post("a")).receive().StatusCode, "%+v", faults)
			}
			stats := stop()
			require.EqualValues(s, 2, stats[0].Calls, "a POST is never sent twice")
			require.Zero(s, stats[1].Calls)
		}
	})
}

func TestUnreachableBackend(t *testing.T) {
	eachModelAndUpstream(t, func(s subject) {
		require.Equal(s, 502, s.start("", "http://"+closedAddress(s)).dial().send(post("a")).receive().StatusCode)
	})
}

func closedAddress(s subject) string {
	listener, err := config.Listen("")
	require.NoError(s, err)
	require.NoError(s, listener.Close())
	return listener.Addr().String()
}

func TestEveryFormOfReply(t *testing.T) {
	replies := map[string]bool{ // whether the connection is kept
		"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nhello":                                               true,
		"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhe\r\n3\r\nllo\r\n0\r\n\r\n":           true,
		"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nhello": true,
		"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 5\r\n\r\nhello":                          false,
		"HTTP/1.0 200 OK\r\n\r\nhello":                                                                    false,
	}
	eachModel(t, func(s subject) {
		for text, kept := range replies {
			c := s.start("", s.rawBackend(func(conn net.Conn) bool {
				dribble(conn, text)
				return kept
			})).dial()
			c.send(post("a")).expect(200, "hello")
			c.send(post("b")).expect(200, "hello")
		}
	})
}

func TestBrokenRepliesGive502(t *testing.T) {
	eachModel(t, func(s subject) {
		for _, text := range []string{
			"nonsense\r\n\r\n",
			"HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nab",
			"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n5\r\nab",
			"HTTP/1.1 200 OK\r\nContent-Length: 2000\r\n\r\n" + strings.Repeat("a", 2000),
			"HTTP/1.1 101 Switching Protocols\r\nUpgrade: x\r\nConnection: upgrade\r\n\r\n",
		} {
			g := s.start("max_body: 1KB, flow: proxy", s.rawBackend(func(conn net.Conn) bool {
				_, _ = io.WriteString(conn, text)
				return false
			}))
			require.Equal(s, 502, g.dial().send(post("a")).receive().StatusCode, text)
		}
	})
}

func TestTimeoutCoversTheWholeReply(t *testing.T) {
	eachModel(t, func(s subject) {
		g := s.start("timeout: 300ms", s.rawBackend(func(conn net.Conn) bool {
			_, err := io.WriteString(conn, "HTTP/1.1 200 OK\r\nContent-Length: 1000\r\n\r\n")
			for ; err == nil; time.Sleep(50 * time.Millisecond) {
				_, err = io.WriteString(conn, "x")
			}
			return false
		}))
		require.Equal(s, 504, g.dial().send(post("a")).receive().StatusCode)
	})
}

func TestStalePooledConnectionsAreNotUsed(t *testing.T) {
	eachModelAndUpstream(t, func(s subject) {
		urls, stop := mockstest.Start(s, mocks.Backend{Name: "a", IdleTimeout: config.Duration(100 * time.Millisecond)})
		c := s.start("", urls...).dial()
		for range 4 {
			require.Equal(s, 200, c.send(post("a")).receive().StatusCode)
			time.Sleep(300 * time.Millisecond)
		}
		require.EqualValues(s, 4, stop()[0].Connections)
	})
}

func TestOnlySafeRequestsAreReplayed(t *testing.T) {
	eachModel(t, func(s subject) {
		var calls atomic.Int64
		c := s.start("flow: proxy", s.rawBackend(func(conn net.Conn) bool {
			if calls.Add(1)%2 == 0 {
				return false
			}
			_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok")
			return true
		})).dial()
		c.send(bodiless("GET", "/")).expect(200, "ok")
		c.send(bodiless("GET", "/")).expect(200, "ok")
		require.Equal(s, 502, c.send(post("a")).receive().StatusCode)
		require.EqualValues(s, 4, calls.Load())
	})
}

// inFlight sends n requests before it reads any reply, and counts the statuses.
func (g running) inFlight(n int) map[int]int {
	clients, statuses := make([]client, n), map[int]int{}
	for i := range clients {
		clients[i] = g.dial().send(post("a"))
	}
	for _, c := range clients {
		statuses[c.receive().StatusCode]++
		_ = c.conn.Close()
	}
	return statuses
}

// gate holds every call until n are waiting.
func gate(n int64) http.HandlerFunc {
	var waiting atomic.Int64
	open := make(chan struct{})
	return func(w http.ResponseWriter, _ *http.Request) {
		if waiting.Add(1) == n {
			close(open)
		}
		select {
		case <-open:
		case <-time.After(patience / 2):
			w.WriteHeader(http.StatusInternalServerError)
		}
	}
}

func TestNoHiddenCapOnCallsInFlight(t *testing.T) {
	const n = 700
	eachModelAndUpstream(t, func(s subject) {
		settings := map[string]string{"threads": "workers: 700", "workerpool": "workers: 700", "eventloop": "loops: 2"}[s.model]
		require.Equal(s, map[int]int{200: n}, s.start(settings, s.backend(gate(n))).inFlight(n))
	})
}

func TestBackendConnectionsAreReused(t *testing.T) {
	eachModel(t, func(s subject) {
		urls, stop := mockstest.Start(s, mocks.Backend{Name: "a", Delay: mocks.Fixed(20 * time.Millisecond)})
		g := s.start("", urls...)
		for range 20 {
			require.Equal(s, map[int]int{200: 15}, g.inFlight(15))
		}
		require.Less(s, stop()[0].Connections, int64(75))
	})
}
