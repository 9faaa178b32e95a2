package mocks

import (
	"cmp"
	"time"

	"gatebench/internal/histogram"
)

// Stats is what one backend saw.
type Stats struct {
	Name string `json:"name"`
	// Connections and Total, which is calls, count from the start; the rest cover calls that arrived in the window.
	Connections int64 `json:"connections"`
	Total       int64 `json:"total,omitempty"`
	Calls       int64 `json:"calls"`
	Faults      int64 `json:"faults"`
	// Limited counts the 429s, if it has a limit. FirstLimited is the number of the first call to get one, counting from the start.
	Limited      *int64 `json:"limited,omitempty"`
	FirstLimited int64  `json:"first_limited,omitempty"`
	// For a source, Refreshes are the calls that a cache made on its own account, and Timeline has the calls in each Span, which is 0 for any other backend.
	Refreshes int64         `json:"refreshes,omitempty"`
	Timeline  []int64       `json:"timeline,omitempty"`
	Span      time.Duration `json:"span_ns,omitempty"`
	// Delivered is how long calls were really held, and Late how much longer that was than asked.
	Delivered histogram.Histogram `json:"delivered"`
	Late      histogram.Histogram `json:"late"`
}

// Merge adds what the same backend saw on another loop or host.
func (s *Stats) Merge(other Stats) {
	s.Name, s.Span = cmp.Or(s.Name, other.Name), cmp.Or(s.Span, other.Span)
	s.Connections, s.Calls, s.Faults = s.Connections+other.Connections, s.Calls+other.Calls, s.Faults+other.Faults
	if other.Limited != nil {
		s.Limited = new(*cmp.Or(s.Limited, new(int64)) + *other.Limited)
	}
	s.FirstLimited, s.Refreshes = cmp.Or(s.FirstLimited, other.FirstLimited), s.Refreshes+other.Refreshes
	s.Total += other.Total
	s.Delivered.Merge(other.Delivered)
	s.Late.Merge(other.Late)
	s.Timeline = append(s.Timeline, make([]int64, max(len(other.Timeline)-len(s.Timeline), 0))...)
	for i, calls := range other.Timeline {
		s.Timeline[i] += calls
	}
}
