package load

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"strconv"
	"sync"

	"gatebench/internal/config"
)

// shortageMark starts the text of an error that is the driver's own fault.
const shortageMark = "gatebench shortage: "

// newHTTPClient replaces vegeta's client, which follows redirects, obeys proxy variables,
// and reserves a local port per connection whatever its destination.
func newHTTPClient(p *plan) (*http.Client, error) {
	dialer := net.Dialer{Timeout: p.Timeout, KeepAlive: -1}
	transport := &http.Transport{
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dialer.DialContext(ctx, network, address)
			if lacking := shortage(err); lacking != "" {
				err = errors.New(shortageMark + lacking)
			}
			return conn, err
		},
		TLSClientConfig:     &tls.Config{InsecureSkipVerify: p.Insecure},
		TLSHandshakeTimeout: p.Timeout,
		MaxIdleConnsPerHost: math.MaxInt32,
		DisableCompression:  true,
		Protocols:           new(http.Protocols),
	}
	transport.Protocols.SetHTTP1(!p.HTTP2)
	transport.Protocols.SetHTTP2(p.HTTP2)
	transport.Protocols.SetUnencryptedHTTP2(p.HTTP2)
	if p.Authorities != nil {
		transport.TLSClientConfig.RootCAs = x509.NewCertPool()
		transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(p.Authorities)
	}
	client := &http.Client{
		Transport: transport, Timeout: p.Timeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	if p.Connections == 0 && p.RequestsPerConnection == 0 {
		return client, nil
	}
	pools := clientPools{}
	for _, endpoint := range p.Endpoints {
		origin, port, err := config.ParseURL(endpoint)
		if err != nil {
			return nil, err
		}
		pool := &clientPool{
			transport: transport, scheme: origin.Scheme, address: net.JoinHostPort(origin.Hostname(), strconv.Itoa(int(port))),
			rotation: p.connectionsPerEndpoint(), requestsPerConn: p.RequestsPerConnection,
		}
		pool.fill()
		pools[origin.Host] = pool
	}
	client.Transport = pools
	return client, nil
}

// clientPools stands in for the transport's pool when a scenario says how connections are used.
type clientPools map[string]*clientPool

func (pools clientPools) RoundTrip(request *http.Request) (*http.Response, error) {
	pool := pools[request.URL.Host]
	conn, err := pool.take(request.Context())
	if err != nil {
		return nil, err
	}
	conn.uses++
	outgoing := *request
	outgoing.Close = request.Close || conn.uses == pool.requestsPerConn
	response, err := conn.RoundTrip(&outgoing)
	if err != nil {
		pool.put(conn, false)
		return nil, err
	}
	response.Body = &pooledBody{response.Body, sync.OnceFunc(func() { pool.put(conn, !outgoing.Close) })}
	return response, nil
}

func (pools clientPools) CloseIdleConnections() {
	for _, pool := range pools {
		for conn := pool.pop(0); conn != nil; conn = pool.pop(0) {
			pool.put(conn, false)
		}
	}
}

type clientPool struct {
	transport       *http.Transport
	scheme, address string
	// rotation is the number of connections to keep open and use in turn.
	rotation, requestsPerConn int

	mutex sync.Mutex
	idle  []*clientConn
	open  int
}

type clientConn struct {
	*http.ClientConn
	uses int
}

// fill stops at a failure, which the requests will then meet and report.
func (p *clientPool) fill() {
	for range p.rotation {
		conn, err := p.dial(context.Background())
		if err != nil {
			return
		}
		p.put(conn, true)
	}
}

func (p *clientPool) take(ctx context.Context) (*clientConn, error) {
	for conn := p.pop(p.rotation); conn != nil; conn = p.pop(p.rotation) {
		if conn.Err() == nil {
			return conn, nil
		}
		p.put(conn, false)
	}
	return p.dial(ctx)
}

// pop gives the connection that has rested longest, unless fewer than atLeast are open.
func (p *clientPool) pop(atLeast int) (conn *clientConn) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if len(p.idle) > 0 && p.open >= atLeast {
		conn, p.idle = p.idle[0], p.idle[1:]
	}
	return conn
}

func (p *clientPool) dial(ctx context.Context) (*clientConn, error) {
	conn, err := p.transport.NewClientConn(ctx, p.scheme, p.address)
	if err != nil {
		return nil, err
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.open++
	return &clientConn{ClientConn: conn}, nil
}

func (p *clientPool) put(conn *clientConn, reusable bool) {
	if !reusable {
		_ = conn.Close()
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if reusable {
		p.idle = append(p.idle, conn)
	} else {
		p.open--
	}
}

type pooledBody struct {
	io.ReadCloser
	release func()
}

func (b *pooledBody) Close() error {
	defer b.release()
	return b.ReadCloser.Close()
}
