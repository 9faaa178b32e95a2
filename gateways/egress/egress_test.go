package egress

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"gatebench/gateways/stages/throttle"
	"gatebench/internal/config"
	"gatebench/internal/testkit"
)

type running struct {
	*Proxy
	url    string
	client *http.Client
}

func start(t *testing.T, text string) running {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("XDG_CONFIG_HOME", home)
	document, err := config.Parse("cuttle.yml", []byte("addr: :3128\n"+text))
	require.NoError(t, err)
	var file File
	require.NoError(t, config.Decode(document, &file))
	proxy, err := New(file, home, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	listener, err := config.Listen("")
	require.NoError(t, err)
	go func() { _ = proxy.Serve(t.Context(), listener) }()
	trusted, err := os.ReadFile(proxy.Authority)
	require.NoError(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(trusted)
	location := &url.URL{Scheme: "http", Host: listener.Addr().String()}
	client := &http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(location), TLSClientConfig: &tls.Config{RootCAs: roots}}}
	t.Cleanup(client.CloseIdleConnections)
	return running{proxy, location.String(), client}
}

func (r running) get(ctx context.Context, address, host string) (int, string) {
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	request.Host = host
	response, err := r.client.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(body)
}

// upstreams are one plain and one with TLS, which count their calls together.
func upstreams(t *testing.T) (urls []string, calls *atomic.Int64) {
	calls = new(atomic.Int64)
	for _, serve := range []func(http.Handler) *httptest.Server{httptest.NewServer, httptest.NewTLSServer} {
		server := serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			calls.Add(1)
			_, _ = io.WriteString(w, "hello"+r.Header.Get("Proxy-Connection")+r.Header.Get("Accept-Encoding"))
		}))
		t.Cleanup(server.Close)
		urls = append(urls, server.URL)
	}
	return urls, calls
}

const zones = `tlsverify: false
zones:
  - {host: free.test, control: noop}
  - {host: "*", path: /banned, control: ban}
  - {host: "*", path: /slow, control: rps, rate: 1}
  - {host: "*", control: rps, rate: 2, per: 100ms}
`

func TestEveryRequestIsLimitedEvenInsideOneTunnel(t *testing.T) {
	proxy := start(t, zones)
	urls, calls := upstreams(t)
	began := time.Now()
	for i := range 10 {
		status, body := proxy.get(t.Context(), urls[min(i, 1)], []string{"", "free.test"}[min(i, 1)])
		require.Equal(t, []any{200, "hello"}, []any{status, body})
	}
	require.GreaterOrEqual(t, time.Since(began), 400*time.Millisecond)
	for _, address := range urls {
		status, body := proxy.get(t.Context(), address+"/banned", "")
		require.Equal(t, []any{403, "Forbidden"}, []any{status, body})
	}
	require.EqualValues(t, 10, calls.Load())
}

func TestACallerThatLeavesATunnelUsesNoTurn(t *testing.T) {
	proxy := start(t, zones)
	urls, calls := upstreams(t)
	proxy.get(t.Context(), urls[1]+"/slow", "")
	for _, address := range urls {
		impatient, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		proxy.get(impatient, address+"/slow", "")
		cancel()
	}
	status, _ := proxy.get(t.Context(), urls[1]+"/slow", "")
	require.Equal(t, []int64{200, 2}, []int64{int64(status), calls.Load()})
}

func TestSafeDefaults(t *testing.T) {
	proxy := start(t, `zones: [{host: "*", control: noop}]`)
	urls, calls := upstreams(t)
	status, body := proxy.get(t.Context(), urls[1], "")
	require.Equal(t, 500, status)
	require.Contains(t, body, "certificate")
	require.Zero(t, calls.Load())

	from := func(p running, client string) *httptest.ResponseRecorder {
		request, reply := httptest.NewRequest(http.MethodGet, "/", nil), httptest.NewRecorder()
		request.RemoteAddr = client + ":1"
		p.ServeHTTP(reply, request)
		return reply
	}
	wider := start(t, "allow_clients: 192.0.2.0/24\n"+zones)
	require.Equal(t, []int{403, 403}, []int{from(proxy, "192.0.2.1").Code, from(wider, "198.51.100.1").Code})
	require.Contains(t, from(wider, "192.0.2.1").Body.String(), "Does not respond to non-proxy requests")
	require.Equal(t, []string{":3128", "0.0.0.0:3128"}, []string{proxy.Address, wider.Address})

	first, _ := os.ReadFile(proxy.Authority)
	second, _ := os.ReadFile(wider.Authority)
	require.NotEqual(t, first, second, "each installation has its own CA")
	again, err := New(File{Config: throttle.Config{Zones: []throttle.Zone{{Host: "*", Control: "noop"}}}}, ".", slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	kept, _ := os.ReadFile(again.Authority)
	require.Equal(t, second, kept)
}

func TestCurlAndPythonNeedOnlyTheirEnvironment(t *testing.T) {
	// Newer Pythons are strict about certificates by default.
	const python = `import ssl, sys, urllib.request as r
c = ssl.create_default_context(); c.verify_flags |= ssl.VERIFY_X509_STRICT
print(r.urlopen(sys.argv[1], context=c).read().decode(), end="")`
	commands := [][]string{{testkit.Need(t, "curl"), "-sS"}, {testkit.Need(t, "python3"), "-c", python}}
	environment := os.Environ()
	proxy := start(t, zones)
	urls, _ := upstreams(t)
	for _, words := range commands {
		for _, address := range urls {
			command := exec.Command(words[0], append(words[1:], address)...)
			command.Env = append(environment, "http_proxy="+proxy.url, "HTTPS_PROXY="+proxy.url, "https_proxy="+proxy.url, "no_proxy=", "NO_PROXY=", "SSL_CERT_FILE="+proxy.Authority, "CURL_CA_BUNDLE="+proxy.Authority)
			output, err := command.CombinedOutput()
			require.NoError(t, err, string(output))
			require.Equal(t, "hello", string(output))
		}
	}
}
