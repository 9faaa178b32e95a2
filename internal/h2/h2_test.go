package h2

import (
	"bytes"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/http2"
	"pgregory.net/rapid"

	"gatebench/internal/message"
	"gatebench/internal/testkit"
)

func echoServer() *Conn[int] {
	var server *Conn[int]
	server = New(Peer[int]{OnRequest: func(id uint32, request *message.Request) {
		server.Respond(id, &message.Response{Status: 200, Body: request.Body})
	}}, message.DefaultLimits)
	return server
}

type result struct {
	body string
	err  error
}

func newClient(t require.TestingT) (*Conn[int], map[int]result) {
	results := map[int]result{}
	return New(Peer[int]{OnResponse: func(owner int, response *message.Response, err error) {
		require.NotContains(t, results, owner, "answered twice")
		if results[owner] = (result{err: err}); err == nil {
			results[owner] = result{body: string(response.Body)}
		}
	}}, message.DefaultLimits), results
}

func post(body []byte) *message.Request {
	return &message.Request{Method: []byte("POST"), Target: []byte("/"), Header: message.Header("X-A: b\r\n"), Body: body}
}

func TestBodiesSurviveAnySplit(t *testing.T) {
	testkit.Property(t, func(t *rapid.T) {
		client, results := newClient(t)
		server, want := echoServer(), map[int]result{}
		for i, size := range rapid.SliceOfN(rapid.IntRange(0, 200_000), 1, 5).Draw(t, "sizes") {
			body := bytes.Repeat([]byte{byte('a' + i)}, size)
			client.Open(post(body), "a.test", i)
			want[i] = result{body: string(body)}
		}
		size := rapid.IntRange(50, 40_000).Draw(t, "piece")
		carry := func(wire []byte, to *Conn[int]) {
			var held []byte
			for piece := range slices.Chunk(wire, size) {
				held = append(held, piece...)
				used, err := to.Feed(held)
				require.NoError(t, err)
				held = held[used:]
			}
		}
		for wire := client.Output()[len(Preface):]; len(wire) > 0; wire = client.Output() {
			carry(wire, server)
			carry(server.Output(), client)
		}
		require.Equal(t, want, results)
		require.Zero(t, client.Streams()+server.Streams())
	})
}

func frames(write func(*http2.Framer)) []byte {
	var wire bytes.Buffer
	write(http2.NewFramer(&wire, nil))
	return wire.Bytes()
}

func TestClientSendsNoMoreThanItsWindow(t *testing.T) {
	client, _ := newClient(t)
	client.Output()
	sent := func() (total int) {
		for reader := http2.NewFramer(nil, bytes.NewReader(client.Output())); ; {
			frame, err := reader.ReadFrame()
			if err != nil {
				return total
			}
			if data, ok := frame.(*http2.DataFrame); ok {
				total += len(data.Data())
			}
		}
	}
	grant := func(stream, size uint32) int {
		_, err := client.Feed(frames(func(f *http2.Framer) { _ = f.WriteWindowUpdate(stream, size) }))
		require.NoError(t, err)
		return sent()
	}
	id := client.Open(post(make([]byte, 100_000)), "a.test", 0)
	require.Equal(t, 65535, sent())
	require.Equal(t, 0, grant(id, 1000), "the connection's window is still shut")
	require.Equal(t, 1000, grant(0, 50_000))
	require.Equal(t, 100_000-66535, grant(id, 50_000))
}

func TestOnlyUnstartedStreamsAreSafeToResend(t *testing.T) {
	client, results := newClient(t)
	for i := range 4 {
		client.Open(post(nil), "a.test", i)
	}
	_, err := client.Feed(frames(func(f *http2.Framer) {
		_ = f.WriteRSTStream(1, http2.ErrCodeInternal)
		_ = f.WriteRSTStream(3, http2.ErrCodeRefusedStream)
		_ = f.WriteGoAway(5, http2.ErrCodeNo, nil)
	}))
	require.NoError(t, err)
	require.ErrorContains(t, results[0].err, "INTERNAL_ERROR")
	require.ErrorIs(t, results[1].err, ErrRefused)
	require.NotContains(t, results, 2)
	require.ErrorIs(t, results[3].err, ErrRefused)
	require.False(t, client.HasRoom())
}

func TestLineBreakInAFieldIsRefused(t *testing.T) {
	client, results := newClient(t)
	client.Open(post(nil), "a.test", 0)
	var e fieldEncoder
	e.init()
	e.text(":status", "200")
	e.text("x-a", "b\r\nSet-Cookie: c")
	_, err := client.Feed(frames(func(f *http2.Framer) {
		_ = f.WriteHeaders(http2.HeadersFrameParam{StreamID: 1, BlockFragment: e.block.Bytes(), EndStream: true, EndHeaders: true})
	}))
	require.NoError(t, err)
	require.ErrorIs(t, results[0].err, message.ErrMalformed)
}

// FuzzFeed holds that no input panics either side, and that every call is answered exactly once.
func FuzzFeed(f *testing.F) {
	client, _ := newClient(f)
	client.Open(post([]byte("body")), "a.test", 0)
	request, server := slices.Clone(client.Output()[len(Preface):]), echoServer()
	_, _ = server.Feed(request)
	f.Add(request)
	f.Add(slices.Clone(server.Output()))
	f.Fuzz(func(t *testing.T, wire []byte) {
		_, _ = echoServer().Feed(wire)
		client, results := newClient(t)
		client.Open(post(nil), "a.test", 0)
		client.Open(post(make([]byte, 70_000)), "a.test", 1)
		_, _ = client.Feed(wire)
		client.Abandon(message.ErrTimeout)
		require.Len(t, results, 2)
	})
}
