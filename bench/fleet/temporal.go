// Package fleet runs trials across hosts, on Temporal. Each attempt at a trial is a workflow of its own, whose
// activities are the steps of package rig, so no history grows with the length of a plan.
package fleet

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"
	"google.golang.org/grpc"

	"gatebench/bench/scenario"
	"gatebench/internal/config"
)

// Connection is a way to a Temporal server, for one build of gatebench.
type Connection struct {
	client.Client
	address, version string
}

// Dial connects, and checks that the namespace is there.
func Dial(ctx context.Context, t scenario.Temporal, version string, logger *slog.Logger, extra ...grpc.DialOption) (*Connection, error) {
	const patience = 5 * time.Second
	options := client.Options{
		HostPort: config.Expand(t.Address), Namespace: cmp.Or(t.Namespace, client.DefaultNamespace), Logger: log.NewStructuredLogger(logger),
		DataConverter:     converter.NewCodecDataConverter(converter.GetDefaultDataConverter(), converter.NewZlibCodec(converter.ZlibCodecOptions{})),
		ConnectionOptions: client.ConnectionOptions{DialOptions: extra},
	}
	if t.APIKey != "" {
		options.Credentials = client.NewAPIKeyStaticCredentials(config.Expand(t.APIKey))
	}
	var err error
	if secure := *cmp.Or(t.TLS, new(t.APIKey+t.CA+t.Cert+t.Key+t.ServerName != "")); !secure {
		options.ConnectionOptions.TLSDisabled = true
	} else if options.ConnectionOptions.TLS, err = tlsSettings(t); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	connected, err := client.DialContext(ctx, options)
	if err != nil {
		return nil, fmt.Errorf("cannot reach Temporal at %s: %w", options.HostPort, err)
	}
	if _, err := connected.WorkflowService().DescribeNamespace(ctx, &workflowservice.DescribeNamespaceRequest{Namespace: options.Namespace}); err != nil {
		connected.Close()
		return nil, fmt.Errorf("cannot use the namespace %s at %s: %w", options.Namespace, options.HostPort, err)
	}
	return &Connection{connected, options.HostPort, version}, nil
}

func tlsSettings(t scenario.Temporal) (*tls.Config, error) {
	const largest = 1 << 20
	settings := &tls.Config{ServerName: t.ServerName}
	if t.CA != "" {
		text, err := config.ReadText(t.CA, largest)
		if settings.RootCAs = x509.NewCertPool(); err != nil || !settings.RootCAs.AppendCertsFromPEM(text) {
			return nil, config.First(err, fmt.Errorf("%s holds no PEM certificate", t.CA))
		}
	}
	if t.Cert != "" || t.Key != "" {
		pair, err := tls.LoadX509KeyPair(t.Cert, t.Key)
		if err != nil {
			return nil, fmt.Errorf("the client certificate for Temporal needs both cert and key: %w", err)
		}
		settings.Certificates = []tls.Certificate{pair}
	}
	return settings, nil
}

// A host's queue is the same in every version, so that a mismatch can be told from an absence.
func hostQueue(name string) string { return "gatebench-host-" + name }

func (c *Connection) workflowQueue() string { return "gatebench-" + c.version }

// A cached workflow would have to wait for a process that may have been killed, and these are quick to replay.
var disableCache = sync.OnceFunc(func() { worker.SetStickyWorkflowCacheSize(0) })

// startConductor lets this process run workflows. Every one does, so that the others can end a trial when any is lost.
func (c *Connection) startConductor() (worker.Worker, error) {
	disableCache()
	w := worker.New(c.Client, c.workflowQueue(), worker.Options{LocalActivityWorkerOnly: true, DeadlockDetectionTimeout: time.Minute})
	registerWorkflows(w)
	return w, w.Start()
}

const (
	beatEvery = 500 * time.Millisecond
	// silence is how long a worker or the server may go unheard before it counts as lost.
	silence = 4 * time.Second
)

var errServerLost = errors.New("the Temporal server does not answer")

// whileReachable gives a context that ends if the server stops answering. The SDK itself would wait for ever.
func (c *Connection) whileReachable(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(parent)
	lost := time.AfterFunc(silence, func() { cancel(errServerLost) })
	go func() {
		defer lost.Stop()
		for ticks := time.Tick(2 * beatEvery); ctx.Err() == nil; <-ticks {
			if _, err := c.WorkflowService().GetSystemInfo(ctx, new(workflowservice.GetSystemInfoRequest)); err == nil {
				lost.Reset(silence)
			}
		}
	}()
	return ctx, func() { cancel(nil) }
}
