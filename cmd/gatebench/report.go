package main

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"gatebench/bench/analysis"
	"gatebench/bench/record"
	"gatebench/bench/report"
	"gatebench/internal/config"
)

// shareFlag is a flag such as 30%.
type shareFlag struct{ config.Share }

func (f *shareFlag) Set(text string) error { return f.UnmarshalText([]byte(text)) }
func (f *shareFlag) Type() string          { return "percent" }

func reportCommand() *cobra.Command {
	var demand analysis.Demand
	headroom := shareFlag{0.3}
	command := &cobra.Command{
		Use:   "report DIR",
		Short: "Rebuild a run's report from its records, with sizing if asked",
		Example: `  gatebench report results/latest
  gatebench report results/latest --target-rate 50000 --headroom 30% --spare 1`,
		Args: exactArgs("DIR"),
		RunE: func(c *cobra.Command, args []string) error {
			demand.Headroom = float64(headroom.Share)
			sizing := &demand
			if !c.Flags().Changed("target-rate") {
				if sizing = nil; c.Flags().NFlag() > 0 {
					return errors.New("--headroom, --spare and --node-cpus need --target-rate")
				}
			} else if err := config.First(
				config.Between("--target-rate", demand.Rate, 1, 1e9), config.Between("--headroom (in %)", 100*demand.Headroom, 0, 95),
				config.Between("--spare", demand.Spare, 0, 1000), config.Between("--node-cpus", demand.NodeCPUs, 1, 1024),
			); err != nil {
				return err
			}
			folder, err := record.Open(args[0])
			if err != nil {
				return err
			}
			return asFailure(publish(c.OutOrStdout(), folder, sizing))
		},
	}
	flags := command.Flags()
	flags.Float64Var(&demand.Rate, "target-rate", 0, "size each gateway for this many requests a second")
	flags.Var(&headroom, "headroom", "share of CPU and workers to keep free")
	flags.IntVar(&demand.Spare, "spare", 1, "nodes that may be lost")
	flags.IntVar(&demand.NodeCPUs, "node-cpus", 2, "vCPUs in a node")
	return command
}

func exactArgs(names ...string) cobra.PositionalArgs {
	return func(c *cobra.Command, args []string) error {
		if len(args) != len(names) {
			return fmt.Errorf("expected %s %s", c.CommandPath(), strings.Join(names, " "))
		}
		return nil
	}
}

// writeFiles writes every file that it can, and returns the first error.
func writeFiles(folder *record.Folder, render func() ([]report.File, error)) error {
	files, err := render()
	for _, file := range files {
		err = config.First(err, folder.Write(file.Name, file.Content))
	}
	return err
}

// publish prints the answer, writes every output, and fails if a threshold was missed.
func publish(out io.Writer, folder *record.Folder, demand *analysis.Demand) error {
	summary := analysis.Summarise(folder)
	r := report.New(summary, demand)
	fmt.Fprint(out, r.Terminal())
	if err := writeFiles(folder, r.Files); err != nil {
		return err
	}
	fmt.Fprintln(out, "\nReport:", filepath.Join(folder.Dir, report.Page))
	if breaches := summary.Breaches(); breaches != nil {
		return fmt.Errorf("thresholds were missed:\n  %s", strings.Join(breaches, "\n  "))
	}
	return nil
}
