package gateways_test

import (
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func (s subject) recordingBackend() (string, <-chan *http.Request) {
	seen := make(chan *http.Request, 1)
	return s.backend(func(w http.ResponseWriter, r *http.Request) {
		seen <- r
		echo(w, r)
	}), seen
}

func TestProxyKeepsMethodAndTarget(t *testing.T) {
	eachModelAndUpstream(t, func(s subject) {
		url, seen := s.recordingBackend()
		c := s.start("flow: proxy", url).dial()
		for _, line := range []string{
			"GET /", "DELETE /a%2Fb/../c//d?q=%20&q=a+b;c", "PURGE /%e2%82%ac?", "OPTIONS /a?next=http://b.test/", "PUT /a|b", "GET //a/%2e?b",
		} {
			method, target, _ := strings.Cut(line, " ")
			c.send(bodiless(method, target)).expect(200, "")
			got := <-seen
			require.Equal(s, line, got.Method+" "+got.RequestURI)
		}
		c.send(bodiless("GET", "/", "Content-Length: 4")+"body").expect(200, "body")
		<-seen

		s.start("flow: proxy", url+"/base/").dial().send(bodiless("GET", "/a?b")).expect(200, "")
		require.Equal(s, "/base/a?b", (<-seen).RequestURI)
	})
}

func TestProxyPassesEndToEndHeadersOnly(t *testing.T) {
	eachModelAndUpstream(t, func(s subject) {
		url, seen := s.recordingBackend()
		s.start("flow: proxy", url).dial().send(post("a",
			"X-Twice: 1", "x-twice: 2", "Cookie: b=2; a=\"1\"", "X-Empty:", "Connection: keep-alive, X-Hop", "X-Hop: 1",
			"Keep-Alive: 5", "TE: gzip", "Upgrade: x", "Proxy-Authorization: secret", "X-Forwarded-For: 10.0.0.1", "X-Forwarded-Host: b.test",
		)).expect(200, "a")
		got := <-seen
		got.Header.Del("Content-Length")
		require.Equal(s, http.Header{
			"X-Twice": {"1", "2"}, "Cookie": {`b=2; a="1"`}, "X-Empty": {""}, "X-Forwarded-For": {"127.0.0.1"}, "X-Forwarded-Host": {"a.test"},
		}, got.Header)
		require.Equal(s, url, "http://"+got.Host)

		s.start("flow: proxy, trusted_proxies: [127.0.0.0/8]", url).dial().send(post("a", "X-Forwarded-For: 10.0.0.1")).expect(200, "a")
		require.Equal(s, []string{"10.0.0.1, 127.0.0.1"}, (<-seen).Header["X-Forwarded-For"])
	})
}

func TestProxyPassesTheReplyBack(t *testing.T) {
	eachModel(t, func(s subject) {
		got := s.start("flow: proxy", s.rawBackend(func(conn net.Conn) bool {
			_, _ = io.WriteString(conn, "HTTP/1.1 418 Teapot\r\n"+lines([]string{
				"Set-Cookie: a=1", "Set-Cookie: a=2; Path=/", "Vary: A", "Vary: B", "Content-Encoding: gzip", "Date: Mon, 01 Jan 2001 00:00:00 GMT",
				"Connection: X-Hop", "X-Hop: 1", "Keep-Alive: timeout=5", "Transfer-Encoding: chunked",
			})+"\r\n6\r\n<html>\r\n0\r\n\r\n")
			return true
		})).dial().send(bodiless("GET", "/")).receive()
		require.Len(s, got.Header["Date"], 1)
		got.Header.Del("Date")
		require.Equal(s, http.Header{"Set-Cookie": {"a=1", "a=2; Path=/"}, "Vary": {"A", "B"}, "Content-Encoding": {"gzip"}, "Content-Length": {"6"}}, got.Header)
		require.Equal(s, 418, got.StatusCode)
		require.Equal(s, "<html>", got.body)
	})
}

func TestProxyRepliesWithNoBody(t *testing.T) {
	eachModelAndUpstream(t, func(s subject) {
		c := s.start("flow: proxy", s.backend(func(w http.ResponseWriter, r *http.Request) {
			status, _ := strconv.Atoi(r.URL.Path[1:])
			w.Header().Set("Etag", `"v1"`)
			w.WriteHeader(status)
			_, _ = io.WriteString(w, "hello")
		})).dial()
		require.EqualValues(s, 5, c.send(bodiless("HEAD", "/200")).receiveFor("HEAD").ContentLength)
		for _, status := range []int{204, 304} {
			got := c.send(bodiless("GET", "/"+strconv.Itoa(status))).receive()
			require.Equal(s, status, got.StatusCode)
			require.Equal(s, `"v1"`, got.Header.Get("Etag"))
			require.NotContains(s, got.Header, "Content-Length")
		}
		c.send(bodiless("GET", "/500")).expect(500, "hello")
	})
}
