package main

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"gatebench/bench/analysis"
	"gatebench/bench/record"
	"gatebench/bench/report"
	"gatebench/internal/config"
)

var gateNames = map[string]*analysis.Metric{"goodput": analysis.Goodput, "cpu": analysis.CPUPerRequest, "latency": analysis.AddedLatency}

// parseLimits reads "5%", "cpu=10%" or both, by commas. A limit with a name overrides one without.
func parseLimits(texts []string) (report.Limits, error) {
	limits, named := report.Limits{}, report.Limits{}
	for _, text := range texts {
		name, amount, isNamed := strings.Cut(text, "=")
		if !isNamed {
			amount = name
		}
		var limit config.Share
		if err := limit.UnmarshalText([]byte(amount)); err != nil {
			return nil, fmt.Errorf("--max-regression: %w", err)
		}
		switch m := gateNames[strings.TrimSpace(name)]; {
		case !isNamed:
			for _, m := range analysis.Gated {
				limits[m] = float64(limit)
			}
		case m == nil:
			return nil, fmt.Errorf("--max-regression: %w", config.Unknown("metric", name, slices.Sorted(maps.Keys(gateNames))))
		default:
			named[m] = float64(limit)
		}
	}
	maps.Copy(limits, named)
	return limits, nil
}

func compareCommand() *cobra.Command {
	var limitTexts []string
	command := &cobra.Command{
		Use:   "compare OLD NEW",
		Short: "Compare two runs, as a CI gate if asked",
		Long: `Compare goodput, CPU per request and added latency between two runs. The chart goes in NEW.

With --max-regression, the exit status is 1 if a gateway got worse by more than the limit or lost a point,
and 2 if there are too few rounds to tell.`,
		Example: `  gatebench compare results/before results/after
  gatebench compare results/before results/after --max-regression 10%,goodput=2%`,
		Args: exactArgs("OLD", "NEW"),
		RunE: func(c *cobra.Command, args []string) error {
			limits, limitsErr := parseLimits(limitTexts)
			before, beforeErr := record.Open(args[0])
			after, afterErr := record.Open(args[1])
			if err := config.First(limitsErr, beforeErr, afterErr); err != nil {
				return err
			}
			comparison := analysis.Compare(analysis.Summarise(before), analysis.Summarise(after))
			for _, warning := range slices.Concat(comparison.Warnings, before.Damaged, after.Damaged) {
				fmt.Fprintln(c.ErrOrStderr(), "warning:", warning)
			}
			if len(comparison.Points)+len(comparison.Lost) == 0 {
				return errors.New("the runs have no measured point in common")
			}
			r := report.Comparison{Comparison: comparison, Limits: limits}
			fmt.Fprint(c.OutOrStdout(), r.Terminal())
			if err := writeFiles(after, r.Files); err != nil {
				return asFailure(err)
			}
			fmt.Fprintln(c.OutOrStdout(), "\nChart:", filepath.Join(after.Dir, report.ComparisonChart))
			return gate(r)
		},
	}
	command.Flags().StringSliceVar(&limitTexts, "max-regression", nil, "fail beyond this `limit`: 5%, or for one metric goodput=, cpu= or latency=")
	return command
}

func gate(r report.Comparison) error {
	if len(r.Limits) == 0 {
		return nil
	}
	if failures := r.Failures(); failures != nil {
		return failed{fmt.Errorf("the gate failed:\n  %s", strings.Join(failures, "\n  "))}
	}
	if untested := r.Untested(); untested != nil {
		return fmt.Errorf("too few rounds to gate %s; both runs need %d or more", strings.Join(untested, ", "), analysis.MinRounds)
	}
	return nil
}
