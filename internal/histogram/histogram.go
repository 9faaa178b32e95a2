// Package histogram holds durations to three significant digits, in a form that can be stored and merged.
package histogram

import (
	"encoding/json"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
)

const (
	digits  = 3
	longest = 48 * time.Hour
)

// Histogram is an HDR histogram of microseconds that also knows its true maximum. The zero value is empty.
type Histogram struct {
	counts *hdrhistogram.Histogram
	max    time.Duration
}

// Coarse makes one of two digits, which takes an eighth of the memory.
func Coarse() *Histogram {
	return &Histogram{counts: hdrhistogram.New(1, longest.Microseconds(), digits-1)}
}

// Record adds a duration. One below zero counts as zero.
func (h *Histogram) Record(d time.Duration) { h.RecordMany(d, 1) }

// RecordMany adds a duration n times.
func (h *Histogram) RecordMany(d time.Duration, n int64) {
	if h.counts == nil {
		h.counts = hdrhistogram.New(1, longest.Microseconds(), digits)
	}
	d = min(max(d, 0), longest)
	h.max = max(h.max, d)
	_ = h.counts.RecordValues(d.Round(time.Microsecond).Microseconds(), n) // in range, by the clamp
}

// Merge adds another histogram's values.
func (h *Histogram) Merge(other Histogram) {
	if other.counts != nil {
		h.RecordMany(other.max, 0)
		h.counts.Merge(other.counts)
	}
}

// Reset empties the histogram and keeps its memory.
func (h *Histogram) Reset() {
	if h.max = 0; h.counts != nil {
		h.counts.Reset()
	}
}

// Count is the number of values.
func (h Histogram) Count() int64 {
	if h.counts == nil {
		return 0
	}
	return h.counts.TotalCount()
}

// Max is the largest value, exactly.
func (h Histogram) Max() time.Duration { return h.max }

// Percentile takes p from 0 to 100, and errs upward by at most 0.1%. It is 0 when there are no values.
func (h Histogram) Percentile(p float64) time.Duration {
	if h.counts == nil {
		return 0
	}
	return min(time.Duration(h.counts.ValueAtPercentile(p))*time.Microsecond, h.max)
}

// Mean is 0 when there are no values.
func (h Histogram) Mean() time.Duration {
	if h.counts == nil {
		return 0
	}
	return time.Duration(h.counts.Mean() * float64(time.Microsecond))
}

type stored struct {
	// HDR is the standard compressed encoding, in base64.
	HDR string        `json:"hdr_us,omitempty"`
	Max time.Duration `json:"max_ns,omitempty"`
}

// MarshalJSON implements json.Marshaler.
func (h Histogram) MarshalJSON() ([]byte, error) {
	if h.counts == nil {
		return []byte("{}"), nil
	}
	encoded, err := h.counts.Encode(hdrhistogram.V2CompressedEncodingCookieBase)
	if err != nil {
		return nil, err
	}
	return json.Marshal(stored{string(encoded), h.max})
}

// UnmarshalJSON implements json.Unmarshaler.
func (h *Histogram) UnmarshalJSON(data []byte) error {
	var form stored
	err := json.Unmarshal(data, &form)
	if *h = (Histogram{max: form.Max}); err == nil && form.HDR != "" {
		h.counts, err = hdrhistogram.Decode([]byte(form.HDR))
	}
	return err
}
