package main

import (
	"fmt"
	"math"
	"slices"
	"time"

	"gatebench/bench/analysis"
	"gatebench/internal/receipt"
)

// gate compares every ordered pair of unchanged runs, and every unchanged run with every run that has
// extra work planted in it.
func gate(s *session) (rows []row) {
	const unchangedRuns, plantedShare = 8, 0.2
	var unchanged, planted []*analysis.Summary
	rounds := 0
	for i := range unchangedRuns {
		if unchanged = append(unchanged, s.summary("gate")); i == 0 {
			rounds = workCosting(plantedShare, unchanged[0])
		}
		if i%2 == 0 {
			planted = append(planted, s.summary("gate", "--set", fmt.Sprint("work=", rounds)))
		}
	}
	for _, limit := range []float64{0.05, 0.10} {
		alarms, pairs, _ := failures(unchanged, unchanged, limit)
		caught, chances, change := failures(unchanged, planted, limit)
		rows = append(rows,
			row{fmt.Sprintf("False alarms at a limit of %.0f%%", 100*limit), fmt.Sprintf("**%d** of %d pairs", alarms, pairs), "≤ 5%", alarms*20 <= pairs},
			row{
				fmt.Sprintf("A planted 20%% caught at a limit of %.0f%%", 100*limit),
				fmt.Sprintf("**%d** of %d pairs; the median change seen was %+.0f%%", caught, chances, 100*change), "≥ 80%", caught*5 >= chances*4,
			},
		)
	}
	return rows
}

// workCosting is the rounds of hashing that add a share to a run's CPU per request, averaged over its points.
func workCosting(share float64, run *analysis.Summary) int {
	const sample, batchSize = 100_000, 1140
	body := make([]byte, batchSize)
	began := time.Now()
	receipt.AppendWork(nil, body, sample)
	microsPerRound, sharePerRound := time.Since(began).Seconds()*1e6/sample, 0.0
	for _, p := range run.Points {
		sharePerRound += microsPerRound / median(p, analysis.CPUPerRequest) / float64(len(run.Points))
	}
	return int(math.Round(share / sharePerRound))
}

func failures(olds, news []*analysis.Summary, limit float64) (failed, pairs int, medianChange float64) {
	var changes []float64
	for _, old := range olds {
		for _, next := range news {
			if old == next {
				continue
			}
			c := analysis.Compare(old, next)
			if pairs++; c.Lost != nil || slices.ContainsFunc(c.Pooled, func(change analysis.Change) bool { return change.Exceeds(limit) }) {
				failed++
			}
			for _, change := range c.Pooled {
				if change.Metric == analysis.CPUPerRequest {
					changes = append(changes, change.Share)
				}
			}
		}
	}
	return failed, pairs, middle(changes)
}
