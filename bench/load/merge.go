package load

import (
	"cmp"
	"slices"

	"gatebench/internal/histogram"
)

// Share is one driver's part of a load that several send together. The zero value is all of it.
type Share struct {
	Index, Of int
}

func (s Share) drivers() int { return max(s.Of, 1) }

// Whole splits a count so that the parts add up to it.
func (s Share) Whole(n int) int { return (n + s.drivers() - 1 - s.Index) / s.drivers() }

// Split gives one driver's part of a spec.
func (spec Spec) Split(s Share) Spec {
	drivers := float64(s.drivers())
	spec.Share, spec.Seed = s, spec.Seed+uint64(s.Index)<<40
	spec.Level.Rate, spec.Level.Users, spec.Connections = spec.Level.Rate/drivers, s.Whole(spec.Level.Users), s.Whole(spec.Connections)
	spec.RateChanges = slices.Clone(spec.RateChanges)
	for i := range spec.RateChanges {
		spec.RateChanges[i].Rate /= drivers
	}
	return spec
}

// Merge adds what another driver saw in the same trial. Percentiles come from the merged histograms.
func (r *Result) Merge(other *Result) {
	r.Tally.Merge(&other.Tally)
	r.Lag.Merge(other.Lag)
	r.Overhead.Merge(other.Overhead)
	r.Staleness.Merge(other.Staleness)
	r.Sent, r.Stale = r.Sent+other.Sent, r.Stale+other.Stale
	for i, count := range other.InFlight {
		r.InFlight[i] += count
	}
	if r.Causes == nil {
		r.Causes = map[string]int64{}
	}
	for cause, count := range other.Causes {
		r.Causes[cause] += count
	}
	for name, tally := range other.Targets {
		if r.Targets == nil {
			r.Targets = map[string]*Tally{}
		}
		r.Targets[name] = cmp.Or(r.Targets[name], new(Tally))
		r.Targets[name].Merge(tally)
	}
	for i, tally := range other.Replicas {
		if i == len(r.Replicas) {
			r.Replicas = append(r.Replicas, new(Tally))
		}
		r.Replicas[i].Merge(tally)
	}
	for i, s := range other.Timeline {
		if i == len(r.Timeline) {
			r.Timeline = append(r.Timeline, Slice{End: s.End, Length: s.Length, P50: s.P50, P99: s.P99})
		}
		r.Timeline[i].merge(s)
	}
}

func (s *Slice) merge(other Slice) {
	s.OK, s.Failed, s.Staleness = s.OK+other.OK, s.Failed+other.Failed, s.Staleness+other.Staleness
	if other.Latency != nil {
		s.Latency = cmp.Or(s.Latency, histogram.Coarse())
		s.Latency.Merge(*other.Latency)
		s.P50, s.P99 = s.Latency.Percentile(50), s.Latency.Percentile(99)
	}
}

// DropSliceHistograms is for when every driver's result has been merged.
func (r *Result) DropSliceHistograms() {
	for i := range r.Timeline {
		r.Timeline[i].Latency = nil
	}
}
