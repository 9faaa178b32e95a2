package main

import (
	"errors"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"gatebench/bench/fleet"
	"gatebench/bench/scenario"
)

func workerCommand() *cobra.Command {
	var w fleet.Worker
	var temporal scenario.Temporal
	var secure bool
	command := &cobra.Command{
		Use:   "worker --temporal ADDR --host NAME",
		Short: "Be one host of a fleet",
		Long: `Be one host of a fleet, until SIGTERM or Ctrl-C. A scenario's fleet key gives the host its roles.

An API key for Temporal is read from TEMPORAL_API_KEY.`,
		Example: "  gatebench worker --temporal 10.0.0.1:7233 --host gw1",
		Args:    cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			if temporal.Address == "" || w.Name == "" {
				return errors.New("--temporal and --host are needed")
			}
			if err := scenario.CheckHostName(w.Name); err != nil {
				return err
			}
			if temporal.APIKey = os.Getenv("TEMPORAL_API_KEY"); c.Flags().Changed("tls") {
				temporal.TLS = &secure
			}
			_ = os.Unsetenv("TEMPORAL_API_KEY") // gateways have no need of it
			ctx, stop := untilSignal()
			defer stop()
			w.Log = newLog(c, slog.LevelInfo)
			connection, err := fleet.Dial(ctx, temporal, version(), slog.New(slog.DiscardHandler), temporalDialOptions...)
			if err != nil {
				return err
			}
			defer connection.Close()
			return w.Serve(ctx, connection)
		},
	}
	flags := command.Flags()
	flags.StringVar(&temporal.Address, "temporal", "", "`address` of the Temporal server")
	flags.StringVar(&w.Name, "host", "", "this host's `name` in scenarios")
	flags.StringVar(&w.Address, "address", "", "`IP` at which other hosts reach this one (default: the one from which it reaches Temporal)")
	flags.BoolVar(&w.Commands, "allow-commands", false, "let scenarios run their own commands here")
	flags.BoolVar(&w.Outside, "allow-outside", false, "let scenarios send load from here to addresses outside the fleet")
	flags.StringVar(&temporal.Namespace, "namespace", "", "Temporal namespace (default \"default\")")
	flags.BoolVar(&secure, "tls", false, "use TLS to Temporal; an API key or any --tls-* flag implies it")
	flags.StringVar(&temporal.CA, "tls-ca", "", "`file` of certificates to trust, in place of the system's")
	flags.StringVar(&temporal.Cert, "tls-cert", "", "`file` of the client certificate")
	flags.StringVar(&temporal.Key, "tls-key", "", "`file` of its key")
	flags.StringVar(&temporal.ServerName, "tls-server-name", "", "`name` that the server's certificate has")
	return command
}
