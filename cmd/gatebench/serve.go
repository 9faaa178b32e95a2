package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"gatebench/gateways"
	"gatebench/internal/config"
	"gatebench/internal/loop"
	"gatebench/mocks"
)

// fromFlags puts the flags that were given over a document, as the keys of the same names, and decodes it.
func fromFlags[T any](document *config.Document, flags *pflag.FlagSet, keys map[string]string, settings []string, into *T) (err error) {
	flags.Visit(func(flag *pflag.Flag) {
		key, isKey := keys[flag.Name]
		value := flag.Value.String()
		if list, isList := flag.Value.(pflag.SliceValue); isList {
			value = asYAML(list.GetSlice())
		} else if !strings.HasPrefix(value, "{") {
			value = asYAML(value)
		}
		if isKey {
			err = config.First(err, document.Set("--"+flag.Name, key, value))
		}
	})
	parsed, parseErr := parseSettings(settings)
	for _, s := range parsed {
		err = config.First(err, document.Set(s.Flag, s.Key, s.Value))
	}
	return config.First(err, parseErr, config.Decode(document, into))
}

func asYAML[T string | []string](value T) string {
	text, _ := json.Marshal(value)
	return string(text)
}

func commandLine() *config.Document {
	document, _ := config.Parse("the command line", nil)
	return document
}

func gatewayCommand() *cobra.Command {
	var file, admin string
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
			if err := fromFlags(document, c.Flags(), map[string]string{"model": "model", "listen": "listen", "backend": "backends"}, settings, &f); err != nil {
				return err
			}
			if f.Model == "" || f.Listen == "" {
				return fmt.Errorf("--model and --listen are needed; the models are %s", strings.Join(gateways.Names(), ", "))
			}
			gateway, err := gateways.New(f)
			if err != nil {
				return document.Locate(err)
			}
			return serveGateway(c, gateway, f.Listen, admin)
		},
	}
	flags := command.Flags()
	flags.String("model", "", "concurrency model: "+strings.Join(gateways.Names(), ", "))
	flags.String("listen", "", "`address` to serve; a port alone means loopback")
	flags.StringArray("backend", nil, "`URL` of a backend, in calling order (repeatable)")
	flags.StringVar(&file, "config", "", "gateway `file`")
	flags.StringArrayVar(&settings, "set", nil, "set a key of the gateway file, as `KEY=VALUE` (repeatable)")
	flags.StringVar(&admin, "admin", "", "loopback `address` for profiles and runtime counters")
	return command
}

func serveGateway(c *cobra.Command, gateway *gateways.Gateway, address, admin string) error {
	ctx, stop := untilSignal()
	defer stop()
	gateway.TuneRuntime()
	if admin != "" {
		listener, err := config.Listen(admin)
		if err != nil {
			return err
		}
		defer listener.Close()
		if !listener.Addr().(*net.TCPAddr).IP.IsLoopback() {
			return errors.New("--admin has no authentication, so it takes only a loopback address")
		}
		server := http.Server{Handler: gateways.Admin(), ReadHeaderTimeout: time.Minute}
		go func() { _ = server.Serve(listener) }()
	}
	listener, err := config.Listen(address)
	if err != nil {
		return err
	}
	fmt.Fprintf(c.ErrOrStderr(), "%s gateway listening on http://%s\n", gateway.Model.Name, listener.Addr())
	return asFailure(gateway.Serve(ctx, listener))
}

func mockCommand() *cobra.Command {
	var seed uint64
	command := &cobra.Command{
		Use:   "mock --listen ADDR",
		Short: "Run one timed mock backend by itself",
		Long:  "Run one mock backend until SIGTERM or Ctrl-C. It answers any request, over HTTP/1.1 or cleartext HTTP/2.",
		Example: `  gatebench mock --listen :9001 --name store --delay 20ms
  gatebench mock --listen :9001 --delay '{dist: lognormal, median: 50ms, p99: 200ms}' --faults '{error: 1%}'`,
		Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			var backend mocks.Backend
			document := commandLine()
			keys := map[string]string{"listen": "listen", "name": "name", "delay": "delay", "faults": "faults", "reply": "reply", "idle-timeout": "idle_timeout"}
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
			server, err := mocks.Listen([]mocks.Backend{backend}, seed)
			if err != nil {
				return err
			}
			fmt.Fprintf(c.ErrOrStderr(), "mock %s listening on %s\n", backend.Name, server.URLs()[0])
			return asFailure(server.Serve(ctx, 1, time.Second))
		},
	}
	flags := command.Flags()
	flags.String("listen", "", "`address` to serve; a port alone means loopback")
	flags.String("name", "mock", "name to sign receipts with")
	flags.String("delay", "", "how long to hold each call: a `duration`, or a distribution as in a scenario")
	flags.String("faults", "", "`shares` of calls that go wrong: {error, hang, reset, truncate}")
	flags.String("reply", "", "`size` of the reply's body")
	flags.String("idle-timeout", "", "`duration` after which an unused connection is closed (default 10m)")
	flags.Uint64Var(&seed, "seed", 1, "seed for delays and faults")
	return command
}
