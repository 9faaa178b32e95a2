package http1

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"gatebench/internal/message"
	"gatebench/internal/testkit"
)

var limits = message.Limits{Header: 1024, Body: 4096}

func drawRequest(t *rapid.T) (wire, body []byte) {
	body = rapid.SliceOfN(rapid.SampledFrom([]byte("a0\r\n:")), 0, 200).Draw(t, "body")
	if rapid.Bool().Draw(t, "sized") {
		wire, _ = AppendRequest(nil, &message.Request{Method: []byte("POST"), Target: []byte("/a"), Body: body}, "a.test")
		return wire, body
	}
	wire = []byte("POST /a HTTP/1.1\r\nHost: a.test\r\ntransfer-encoding: Chunked\r\n\r\n")
	for chunk := range slices.Chunk(body, rapid.IntRange(1, 40).Draw(t, "chunk")) {
		wire = fmt.Appendf(wire, "%X%s\r\n%s\r\n", len(chunk), rapid.SampledFrom([]string{"", ";a=b"}).Draw(t, "extension"), chunk)
	}
	return append(wire, "0\r\n"+rapid.SampledFrom([]string{"", "A: b\r\n"}).Draw(t, "trailer")+"\r\n"...), body
}

func TestRequestsReadTheSameHoweverTheyAreSplit(t *testing.T) {
	testkit.Property(t, func(t *rapid.T) {
		var stream []byte
		var want, got []string
		for range rapid.IntRange(1, 4).Draw(t, "requests") {
			wire, body := drawRequest(t)
			stream, want = append(stream, wire...), append(want, string(body))
		}
		var reader RequestReader
		var guard Guard
		var held []byte
		for piece := range slices.Chunk(stream, rapid.IntRange(1, 300).Draw(t, "piece")) {
			_, err := guard.Inspect(piece, limits.Header)
			require.NoError(t, err)
			for held = append(held, piece...); ; {
				var request message.Request
				used, _, err := reader.Read(new(Parser), held, limits, &request)
				if require.NoError(t, err); used == 0 {
					break
				}
				got, held = append(got, string(request.Body)), held[used:]
			}
		}
		require.Equal(t, want, got)
		require.Empty(t, held)
		_, err := guard.Inspect([]byte("POST / HTTP/1.1\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n"), limits.Header)
		require.Error(t, err, "the guard lost its place")
	})
}

func TestChunkExtrasAreBounded(t *testing.T) {
	wire := append([]byte("POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n1;"), bytes.Repeat([]byte("x"), maxChunkExtras+1)...)
	_, _, err := new(RequestReader).Read(new(Parser), wire, limits, new(message.Request))
	require.ErrorIs(t, err, message.ErrMalformed)
}

// FuzzRequest holds that a request which we and net/http both accept ends at the same byte, with the same body.
func FuzzRequest(f *testing.F) {
	f.Add([]byte("GET /a?b HTTP/1.0\r\n\r\nGET"))
	f.Add([]byte("POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\n\r\nabc"))
	f.Add([]byte("POST http://a/b HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n2;x\r\nab\r\n0\r\nA: b\r\n\r\nrest"))
	f.Fuzz(func(t *testing.T, wire []byte) {
		_, guardErr := new(Guard).Inspect(wire, limits.Header)
		var ours message.Request
		used, _, _ := new(RequestReader).Read(new(Parser), slices.Clone(wire), limits, &ours)
		if used == 0 {
			return
		}
		if used == len(wire) {
			require.NoError(t, guardErr)
		}
		source := bytes.NewReader(wire)
		buffered := bufio.NewReader(source)
		theirs, err := http.ReadRequest(buffered)
		if err != nil {
			return
		}
		if body, err := io.ReadAll(theirs.Body); err == nil {
			require.Equal(t, theirs.Method+string(body), string(ours.Method)+string(ours.Body))
			require.Equal(t, len(wire)-source.Len()-buffered.Buffered(), used)
		}
	})
}

// FuzzResponse is FuzzRequest for replies.
func FuzzResponse(f *testing.F) {
	f.Add([]byte("HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nabc"))
	f.Add([]byte("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n0\r\n\r\n"))
	f.Add([]byte("HTTP/1.0 304 Same\r\nContent-Length: 2\r\n\r\n"))
	f.Add([]byte("HTTP/1.0 200 OK\r\n\r\nuntil the end"))
	f.Fuzz(func(t *testing.T, wire []byte) {
		var ours message.Response
		used, _ := new(ResponseReader).Read(new(Parser), slices.Clone(wire), true, limits, &ours)
		theirs, err := http.ReadResponse(bufio.NewReader(bytes.NewReader(wire)), nil)
		if err != nil {
			return
		}
		defer theirs.Body.Close()
		if body, err := io.ReadAll(theirs.Body); used > 0 && err == nil && theirs.StatusCode >= http.StatusOK {
			require.Equal(t, theirs.StatusCode, ours.Status)
			require.Equal(t, string(body), string(ours.Body))
		}
	})
}

func BenchmarkReadRequest(b *testing.B) {
	wire, _ := AppendRequest(nil, &message.Request{Method: []byte("POST"), Target: []byte("/ingest"), Header: message.Header("X-Receipt: 1\r\n"), Body: make([]byte, 1024)}, "a.test")
	var reader RequestReader
	var parser Parser
	var request message.Request
	for b.ReportAllocs(); b.Loop(); {
		if used, _, err := reader.Read(&parser, wire, limits, &request); used == 0 {
			b.Fatal(err)
		}
	}
}
