package config

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/url"
	"strconv"
	"strings"
	"syscall"
)

// listenAddress completes "8080" or ":8080" with the loopback address: only a named host opens a port to others.
func listenAddress(host, address string) string {
	if port := strings.TrimPrefix(address, ":"); !strings.Contains(port, ":") {
		return net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port)
	}
	return address
}

// Listen opens a TCP listener at an address as a user gives it. With none, or port 0 alone, any free port serves.
func Listen(address string) (*net.TCPListener, error) { return ListenOn("", address) }

// ListenOn is Listen with a host, if it is not empty, in place of loopback.
func ListenOn(host, address string) (*net.TCPListener, error) {
	if address == "" || address == "0" {
		return listenFree(host)
	}
	// Keep-alive probes and multipath TCP would cost only the models that use Go's own sockets.
	plain := net.ListenConfig{KeepAlive: -1}
	plain.SetMultipathTCP(false)
	listener, err := plain.Listen(context.Background(), "tcp", listenAddress(host, address))
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %s: %w", address, err)
	}
	return listener.(*net.TCPListener), nil
}

// listenFree opens any free port below the range that systems use for outgoing connections.
// Port 0 would draw on that range, which a heavy trial leaves full of closed connections for a minute.
func listenFree(host string) (listener *net.TCPListener, err error) {
	const lowest, highest, attempts = 20000, 32767, 1000
	for range attempts {
		if listener, err = ListenOn(host, strconv.Itoa(lowest+rand.IntN(highest-lowest))); !errors.Is(err, syscall.EADDRINUSE) {
			break
		}
	}
	return listener, err
}

// ParseURL reads an http or https URL, and gives its port. Its errors do not repeat the URL, which may hold a secret.
func ParseURL(address string) (*url.URL, uint16, error) {
	location, err := url.Parse(address)
	if err != nil || location.Hostname() == "" || location.Scheme != "http" && location.Scheme != "https" {
		return nil, 0, errors.New("expected a URL such as http://127.0.0.1:8080")
	}
	standard := "80"
	if location.Scheme == "https" {
		standard = "443"
	}
	port, err := strconv.ParseUint(cmp.Or(location.Port(), standard), 10, 16)
	if err != nil || port == 0 {
		return nil, 0, fmt.Errorf("port %s is not from 1 to 65535", location.Port())
	}
	return location, uint16(port), nil
}
