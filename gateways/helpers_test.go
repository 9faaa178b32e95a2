package gateways_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"gatebench/gateways"
	"gatebench/internal/config"
)

const patience = 10 * time.Second

// subject is a model under test.
type subject struct {
	*testing.T
	model, upstream string
}

func eachModel(t *testing.T, test func(subject)) {
	for _, name := range gateways.Names() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(subject{t, name, gateways.HTTP1})
		})
	}
}

func eachH2CModel(t *testing.T, test func(subject)) {
	for _, m := range gateways.Models {
		if m.SpeaksH2C {
			t.Run(m.Name+"-h2c", func(t *testing.T) {
				t.Parallel()
				test(subject{t, m.Name, gateways.H2C})
			})
		}
	}
}

func eachModelAndUpstream(t *testing.T, test func(subject)) {
	eachModel(t, test)
	eachH2CModel(t, test)
}

type running struct {
	*testing.T
	address string
	stop    func() error
}

// start takes settings as they stand in a gateway file.
func (s subject) start(settings string, backends ...string) running {
	return s.serve(s.build(settings, backends...))
}

func (s subject) build(settings string, backends ...string) *gateways.Gateway {
	document, err := config.Parse("test", []byte("{"+settings+"}"))
	require.NoError(s, err)
	file := gateways.File{Backends: backends, Config: gateways.Config{Model: s.model, Upstream: s.upstream}}
	if s.model == "threads" {
		file.Workers = new(16)
	}
	require.NoError(s, config.Decode(document, &file))
	gateway, err := gateways.New(file, s.TempDir(), slog.New(slog.DiscardHandler))
	require.NoError(s, err)
	s.Cleanup(func() { _ = gateway.Close() })
	return gateway
}

func (s subject) serve(gateway *gateways.Gateway) running {
	listener, err := config.Listen("0")
	require.NoError(s, err)
	address := listener.Addr().String()
	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan error, 1)
	go func() { served <- gateway.Serve(ctx, listener) }()
	stop := sync.OnceValue(func() error {
		cancel()
		return <-served
	})
	s.Cleanup(func() { require.NoError(s, stop()) })
	return running{s.T, address, stop}
}

// backend serves HTTP/1.1 and cleartext HTTP/2 with net/http.
func (s subject) backend(handler http.HandlerFunc, adjust ...func(*http.Server)) string {
	server := httptest.NewUnstartedServer(handler)
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetHTTP1(true)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	for _, change := range adjust {
		change(server.Config)
	}
	server.Start()
	s.Cleanup(server.Close)
	return server.URL
}

func echo(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	_, _ = w.Write(body)
}

// rawBackend hands each request's connection to answer, which reports whether to keep it.
func (s subject) rawBackend(answer func(net.Conn) bool) string {
	listener, err := config.Listen("0")
	require.NoError(s, err)
	s.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				for reader := bufio.NewReader(conn); ; {
					request, err := http.ReadRequest(reader)
					if err != nil {
						return
					}
					if _, _ = io.Copy(io.Discard, request.Body); !answer(conn) {
						return
					}
				}
			}()
		}
	}()
	return "http://" + listener.Addr().String()
}

type client struct {
	*testing.T
	conn   *net.TCPConn
	reader *bufio.Reader
}

func (g running) dial() client {
	conn, err := net.Dial("tcp", g.address)
	require.NoError(g, err)
	require.NoError(g, conn.SetDeadline(time.Now().Add(patience)))
	g.Cleanup(func() { _ = conn.Close() })
	return client{g.T, conn.(*net.TCPConn), bufio.NewReader(conn)}
}

func (c client) send(text string) client {
	_, err := io.WriteString(c.conn, text)
	require.NoError(c, err)
	return c
}

type reply struct {
	*http.Response
	body string
}

func (c client) receive() reply { return c.receiveFor(http.MethodGet) }

func (c client) receiveFor(method string) reply {
	c.Helper()
	response, err := http.ReadResponse(c.reader, &http.Request{Method: method})
	require.NoError(c, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(c, err)
	return reply{response, string(body)}
}

func (c client) expect(status int, body string) {
	c.Helper()
	got := c.receive()
	require.Equal(c, status, got.StatusCode, got.body)
	require.True(c, body == got.body, "got a body of %d bytes: %.100q", len(got.body), got.body)
}

// expectClose passes over any last words.
func (c client) expectClose() {
	c.Helper()
	_, err := io.Copy(io.Discard, c.reader)
	require.NotErrorIs(c, err, os.ErrDeadlineExceeded, "the connection stayed open")
}

func post(body string, fields ...string) string {
	return fmt.Sprintf("POST /ingest HTTP/1.1\r\nHost: a.test\r\n%sContent-Length: %d\r\n\r\n%s", lines(fields), len(body), body)
}

func bodiless(method, target string, fields ...string) string {
	return method + " " + target + " HTTP/1.1\r\nHost: a.test\r\n" + lines(fields) + "\r\n"
}

func lines(fields []string) (text string) {
	for _, field := range fields {
		text += field + "\r\n"
	}
	return text
}

func dribble(conn net.Conn, text string) {
	for i := range len(text) {
		_, _ = io.WriteString(conn, text[i:i+1])
		time.Sleep(200 * time.Microsecond)
	}
}
