// Package histogram holds durations to three significant digits, in a form that can be stored and merged.
package histogram

import (
	"encoding/json"
	"errors"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
)

const (
	digits  = 3
	longest = 48 * time.Hour
)

// Histogram is an HDR histogram of microseconds that also knows its true maximum. The zero value is empty.
type Histogram struct {
	// counts covers only as much range as it has needed. One that was read from JSON has just its bars,
	// until it is added to, because a long run holds thousands that are mostly empty.
	counts *hdrhistogram.Histogram
	bars   []bar
	coarse bool
	max    time.Duration
}

type bar struct{ micros, count int64 }

// Coarse makes one of two digits, which takes an eighth of the memory.
func Coarse() *Histogram { return &Histogram{coarse: true} }

func (h Histogram) empty() bool { return h.counts == nil && h.bars == nil }

func barsOf(counts *hdrhistogram.Histogram) (bars []bar) {
	for _, b := range counts.Distribution() {
		if b.Count > 0 {
			bars = append(bars, bar{b.From, b.Count})
		}
	}
	return bars
}

// reaching gives the counts in a form that can take a duration. Unless that is h's own, it is a copy.
func (h Histogram) reaching(d time.Duration) *hdrhistogram.Histogram {
	needed := max(d, h.max).Microseconds() + 1
	if h.counts != nil && h.counts.HighestTrackableValue() >= needed {
		return h.counts
	}
	const room = 4
	figures := digits
	if h.coarse {
		figures--
	}
	wider := hdrhistogram.New(1, room*needed, figures)
	h.addTo(wider)
	return wider
}

func (h Histogram) addTo(counts *hdrhistogram.Histogram) {
	if h.counts != nil {
		counts.Merge(h.counts)
	}
	for _, b := range h.bars {
		_ = counts.RecordValues(b.micros, b.count) // in range, as none is above the maximum
	}
}

// Record adds a duration. One below zero counts as zero.
func (h *Histogram) Record(d time.Duration) { h.RecordMany(d, 1) }

// RecordMany adds a duration n times.
func (h *Histogram) RecordMany(d time.Duration, n int64) {
	d = min(max(d, 0), longest)
	h.counts, h.bars, h.max = h.reaching(d), nil, max(h.max, d)
	_ = h.counts.RecordValues(d.Round(time.Microsecond).Microseconds(), n)
}

// Merge adds another histogram's values.
func (h *Histogram) Merge(other Histogram) {
	if !other.empty() {
		h.RecordMany(other.max, 0)
		other.addTo(h.counts)
	}
}

// Reset empties the histogram and keeps its memory.
func (h *Histogram) Reset() {
	if h.max, h.bars = 0, nil; h.counts != nil {
		h.counts.Reset()
	}
}

// Count is the number of values.
func (h Histogram) Count() (n int64) {
	if h.counts != nil {
		return h.counts.TotalCount()
	}
	for _, b := range h.bars {
		n += b.count
	}
	return n
}

// Max is the largest value, exactly.
func (h Histogram) Max() time.Duration { return h.max }

// Percentile takes p from 0 to 100, and errs upward by at most 0.1%. It is 0 when there are no values.
func (h Histogram) Percentile(p float64) time.Duration {
	if h.empty() {
		return 0
	}
	return min(time.Duration(h.reaching(0).ValueAtPercentile(p))*time.Microsecond, h.max)
}

// Mean is 0 when there are no values.
func (h Histogram) Mean() time.Duration {
	return time.Duration(h.reaching(0).Mean() * float64(time.Microsecond))
}

type stored struct {
	// HDR is the standard compressed encoding, in base64.
	HDR string        `json:"hdr_us,omitempty"`
	Max time.Duration `json:"max_ns,omitempty"`
}

// MarshalJSON implements json.Marshaler.
func (h Histogram) MarshalJSON() ([]byte, error) {
	if h.empty() {
		return []byte("{}"), nil
	}
	encoded, err := h.reaching(0).Encode(hdrhistogram.V2CompressedEncodingCookieBase)
	if err != nil {
		return nil, err
	}
	return json.Marshal(stored{string(encoded), h.max})
}

// UnmarshalJSON implements json.Unmarshaler.
func (h *Histogram) UnmarshalJSON(data []byte) error {
	var form stored
	if *h = (Histogram{}); json.Unmarshal(data, &form) != nil || form.Max < 0 || form.Max > longest {
		return errors.New("a histogram cannot be read")
	} else if form.HDR == "" {
		return nil
	}
	counts, err := hdrhistogram.Decode([]byte(form.HDR))
	if err == nil {
		*h = Histogram{bars: barsOf(counts), coarse: counts.SignificantFigures() < digits, max: form.Max}
	}
	return err
}
