// Gatebench tells you which gateway design should carry a workload, and what it will cost.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"

	"gatebench/bench/rig"
)

func main() { os.Exit(gatebench(os.Args[1:], os.Stdout, os.Stderr)) }

// The exit statuses.
const (
	exitDone     = 0
	exitFailed   = 1
	exitBadInput = 2
)

// failed marks an error that is not the input's fault: a gate that was missed, or a run that broke.
type failed struct{ error }

func asFailure(err error) error {
	if err == nil {
		return nil
	}
	return failed{err}
}

func gatebench(args []string, stdout, stderr io.Writer) int {
	root := &cobra.Command{
		Use:   "gatebench",
		Short: "Find which gateway design should carry a workload, and what it will cost",
		Example: `  gatebench run --quick                 a first look at the five models
  gatebench init mine                   write mine.yaml, to describe your own workload
  gatebench run mine.yaml
  gatebench run --url http://127.0.0.1:8080/health --rate 500`,
		Version: version(), SilenceErrors: true, SilenceUsage: true,
	}
	root.SetFlagErrorFunc(func(c *cobra.Command, err error) error { return fmt.Errorf("%w; see %s --help", err, c.CommandPath()) })
	root.AddCommand(
		runCommand(), reportCommand(), compareCommand(), listCommand(), initCommand(), checkCommand(), schemaCommand(), doctorCommand(),
		gatewayCommand(), mockCommand(), egressCommand(), workerCommand(),
		&cobra.Command{Use: "version", Short: "Print the version", Args: cobra.NoArgs, Run: func(c *cobra.Command, _ []string) {
			fmt.Fprintf(c.OutOrStdout(), "gatebench %s %s %s/%s\n", version(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
		}},
		part(rig.SupervisorCommand, func(io.Reader, io.Writer) error { return rig.Supervise() }),
		part(rig.MocksCommand, rig.ServeMocks),
		part(rig.DriverCommand, rig.Drive),
		part(rig.JanitorCommand, rig.CleanUp),
	)
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	err := root.Execute()
	if err == nil {
		return exitDone
	}
	fmt.Fprintln(stderr, "gatebench:", err)
	if _, isFailure := errors.AsType[failed](err); isFailure {
		return exitFailed
	}
	return exitBadInput
}

// part is a command that only the harness runs.
func part(name string, run func(io.Reader, io.Writer) error) *cobra.Command {
	return &cobra.Command{Use: name, Hidden: true, RunE: func(c *cobra.Command, _ []string) error {
		return asFailure(run(c.InOrStdin(), c.OutOrStdout()))
	}}
}

// untilSignal ends at Ctrl-C or SIGTERM. A second one ends the process at once.
func untilSignal() (context.Context, context.CancelFunc) {
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signals = append(signals, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

func newLog(c *cobra.Command, level slog.Level) *slog.Logger {
	return slog.New(slog.NewTextHandler(c.ErrOrStderr(), &slog.HandlerOptions{Level: level}))
}

// release is set by the Makefile.
var release string

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && release == "" {
		return info.Main.Version
	}
	return release
}
