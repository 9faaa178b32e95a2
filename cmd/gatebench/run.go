package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"gatebench/bench"
	"gatebench/bench/record"
	"gatebench/bench/rig"
	"gatebench/bench/scenario"
	"gatebench/scenarios"
)

// studyFlags are the flags that change a scenario.
type studyFlags struct {
	settings, gateways []string
	url, rate          string
	quick              bool
}

func (f *studyFlags) register(flags *pflag.FlagSet) {
	flags.StringArrayVar(&f.settings, "set", nil, "change a scenario key, as `KEY=VALUE` (repeatable)")
	flags.StringSliceVar(&f.gateways, "gateways", nil, "run only these `gateways`: the scenario's, or any that list shows")
	flags.StringVar(&f.url, "url", "", "benchmark the gateway that already serves this `URL`, in place of the scenario's")
	flags.StringVar(&f.rate, "rate", "", "requests a second, in place of the scenario's load; `N`, or N,N,...")
	flags.BoolVar(&f.quick, "quick", false, "one short round, with no claims of significance")
}

func parseSettings(texts []string) (settings []scenario.Setting, err error) {
	for _, text := range texts {
		key, value, found := strings.Cut(text, "=")
		if key = strings.TrimSpace(key); !found || key == "" {
			return nil, fmt.Errorf("--set %s: expected KEY=VALUE, as in --set load.duration=5s", text)
		}
		settings = append(settings, scenario.Setting{Flag: "--set " + key, Key: key, Value: value})
	}
	return settings, nil
}

// open reads the scenario, and makes sure that this machine can carry it.
func (f *studyFlags) open(source string, host rig.Host) (*scenario.Study, error) {
	options := scenario.Options{Quick: f.quick}
	for _, name := range f.gateways {
		options.Gateways = append(options.Gateways, strings.TrimSpace(name))
	}
	switch {
	case f.url == "":
		source = cmp.Or(source, scenarios.Default)
	case source == "" && f.rate == "" && f.settings == nil:
		return nil, errors.New("--url needs a load, as in --rate 500")
	default:
		options.Settings = []scenario.Setting{{Flag: "--url", Key: "gateways", Value: "[{url: " + asYAML(f.url) + "}]"}}
	}
	if f.rate != "" {
		for _, s := range [][2]string{{"rates", "[" + f.rate + "]"}, {"curve", "[]"}, {"users", "[]"}, {"search", "false"}} {
			options.Settings = append(options.Settings, scenario.Setting{Flag: "--rate", Key: "load." + s[0], Value: s[1]})
		}
	}
	settings, err := parseSettings(f.settings)
	if err != nil {
		return nil, err
	}
	options.Settings = append(options.Settings, settings...)
	study, err := scenario.Open(source, options)
	if err != nil {
		return nil, err
	}
	return study, host.Check(study)
}

func firstArg(args []string) string { return append(args, "")[0] }

func runCommand() *cobra.Command {
	var study studyFlags
	var out, resume string
	var keepRaw, profile bool
	command := &cobra.Command{
		Use:   "run [SCENARIO]",
		Short: "Run a scenario and write its report",
		Long: `Run a scenario and write its report. SCENARIO is a shipped name (see list) or a file; the default is ingest.

The exit status is 0 when done, 1 if a threshold was missed or the run broke, and 2 for bad input or an unfit machine.`,
		Example: `  gatebench run --quick
  gatebench run ingest --gateways eventloop,node --set backends.store.delay=100ms
  gatebench run mine.yaml --out results/before
  gatebench run --url http://127.0.0.1:8080/health --rate 500
  gatebench run --resume results/latest`,
		Args: cobra.MaximumNArgs(1), ValidArgsFunction: completeScenario,
		RunE: func(c *cobra.Command, args []string) error {
			host := rig.ReadHost()
			if resume != "" {
				if len(args) > 0 || c.Flags().NFlag() > 1 {
					return errors.New("--resume finishes a run as it was begun, so it takes no scenario and no other flag")
				}
				return resumeRun(c, resume, host)
			}
			opened, err := study.open(firstArg(args), host)
			if err != nil {
				return err
			}
			plan := bench.NewPlan(opened, profile)
			run := bench.Describe(opened, plan, host, version())
			run.KeepRaw, run.Profile = keepRaw, profile
			folder, err := record.Create(out, run, opened.Stored)
			if err != nil {
				return err
			}
			return execute(c, plan, folder, host)
		},
	}
	flags := command.Flags()
	study.register(flags)
	flags.StringVar(&out, "out", "", "new `folder` for the run (default results/NAME-TIME)")
	flags.StringVar(&resume, "resume", "", "finish the interrupted run in this `folder`")
	flags.BoolVar(&keepRaw, "keep-raw", false, "keep every request's result, in vegeta's encoding")
	flags.BoolVar(&profile, "profile", false, "save CPU and heap profiles of the built-in models, from trials that are not counted")
	return command
}

func completeScenario(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	return scenarios.Names(), cobra.ShellCompDirectiveDefault
}

func resumeRun(c *cobra.Command, dir string, host rig.Host) error {
	dir, err := filepath.EvalSymlinks(dir) // results/latest may move on meanwhile
	if err != nil {
		return err
	}
	folder, err := record.Open(dir)
	if err != nil {
		return err
	}
	study, err := new(studyFlags).open(filepath.Join(dir, record.ScenarioFile), host)
	if err != nil {
		return err
	}
	if was, is := folder.Run.Machine, host.Machine(study); was.CPU != is.CPU || was.CPUs != is.CPUs {
		return fmt.Errorf("the run began on %d CPUs (%s) and this process has %d (%s); their figures cannot be mixed", was.CPUs, was.CPU, is.CPUs, is.CPU)
	}
	folder.Damaged = nil // those trials are run again
	return execute(c, bench.NewPlan(study, folder.Run.Profile), folder, host)
}

// execute reports on whatever was finished, however the run ends.
func execute(c *cobra.Command, plan bench.Plan, folder *record.Folder, host rig.Host) error {
	unlock, err := folder.Lock()
	if err != nil {
		return err
	}
	defer func() { _ = unlock() }()
	ctx, stop := untilSignal()
	defer stop()
	announce(c.ErrOrStderr(), folder.Run, plan)
	progress := newProgress(c.ErrOrStderr(), plan)
	err = bench.Run(ctx, plan, folder, host, progress)
	progress.close()
	if ctx.Err() != nil {
		err = errors.New("interrupted")
	}
	if err != nil {
		err = fmt.Errorf("%w; finish the run with: gatebench run --resume %s", err, folder.Dir)
	}
	return asFailure(errors.Join(publish(c.OutOrStdout(), folder, nil), err))
}

func announce(out io.Writer, run record.Run, plan bench.Plan) {
	var parts []string
	for _, kind := range []struct {
		purpose   record.Purpose
		one, many string
	}{{record.Measure, "trial", ""}, {record.Baseline, "baseline", ""}, {record.Probe, "capacity search", "capacity searches"}, {record.Profile, "profile", ""}} {
		if n := plan.Count(kind.purpose); n > 0 {
			parts = append(parts, english.Plural(n, kind.one, kind.many))
		}
	}
	fmt.Fprintf(out, "%s: %s; %s; about %v\n", run.Scenario, strings.Join(run.Gateways, ", "), english.WordSeries(parts, "and"), plan.Estimate().Round(time.Second))
	for _, note := range run.Notes {
		fmt.Fprintln(out, note)
	}
}
