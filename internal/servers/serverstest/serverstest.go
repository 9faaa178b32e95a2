// Package serverstest runs real servers inside a test.
package serverstest

import (
	"bytes"
	"context"
	"net"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"gatebench/internal/config"
	"gatebench/internal/servers"
	"gatebench/internal/testkit"
)

// Running is a server that a test may kill and start again.
type Running struct {
	*servers.Server
	t       testing.TB
	command *exec.Cmd
	ended   context.Context
}

// Start runs a server until the test ends.
func Start(t testing.TB, kind servers.Kind) *Running {
	t.Helper()
	if _, err := kind.Program(); err != nil {
		testkit.Lacking(t, err.Error())
	}
	parent, err := os.MkdirTemp("", "gatebench-test-") // t.TempDir is closed to other users
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(parent) })
	require.NoError(t, os.Chmod(parent, 0o711))
	listener, err := config.Listen("")
	require.NoError(t, err)
	require.NoError(t, listener.Close())
	server, err := servers.SetUp(t.Context(), kind, parent, listener.Addr().(*net.TCPAddr).AddrPort())
	require.NoError(t, err)
	r := &Running{Server: server, t: t}
	t.Cleanup(r.Kill)
	r.Revive()
	return r
}

// Revive starts it, on the same address and files.
func (r *Running) Revive() {
	var output bytes.Buffer
	command := r.Command(context.Background())
	command.Stdout, command.Stderr = &output, &output
	require.NoError(r.t, command.Start())
	ended, end := context.WithCancel(context.Background())
	r.command, r.ended = command, ended
	go func() {
		defer end()
		_ = command.Wait()
	}()
	if err := r.Await(ended); err != nil {
		r.Kill()
		r.t.Fatalf("%s did not start: %v\n%s", r.Kind, err, &output)
	}
}

// Kill is a crash.
func (r *Running) Kill() {
	if r.command == nil || r.ended.Err() != nil {
		return
	}
	signal := syscall.SIGKILL
	if r.Kind == servers.Postgres {
		signal = syscall.SIGQUIT // as abrupt, and it also reaches the backends, which have sessions of their own
	}
	_ = syscall.Kill(-r.command.Process.Pid, signal)
	<-r.ended.Done()
}
