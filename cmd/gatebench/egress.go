package main

import (
	"cmp"
	"fmt"
	"log/slog"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"gatebench/gateways/egress"
	"gatebench/internal/config"
)

func egressCommand() *cobra.Command {
	var path string
	command := &cobra.Command{
		Use:   "egress -f FILE",
		Short: "Run a forward proxy that makes outbound calls wait their turn",
		Long: `Run a forward proxy that makes outbound calls wait their turn, until SIGTERM or Ctrl-C. It reads Cuttle's files.

LOGLEVEL may be debug, info, warn or error.`,
		Example: "  gatebench egress -f cuttle.yml\n  https_proxy=127.0.0.1:3128 curl --cacert ~/.config/gatebench/egress/ca.pem https://api.example.com/",
		Args:    cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			var level slog.Level
			if name := cmp.Or(os.Getenv("LOGLEVEL"), "info"); level.UnmarshalText([]byte(cuttleLevels.Replace(strings.ToLower(name)))) != nil {
				return fmt.Errorf("LOGLEVEL: %w", config.Unknown("level", name, []string{"debug", "info", "warn", "error"}))
			}
			document, err := config.Open(path)
			if err != nil {
				return err
			}
			var file egress.File
			if err := config.Decode(document, &file); err != nil {
				return err
			}
			proxy, err := egress.New(file, document.Dir(), newLog(c, level))
			if err != nil {
				return document.Locate(err)
			}
			listener, err := config.Listen(proxy.Address)
			if err != nil {
				return err
			}
			ctx, stop := untilSignal()
			defer stop()
			fmt.Fprintf(c.ErrOrStderr(), "egress proxy listening on http://%s; for HTTPS, clients have to trust %s\n", listener.Addr(), proxy.Authority)
			return asFailure(proxy.Serve(ctx, listener))
		},
	}
	command.Flags().StringVarP(&path, "file", "f", "cuttle.yml", "Cuttle `file`")
	return command
}

var cuttleLevels = strings.NewReplacer("warning", "warn", "fatal", "error", "panic", "error")
