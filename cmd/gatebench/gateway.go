package main

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"gatebench/gateways"
	"gatebench/internal/config"
)

func gatewayCommand() *cobra.Command {
	var file string
	var settings []string
	command := &cobra.Command{
		Use:   "gateway --model M --listen ADDR [--backend URL]...",
		Short: "Run one built-in gateway by itself",
		Long:  "Run one built-in gateway until SIGTERM or Ctrl-C, which drain it. Flags override the file.",
		Example: `  gatebench gateway --model eventloop --listen :8080 --backend http://127.0.0.1:9001
  gatebench gateway --model threads --listen :8080 --backend http://127.0.0.1:9001 --set workers=50 --set flow=proxy`,
		Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) (err error) {
			document := commandLine()
			if file != "" {
				if document, err = config.Open(file); err != nil {
					return err
				}
			}
			var f gateways.File
			if err := fromFlags(document, c.Flags(), map[string]string{"model": "model", "listen": "listen", "backend": "backends", "admin": "admin", "admin-token": "admin_token"}, settings, &f); err != nil {
				return err
			}
			if f.Model == "" || f.Listen == "" {
				return fmt.Errorf("--model and --listen are needed; the models are %s", strings.Join(gateways.Names(), ", "))
			}
			return document.Locate(serveGateway(c, f, document.Dir()))
		},
	}
	flags := command.Flags()
	flags.String("model", "", "concurrency model: "+strings.Join(gateways.Names(), ", "))
	_ = command.RegisterFlagCompletionFunc("model", cobra.FixedCompletions(gateways.Names(), cobra.ShellCompDirectiveNoFileComp))
	flags.String("listen", "", "`address` to serve; a port alone means loopback")
	flags.StringArray("backend", nil, "`URL` of a backend, in calling order (repeatable)")
	flags.StringVar(&file, "config", "", "gateway `file`")
	flags.StringArrayVar(&settings, "set", nil, "set a key of the gateway file, as `KEY=VALUE` (repeatable)")
	flags.String("admin", "", "`address` for the stages' own routes, profiles and runtime counters")
	flags.String("admin-token", "", "`token` that admin requests have to bear; needed off loopback (default $"+adminTokenVariable+")")
	return command
}

const adminTokenVariable = "GATEBENCH_ADMIN_TOKEN"

// serveGateway opens its ports first, so that one which is taken is not found only after a cache has loaded.
func serveGateway(c *cobra.Command, f gateways.File, dir string) error {
	token, err := config.ExpandAll(cmp.Or(f.AdminToken, os.Getenv(adminTokenVariable)))
	if err != nil {
		return config.At("admin_token", err)
	}
	var admin *net.TCPListener
	if f.Admin != "" {
		if admin, err = config.Listen(f.Admin); err != nil {
			return err
		}
		defer admin.Close()
		if token == "" && !admin.Addr().(*net.TCPAddr).IP.IsLoopback() {
			return config.Errorf("admin", "is not on loopback, so it needs a token: set %s, admin_token or --admin-token", adminTokenVariable)
		}
	}
	listener, err := config.Listen(f.Listen)
	if err != nil {
		return err
	}
	defer listener.Close()
	gateway, err := gateways.New(f, dir, newLog(c, slog.LevelInfo))
	if err != nil {
		return err
	}
	ctx, stop := untilSignal()
	defer stop()
	gateway.TuneRuntime()
	fmt.Fprintf(c.ErrOrStderr(), "%s gateway listening on http://%s\n", gateway.Model.Name, listener.Addr())
	if admin != nil {
		server := http.Server{Handler: gateway.Admin(token), ReadTimeout: time.Minute, IdleTimeout: time.Minute}
		fmt.Fprintf(c.ErrOrStderr(), "admin routes at http://%s\n", admin.Addr())
		go func() { _ = server.Serve(admin) }()
	}
	return asFailure(errors.Join(gateway.Serve(ctx, listener), gateway.Close()))
}
