package analysis

import (
	"fmt"
	"time"

	"gatebench/bench/load"
	"gatebench/bench/scenario"
	"gatebench/internal/config"
)

func errorShare(t *load.Tally) float64 {
	return float64(t.Scheduled-t.OK) / float64(max(t.Scheduled, 1))
}

// Misses lists the limits of a goal that a tally breaks. A failed request counts as too slow.
func Misses(t *load.Tally, goal scenario.Goal) (misses []string) {
	if goal.Errors != nil && (errorShare(t) > float64(*goal.Errors) || t.Scheduled == 0) {
		misses = append(misses, fmt.Sprintf("%s of requests failed, against a limit of %v", percent(errorShare(t)), goal.Errors))
	}
	for _, limit := range []struct {
		percentile float64
		most       config.Duration
	}{{50, goal.P50}, {90, goal.P90}, {99, goal.P99}} {
		if limit.most == 0 {
			continue
		}
		amongOK := limit.percentile * float64(t.Scheduled) / float64(t.OK)
		if t.OK == 0 || amongOK > 100 {
			misses = append(misses, fmt.Sprintf("p%g is a failed request, against a limit of %v", limit.percentile, limit.most))
		} else if got := t.Latency.Percentile(amongOK); got > limit.most.D() {
			misses = append(misses, fmt.Sprintf("p%g was %v, against a limit of %v", limit.percentile, got.Round(100*time.Microsecond), limit.most))
		}
	}
	return misses
}

// Breaches lists the points that miss the run's thresholds. A failed point misses any.
func (s *Summary) Breaches() (breaches []string) {
	if s.Run.Thresholds == (scenario.Goal{}) {
		return nil
	}
	for _, p := range s.Listed() {
		misses := Misses(&p.Tally, s.Run.Thresholds)
		if p.Verdict == Failed {
			misses = []string{p.Reason}
		}
		for _, miss := range misses {
			breaches = append(breaches, p.String()+": "+miss)
		}
	}
	return breaches
}
