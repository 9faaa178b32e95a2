package report

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"gatebench/bench/analysis"
	"gatebench/bench/record"
	"gatebench/gateways"
)

const (
	missing  = "–"
	megabyte = 1e6
)

// number shows about three significant digits, and all of a large whole number.
func number(value float64) string {
	switch size := math.Abs(value); {
	case math.IsNaN(value):
		return missing
	case size >= 999.5:
		return humanize.Comma(int64(math.Round(value)))
	case size >= 99.95 || value == 0:
		return fmt.Sprintf("%.0f", value)
	case size >= 9.995:
		return fmt.Sprintf("%.1f", value)
	case size >= 0.1:
		return fmt.Sprintf("%.2f", value)
	}
	return fmt.Sprintf("%.3f", value)
}

func whole(value float64) string {
	if math.IsNaN(value) {
		return missing
	}
	return humanize.Comma(int64(math.Round(value)))
}

// roughly keeps an estimate from looking measured.
func roughly(value float64) string {
	twoDigits, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'g', 2, 64), 64)
	return whole(twoDigits)
}

func percent(share float64) string {
	switch {
	case math.IsNaN(share):
		return missing
	case share >= 0.995 && share < 1:
		return fmt.Sprintf("%.2f%%", math.Floor(1e4*share)/100) // never rounded up to all
	case share != 0 && math.Abs(share) < 0.0995:
		return fmt.Sprintf("%.2g%%", 100*share)
	}
	return fmt.Sprintf("%.0f%%", 100*share)
}

// withSpread adds the wider side of a figure's interval, as benchstat does.
func withSpread(f analysis.Figure) string {
	if !f.HasInterval() || f.Median == 0 {
		return number(f.Median)
	}
	return fmt.Sprintf("%s ±%.0f%%", number(f.Median), 100*max(f.High-f.Median, f.Median-f.Low)/f.Median)
}

// printable keeps a gateway's output from driving the reader's terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, text)
}

// setup lists the settings that could be mistaken for effects of the model. Pool sizes are left out if they are swept.
func setup(s record.Subject, withPool bool) string {
	var parts []string
	add := func(applies bool, text string) {
		if applies {
			parts = append(parts, text)
		}
	}
	add(withPool && s.Replicas > 1, fmt.Sprint(s.Replicas, " replicas"))
	add(withPool && s.Workers > 0, fmt.Sprint(s.Workers, " workers"))
	if withPool && s.Queue != nil {
		add(true, fmt.Sprint("queue ", *s.Queue))
	}
	add(withPool && s.Loops > 0, english.Plural(s.Loops, "loop", ""))
	add(withPool && s.BackendLimit > 0, fmt.Sprint("limit ", s.BackendLimit))
	add(withPool && s.Gather > 0, fmt.Sprint("gather ", s.Gather))
	add(s.Stages != nil, strings.Join(s.Stages, ", "))
	add(s.Breaker, "breaker")
	add(s.Flow == gateways.FlowProxy, "proxy")
	add(s.Upstream == gateways.HTTP1, "HTTP/1.1")
	add(s.Upstream == gateways.H2C, "h2c")
	add(s.Front != "", s.Front+" in front")
	return strings.Join(parts, ", ")
}

// memory is anonymous memory, which is what a gateway costs, or RSS on a platform that lacks it.
func memory(points []*analysis.Point) (peak *analysis.Metric, name string) {
	for _, p := range points {
		if p.Of(analysis.AnonPeak).Exists() {
			return analysis.AnonPeak, "anonymous memory"
		}
	}
	return analysis.RSSPeak, "resident memory"
}
