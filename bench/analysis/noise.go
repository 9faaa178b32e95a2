package analysis

import (
	"fmt"

	"gatebench/bench/record"
)

// Noise describes the trials that count although their reruns were disturbed too. It is "" if there are none.
func (s *Summary) Noise() string {
	var worst *record.Trial
	all, disturbed := 0, 0
	for _, p := range s.Points {
		for _, t := range p.Trials {
			if all++; t.Disturbed == "" {
				continue
			}
			if disturbed++; worst == nil || t.Steal > worst.Steal {
				worst = t
			}
		}
	}
	if worst == nil {
		return ""
	}
	return fmt.Sprintf("%d of the %d trials stayed disturbed in a rerun (at worst, %s)", disturbed, all, worst.Disturbed)
}
