package nethttp

import (
	"bytes"
	"context"
	"crypto/tls"
	"io"
	"math"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"gatebench/gateways/flow"
	"gatebench/gateways/model"
	"gatebench/internal/message"
)

// Client calls one backend with net/http. It also makes every model's calls over TLS.
type Client struct {
	transport *http.Transport
	origin    url.URL
	timeout   time.Duration
	bodyLimit int
}

// NewClient makes a client for one backend.
func NewClient(backend *flow.Backend, settings model.Settings) *Client {
	transport := &http.Transport{
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			ctx, cancel := context.WithTimeout(ctx, backend.Timeout)
			defer cancel()
			return model.Dial(ctx, address)
		},
		TLSHandshakeTimeout:    backend.Timeout,
		MaxIdleConnsPerHost:    math.MaxInt32, // the default of 2 would measure connection churn
		IdleConnTimeout:        model.PoolIdleTimeout,
		MaxResponseHeaderBytes: int64(settings.Limits.Header),
		DisableCompression:     true,
	}
	scheme := "http"
	if backend.TLS {
		scheme, transport.TLSClientConfig = "https", &tls.Config{InsecureSkipVerify: backend.Insecure}
	} else if settings.H2C {
		transport.Protocols = new(http.Protocols)
		transport.Protocols.SetUnencryptedHTTP2(true)
	}
	return &Client{transport, url.URL{Scheme: scheme, Host: backend.Authority}, backend.Timeout, settings.Limits.Body}
}

// Do makes a call that shares no memory with its caller once it returns.
func (c *Client) Do(request *message.Request) (*message.Response, error) {
	own := *request
	own.Body = bytes.Clone(request.Body) // the transport may go on reading it after an early reply
	response := new(message.Response)
	return response, c.do(&own, response)
}

// do goes straight to the transport: http.Client adds only redirects and cookies, and copies headers to do it.
func (c *Client) do(request *message.Request, response *message.Response) error {
	ctx, cancel := context.WithTimeout(context.Background(), c.timeout)
	defer cancel()
	outgoing := http.Request{Method: string(request.Method), URL: c.locate(string(request.Target)), Header: http.Header{"User-Agent": nil}}
	fillHeader(outgoing.Header, request.Header)
	if body := request.Body; len(body) > 0 {
		outgoing.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
		outgoing.Body, _ = outgoing.GetBody()
		outgoing.ContentLength = int64(len(body))
	}
	reply, err := c.transport.RoundTrip(outgoing.WithContext(ctx))
	if err != nil {
		return model.AsTimeout(err)
	}
	defer reply.Body.Close()
	if reply.StatusCode < http.StatusOK {
		return message.ErrMalformed // a change of protocol that was never offered
	}
	*response = message.Response{Status: reply.StatusCode, Header: appendHeader(response.Header[:0], reply.Header), Body: response.Body[:0]}
	if request.IsHead() {
		response.OmittedLength = int(max(reply.ContentLength, 0))
	} else if !message.Bodiless(reply.StatusCode) {
		response.Body, err = readBody(response.Body, reply.Body, reply.ContentLength, c.bodyLimit)
	}
	return model.AsTimeout(err)
}

// locate makes a URL that goes on the wire as target, byte for byte.
func (c *Client) locate(target string) *url.URL {
	location := c.origin
	if !strings.HasPrefix(target, "//") {
		location.Opaque = target
		return &location
	}
	// An opaque part that starts with two slashes would be taken for a host.
	location.RawPath, location.RawQuery, location.ForceQuery = strings.Cut(target, "?")
	location.Path, _ = url.PathUnescape(location.RawPath)
	return &location
}
