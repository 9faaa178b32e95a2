package main

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"gatebench/internal/loop"
	"gatebench/mocks"
)

func mockCommand() *cobra.Command {
	var seed uint64
	command := &cobra.Command{
		Use:   "mock --listen ADDR",
		Short: "Run one timed mock backend by itself",
		Long:  "Run one mock backend until SIGTERM or Ctrl-C. It answers any request, over HTTP/1.1 or cleartext HTTP/2.",
		Example: `  gatebench mock --listen :9001 --name store --delay 20ms
  gatebench mock --listen :9001 --delay '{dist: lognormal, median: 50ms, p99: 200ms}' --faults '{error: 1%}'
  gatebench mock --listen :9001 --limit '{bucket: 40, rate: 2}'
  gatebench mock --listen :9001 --source '{resources: {departures: 1000}, changes: 2}'`,
		Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			var backend mocks.Backend
			document := commandLine()
			keys := map[string]string{"listen": "listen", "name": "name", "delay": "delay", "faults": "faults", "reply": "reply", "idle-timeout": "idle_timeout", "limit": "limit", "source": "source"}
			if err := fromFlags(document, c.Flags(), keys, nil, &backend); err != nil {
				return err
			}
			if backend.Name = cmp.Or(backend.Name, "mock"); backend.Listen == "" {
				return errors.New("--listen is needed, as in --listen :9001")
			}
			if err := backend.Resolve("."); err != nil {
				return document.Locate(err)
			}
			ctx, stop := untilSignal()
			defer stop()
			loop.ReserveDescriptors()
			server, err := mocks.Listen([]mocks.Backend{backend}, "", seed)
			if err != nil {
				return err
			}
			server.StartSources()
			fmt.Fprintf(c.ErrOrStderr(), "mock %s listening on %s\n", backend.Name, server.URLs()[0])
			return asFailure(server.Serve(ctx, 1, time.Second))
		},
	}
	flags := command.Flags()
	flags.String("listen", "", "`address` to serve; a port alone means loopback")
	flags.String("name", "mock", "name to sign receipts with")
	flags.String("delay", "", "how long to hold each call: a `duration`, or a distribution as in a scenario")
	flags.String("faults", "", "`shares` of calls that go wrong: {error, hang, reset, truncate}")
	flags.String("limit", "", "a leaky `bucket`, past which calls get 429: {bucket, rate, per, retry_after}")
	flags.String("source", "", "`settings` that make it a source of documents: {resources, changes, drop_webhooks, subscribers}")
	flags.String("reply", "", "`size` of the reply's body")
	flags.String("idle-timeout", "", "`duration` after which an unused connection is closed (default 10m)")
	flags.Uint64Var(&seed, "seed", 1, "seed for delays and faults")
	return command
}
