package gateways_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const chunkedHead = "POST /ingest HTTP/1.1\r\nHost: a.test\r\nTransfer-Encoding: chunked\r\n\r\n"

func TestRequestSplitIntoBytes(t *testing.T) {
	eachModel(t, func(s subject) {
		c := s.start("", s.backend(echo)).dial()
		dribble(c.conn, post("first"))
		c.expect(200, "first")
		dribble(c.conn, chunkedHead+"3\r\nsec\r\n3;note=1\r\nond\r\n0\r\nX-Trailer: 1\r\n\r\n")
		c.expect(200, "second")
		c.send(post("third")).expect(200, "third")
	})
}

// Large buffers go from one request to another, which must not happen while a slow backend still needs one.
func TestLargeBodiesDoNotMix(t *testing.T) {
	eachModelAndUpstream(t, func(s subject) {
		const clients, rounds = 4, 5
		slow := s.backend(func(w http.ResponseWriter, r *http.Request) {
			time.Sleep(2 * time.Millisecond)
			echo(w, r)
		})
		g := s.start("", slow, slow, slow)
		for round := range rounds {
			var checks []func()
			for i := range clients {
				c, body := g.dial(), func(n int) string { return strings.Repeat(fmt.Sprint(round, i, n), 30_000-1000*round) }
				go func() { _, _ = io.WriteString(c.conn, post(body(1))+post(body(2))) }()
				checks = append(checks, func() { c.expect(200, body(1)); c.expect(200, body(2)) })
			}
			for _, check := range checks {
				check()
			}
		}
	})
}

func TestPipelinedRequestsAreAnsweredInOrder(t *testing.T) {
	eachModel(t, func(s subject) {
		c := s.start("", s.backend(echo)).dial()
		body := func(i int) string { return strings.Repeat(fmt.Sprint(i), 700) }
		var batch strings.Builder
		for i := range 60 {
			batch.WriteString(post(body(i)))
		}
		c.send(batch.String() + chunkedHead + "2\r\nok\r\n0\r\n\r\n" + post("last"))
		for i := range 60 {
			c.expect(200, body(i))
		}
		c.expect(200, "ok")
		c.expect(200, "last")
	})
}

func TestBodyThatLooksLikeARequestStaysABody(t *testing.T) {
	eachModel(t, func(s subject) {
		c := s.start("", s.backend(echo)).dial()
		body := post("x", "Transfer-Encoding: chunked")
		c.send(post(body)).expect(200, body)
		c.send(fmt.Sprintf("%s%x\r\n%s\r\n0\r\n\r\n", chunkedHead, len(body), body)).expect(200, body)
	})
}

func TestExpectContinue(t *testing.T) {
	eachModel(t, func(s subject) {
		g := s.start("max_body: 1KB", s.backend(echo))
		c := g.dial().send(strings.TrimSuffix(post("body", "Expect: 100-continue"), "body"))
		c.expect(100, "")
		c.send("body").expect(200, "body")
		g.dial().send(bodiless("POST", "/ingest", "Expect: 100-continue", "Content-Length: 5000")).expect(413, "")
	})
}

func TestHTTP10(t *testing.T) {
	eachModel(t, func(s subject) {
		c := s.start("", s.backend(echo)).dial()
		kept := c.send("POST /ingest HTTP/1.0\r\nConnection: keep-alive\r\nContent-Length: 1\r\n\r\na").receive()
		require.Equal(s, "keep-alive", kept.Header.Get("Connection"))
		c.send("POST /ingest HTTP/1.0\r\nContent-Length: 1\r\n\r\nb").expect(200, "b")
		c.expectClose()
	})
}

func TestClosingClientsAreAnswered(t *testing.T) {
	eachModel(t, func(s subject) {
		g := s.start("", s.backend(echo))
		c := g.dial().send(post("a", "Connection: close"))
		c.expect(200, "a")
		c.expectClose()

		c = g.dial().send(post("b"))
		require.NoError(s, c.conn.CloseWrite())
		c.expect(200, "b")
		c.expectClose()
	})
}

func TestAmbiguousFramingIsRefused(t *testing.T) {
	const line = "POST /ingest HTTP/1.1\r\nHost: a.test\r\n"
	requests := map[string]string{
		"length and chunked":  line + "Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
		"chunked and length":  line + "Transfer-Encoding: chunked\r\nContent-Length: 0\r\n\r\n0\r\n\r\n",
		"two lengths":         line + "Content-Length: 1\r\nContent-Length: 2\r\n\r\nab",
		"signed length":       line + "Content-Length: +1\r\n\r\na",
		"list of lengths":     line + "Content-Length: 1, 1\r\n\r\na",
		"overflowing length":  line + "Content-Length: 99999999999999999999999\r\n\r\n",
		"unknown coding":      line + "Transfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n",
		"identity coding":     line + "Transfer-Encoding: identity\r\n\r\n",
		"space before colon":  line + "Content-Length : 1\r\n\r\na",
		"folded line":         line + "X-A: 1\r\n Content-Length: 1\r\n\r\n",
		"bare line feed":      line + "X-A: 1\nContent-Length: 1\r\n\r\na",
		"bare return":         line + "X-A: 1\rContent-Length: 1\r\n\r\n",
		"chunks in HTTP/1.0":  "POST /ingest HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
		"bad chunk size":      chunkedHead + "zz\r\nab\r\n0\r\n\r\n",
		"overlong chunk":      chunkedHead + "1\r\nabc\r\n0\r\n\r\n",
		"line feed in chunks": chunkedHead + "1\na\r\n0\r\n\r\n",
		"two hosts":           line + "Host: b.test\r\n\r\n",
		"no host":             "POST /ingest HTTP/1.1\r\n\r\n",
		"control in target":   "POST /ingest?a\rb HTTP/1.1\r\nHost: a.test\r\n\r\n",
		"not HTTP":            "hello\r\n\r\n",
	}
	eachModel(t, func(s subject) {
		var calls atomic.Int64
		g := s.start("", s.backend(func(http.ResponseWriter, *http.Request) { calls.Add(1) }))
		for name, request := range requests {
			c := g.dial().send(request + post("smuggled"))
			require.Equal(s, 400, c.receive().StatusCode, name)
			c.expectClose()
			_ = c.conn.Close()
		}
		require.Zero(s, calls.Load())
	})
}

func TestSizeLimits(t *testing.T) {
	eachModel(t, func(s subject) {
		g := s.start("", s.backend(echo))
		g.dial().send(post("a", "X-Big: "+strings.Repeat("h", 32_000))).expect(200, "a")
		require.Equal(s, 431, g.dial().send(post("a", "X-Big: "+strings.Repeat("h", 33_000))).receive().StatusCode)
		largest := strings.Repeat("0123456789abcdef", 1<<20)
		g.dial().send(post(largest)).expect(200, largest)
		g.dial().send(bodiless("POST", "/ingest", fmt.Sprint("Content-Length: ", len(largest)+1))).expect(413, "")

		g = s.start("max_body: 1KB", s.backend(echo))
		g.dial().send(post(largest[:100_000])).expect(413, "")
		g.dial().send(chunkedHead+strings.Repeat("a\r\n0123456789\r\n", 101)+"0\r\n\r\n").expect(413, "")
	})
}

func TestIdleAndSlowClientsAreDropped(t *testing.T) {
	eachModel(t, func(s subject) {
		g := s.start("idle_timeout: 300ms, client_timeout: 300ms", s.backend(func(w http.ResponseWriter, r *http.Request) {
			time.Sleep(500 * time.Millisecond) // a slow backend is not the client's fault
			echo(w, r)
		}))
		silent, rested, slowHead, slowBody := g.dial(), g.dial(), g.dial(), g.dial()
		slowBody.send(strings.TrimSuffix(post("abc"), "c"))
		slowHead.send("POST /ingest HTTP/1.1\r\nX-Slow: ")
		go func() {
			for err := error(nil); err == nil; time.Sleep(50 * time.Millisecond) {
				_, err = io.WriteString(slowHead.conn, "x")
			}
		}()
		rested.send(post("a")).expect(200, "a")
		for _, c := range []client{silent, rested, slowHead, slowBody} {
			c.expectClose()
		}
	})
}

func TestClientThatDoesNotReadIsDropped(t *testing.T) {
	eachModel(t, func(s subject) {
		const size = 16 << 20
		g := s.start("client_timeout: 200ms", s.backend(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, size)) }))
		c := g.dial().send(post("a"))
		_, err := c.reader.Peek(1)
		require.NoError(s, err)
		time.Sleep(time.Second)
		n, _ := io.Copy(io.Discard, c.reader)
		require.Less(s, n, int64(size))
	})
}

func TestDrainAnswersRequestsUnderWay(t *testing.T) {
	eachModelAndUpstream(t, func(s subject) {
		arrived, release := make(chan struct{}, 2), make(chan struct{}, 2)
		g := s.start("", s.backend(func(w http.ResponseWriter, r *http.Request) {
			arrived <- struct{}{}
			<-release
			echo(w, r)
		}))
		release <- struct{}{}
		idle := g.dial().send(post("idle"))
		idle.expect(200, "idle")
		busy := g.dial().send(post("busy"))
		<-arrived
		<-arrived
		stopped := make(chan error, 1)
		go func() { stopped <- g.stop() }()
		idle.expectClose()
		_, err := net.Dial("tcp", g.address)
		require.Error(s, err, "still accepting")
		require.Empty(s, stopped)
		release <- struct{}{}
		busy.expect(200, "busy")
		require.NoError(s, <-stopped)
	})
}
