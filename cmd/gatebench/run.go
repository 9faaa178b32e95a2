package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"gatebench/bench"
	"gatebench/bench/record"
	"gatebench/scenarios"
)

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
			ctx, stop := untilSignal()
			defer stop()
			if resume != "" {
				if len(args) > 0 || c.Flags().NFlag() > 1 {
					return errors.New("--resume finishes a run as it was begun, so it takes no scenario and no other flag")
				}
				return resumeRun(ctx, c, resume)
			}
			opened, err := study.open(firstArg(args))
			if err != nil {
				return err
			}
			plan := bench.NewPlan(opened, profile)
			run := bench.Describe(opened, plan, version())
			if run.KeepRaw, run.Profile = keepRaw, profile; opened.Fleet != nil {
				run.ID = rand.Text()
			}
			at, err := openVenue(ctx, opened, run.ID)
			if err != nil {
				return err
			}
			defer at.Close()
			folder, err := record.Create(out, at.describe(run), opened.Stored)
			if err != nil {
				return err
			}
			return execute(ctx, c, plan, folder, at)
		},
	}
	flags := command.Flags()
	study.register(command)
	flags.StringVar(&out, "out", "", "new `folder` for the run (default results/NAME-TIME)")
	flags.StringVar(&resume, "resume", "", "finish the interrupted run in this `folder`")
	flags.BoolVar(&keepRaw, "keep-raw", false, "keep every request's result, in vegeta's encoding")
	flags.BoolVar(&profile, "profile", false, "save CPU and heap profiles of the built-in models, from trials that are not counted")
	return command
}

func completeScenario(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	return scenarios.Names(), cobra.ShellCompDirectiveDefault
}

func resumeRun(ctx context.Context, c *cobra.Command, dir string) error {
	dir, err := filepath.EvalSymlinks(dir) // results/latest may move on meanwhile
	if err != nil {
		return err
	}
	folder, err := record.Open(dir)
	if err != nil {
		return err
	}
	study, err := new(studyFlags).open(filepath.Join(dir, record.ScenarioFile))
	if err != nil {
		return err
	}
	at, err := openVenue(ctx, study, folder.Run.ID)
	if err != nil {
		return err
	}
	defer at.Close()
	if was, is := folder.Run.Machine, at.machine; was.CPU != is.CPU || was.CPUs != is.CPUs {
		return fmt.Errorf("the run began on %d CPUs (%s) and would go on with %d (%s); their figures cannot be mixed", was.CPUs, was.CPU, is.CPUs, is.CPU)
	}
	folder.Damaged = nil // those trials are run again
	return execute(ctx, c, bench.NewPlan(study, folder.Run.Profile), folder, at)
}

// execute reports on whatever was finished, however the run ends.
func execute(ctx context.Context, c *cobra.Command, plan bench.Plan, folder *record.Folder, at *venue) error {
	unlock, err := folder.Lock()
	if err != nil {
		return err
	}
	defer func() { _ = unlock() }()
	announce(c.ErrOrStderr(), folder.Run, plan)
	progress := newProgress(c.ErrOrStderr(), plan)
	err = bench.Run(ctx, plan, folder, at, progress)
	progress.close()
	if ctx.Err() != nil {
		err = errors.New("interrupted")
	}
	if err != nil {
		err = fmt.Errorf("%w; finish the run with: gatebench run --resume %s", err, shellWord(folder.Dir))
	}
	return asFailure(errors.Join(publish(c.OutOrStdout(), folder, nil), err))
}

var plainWord = regexp.MustCompile(`^[\pL\pN_./-]+$`)

// shellWord quotes a path for a command that is meant to be copied.
func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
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
