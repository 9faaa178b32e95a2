package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v3"

	"gatebench/bench"
	"gatebench/bench/rig"
	"gatebench/gateways"
	"gatebench/gateways/external"
	"gatebench/scenarios"
)

func listCommand() *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List the shipped scenarios, models and contestants", Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			out := tabwriter.NewWriter(c.OutOrStdout(), 0, 0, 2, ' ', 0)
			fmt.Fprintln(out, "Scenarios (gatebench run NAME):")
			for _, name := range scenarios.Names() {
				var about struct{ Question string }
				text, _ := scenarios.Read(name)
				if err := yaml.Unmarshal(text, &about); err != nil {
					return err
				}
				fmt.Fprintf(out, "  %s\t%s\n", name, about.Question)
			}
			fmt.Fprintln(out, "\nModels (gatebench run --gateways NAME,NAME):")
			for _, m := range gateways.Models {
				fmt.Fprintf(out, "  %s\t%s\n", m.Name, m.Summary)
			}
			fmt.Fprintln(out, "\nContestants, used like models, if their programs are installed:")
			for _, contestant := range external.Contestants {
				fmt.Fprintf(out, "  %s\t%s\n", contestant.Name, contestant.Summary)
			}
			return out.Flush()
		},
	}
}

func initCommand() *cobra.Command {
	return &cobra.Command{
		Use: "init [NAME]", Short: "Write NAME.yaml, a scenario to start from",
		Long:    "Write NAME.yaml, a scenario to start from: a copy of the shipped one with that name, or else of ingest.",
		Example: "  gatebench init mine\n  gatebench init brownout",
		Args:    cobra.MaximumNArgs(1), ValidArgsFunction: completeScenario,
		RunE: func(c *cobra.Command, args []string) error {
			path := cmp.Or(firstArg(args), "scenario")
			if ending := filepath.Ext(path); ending != ".yaml" && ending != ".yml" {
				path += ".yaml"
			}
			name := strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
			text, shipped := scenarios.Read(name)
			if !shipped {
				text, _ = scenarios.Read(scenarios.Default)
				text = bytes.Replace(text, []byte("name: "+scenarios.Default), fmt.Appendf(nil, "name: %.60q", name), 1)
			}
			file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
			if errors.Is(err, fs.ErrExist) {
				return fmt.Errorf("%s already exists; choose another name", path)
			} else if err != nil {
				return err
			}
			_, err = file.Write(text)
			if err = errors.Join(err, file.Close()); err == nil {
				fmt.Fprintf(c.OutOrStdout(), "Wrote %s. Edit it, then: gatebench run %[1]s --quick\n", shellWord(path))
			}
			return asFailure(err)
		},
	}
}

func checkCommand() *cobra.Command {
	var flags studyFlags
	command := &cobra.Command{
		Use: "check SCENARIO", Short: "Check a scenario and show its plan, without sending any load",
		Example: "  gatebench check mine.yaml\n  gatebench check ingest --set rounds=10",
		Args:    exactArgs("SCENARIO"), ValidArgsFunction: completeScenario,
		RunE: func(c *cobra.Command, args []string) error {
			study, err := flags.open(args[0])
			if err != nil {
				return err
			}
			plan := bench.NewPlan(study, false)
			run := bench.Describe(study, plan, version())
			if host := rig.ReadHost(); study.Fleet == nil {
				if run.Notes, err = host.Notes(), host.Check(study); err != nil {
					return err
				}
			}
			announce(c.OutOrStdout(), run, plan)
			fmt.Fprintln(c.OutOrStdout(), strings.Join(run.Workload, "\n"))
			return nil
		},
	}
	flags.register(command)
	return command
}

func doctorCommand() *cobra.Command {
	return &cobra.Command{
		Use: "doctor", Short: "Check that this machine is fit for benchmarks, and say how to fix it", Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) (unfit error) {
			out := tabwriter.NewWriter(c.OutOrStdout(), 0, 0, 2, ' ', 0)
			for _, finding := range rig.ReadHost().Examine(time.Second) {
				if finding.Fix == "" {
					fmt.Fprintf(out, "ok\t%s\t%s\n", finding.Topic, finding.State)
				} else {
					fmt.Fprintf(out, "fix\t%s\t%s\n\t\t%s\n", finding.Topic, finding.State, finding.Fix)
				}
				if finding.Unfit {
					unfit = errors.New("this machine cannot carry the default scenario: too few " + finding.Topic)
				}
			}
			return errors.Join(out.Flush(), unfit)
		},
	}
}
