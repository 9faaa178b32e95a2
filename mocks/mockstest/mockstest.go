// Package mockstest runs mocks inside a test.
package mockstest

import (
	"context"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"gatebench/mocks"
)

// Start serves backends until the test ends or stop is called.
func Start(t testing.TB, backends ...mocks.Backend) (urls []string, stop func() []mocks.Stats) {
	t.Helper()
	for i := range backends {
		require.NoError(t, backends[i].Resolve("."))
	}
	server, err := mocks.Listen(backends, "", 1)
	require.NoError(t, err)
	server.StartSources()
	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan error, 1)
	go func() { served <- server.Serve(ctx, 1, 0) }()
	stop = sync.OnceValue(func() []mocks.Stats {
		cancel()
		require.NoError(t, <-served)
		return server.Stats()
	})
	t.Cleanup(func() { stop() })
	return server.URLs(), stop
}
