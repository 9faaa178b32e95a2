package gateways_test

import (
	"fmt"
	"log/slog"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"

	"gatebench/gateways"
	"gatebench/gateways/flow"
	"gatebench/gateways/model"
	"gatebench/internal/config"
	"gatebench/internal/message"
)

// instant is a client and a backend that cost nothing.
type instant struct{ reply message.Response }

func (*instant) Peer() netip.Addr { return netip.AddrFrom4([4]byte{127, 0, 0, 1}) }
func (*instant) Gone() bool       { return false }

func (i *instant) Call(*flow.Backend, *message.Request) (*message.Response, error) {
	return &i.reply, nil
}

// benchmarkFlow takes requests through a proxy with no I/O. With -cpu 1, its time includes all background work.
func benchmarkFlow(b *testing.B, stages string, requests []message.Request, backend string) {
	document, err := config.Parse("benchmark", []byte("{model: eventloop, flow: proxy, trusted_proxies: 127.0.0.1, stages: ["+stages+"]}"))
	require.NoError(b, err)
	file := gateways.File{Backends: []string{backend}}
	require.NoError(b, config.Decode(document, &file))
	gateway, err := gateways.New(file, b.TempDir(), slog.New(slog.DiscardHandler))
	require.NoError(b, err)
	defer gateway.Close()
	gateway.TuneRuntime()
	x, world := model.NewBlocking(), &instant{message.Response{Status: 200, Header: message.Header("Content-Type: application/json\r\n")}}
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		x.Request, x.Client = requests[i%len(requests)], world
		if x.Run(gateway.Settings.Flow, world); x.Reply.Status != 200 {
			b.Fatalf("%d %s", x.Reply.Status, x.Reply.Body)
		}
		x.Reset()
	}
}

// BenchmarkStages has 1,000 callers. What a stage adds is its time less that of none.
func BenchmarkStages(b *testing.B) {
	var requests []message.Request
	for i := 1; i <= 1000; i++ {
		requests = append(requests, message.Request{
			Method: []byte("POST"), Target: fmt.Appendf(nil, "/ingest?page=2&api_key=key-%d", i),
			Header: fmt.Appendf(nil, "Host: demo.api.test\r\nUser-Agent: benchmark\r\nAccept: */*\r\nX-Consumer-Email: user%d@example.com\r\n", i),
		})
	}
	for _, stage := range [][2]string{
		{"none", ""},
		{"keys", `keys: {apis: {demo: {qps: 100000000, qpm: 1000000000, qpd: 1000000000}}, keys: {"key-{1..1000}": {forApis: demo}}}`},
		{"authorize", fmt.Sprintf(`authorize: {rego: %q, users: {"user{1..1000}@example.com": [Guest, Moderator]}}`, olderSyntax)},
		{"throttle", `throttle: {zones: [{host: "*", control: rps, rate: 1000000, per: 1ms}]}`},
	} {
		b.Run(stage[0], func(b *testing.B) { benchmarkFlow(b, stage[1], requests, "http://127.0.0.1:1") })
	}
}
