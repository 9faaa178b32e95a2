package report

import (
	"math"

	"github.com/dustin/go-humanize"
	"gonum.org/v1/plot"
)

// axis describes one axis of a chart.
type axis struct {
	label string
	// mayBeLog makes it logarithmic if its values span more than a factor of logSpan.
	mayBeLog bool
	// fromZero starts a linear axis at zero.
	fromZero bool
	// ticks, if given, are all the ticks.
	ticks []plot.Tick
}

const logSpan = 12

func tickLabel(value float64) string {
	if math.Abs(value) >= 10_000 {
		scaled, prefix := humanize.ComputeSI(value)
		return humanize.Ftoa(scaled) + prefix
	}
	return humanize.Commaf(math.Round(value*1e6) / 1e6)
}

// fit sets an axis up for the values on it, and returns what puts a value in its place. The library's
// log scale is not used: it panics on zero, which here goes at the axis, and it misplaces the axis's label.
func (a axis) fit(target *plot.Axis, values []float64) (place func(float64) float64) {
	low, high, lowestPositive := math.Inf(1), math.Inf(-1), math.Inf(1)
	for _, value := range values {
		if low, high = min(low, value), max(high, value); value > 0 {
			lowestPositive = min(lowestPositive, value)
		}
	}
	target.Label.Text = a.label
	if a.mayBeLog && high > logSpan*lowestPositive {
		const margin = 1.2
		low, high = lowestPositive/margin, high*margin
		target.Min, target.Max, target.Tick.Marker = math.Log10(low), math.Log10(high), plot.ConstantTicks(logTicks(low, high))
		target.Label.Text += ", log scale"
		return func(value float64) float64 { return math.Log10(max(value, low)) }
	}
	if a.fromZero {
		low = min(low, 0)
	}
	margin := (high - low) * 0.05
	if margin == 0 {
		margin = max(math.Abs(high)*0.1, 0.5)
	}
	if target.Min, target.Max = low-margin, high+margin; a.fromZero && low == 0 {
		target.Min = 0
	}
	if target.Tick.Marker = plot.TickerFunc(linearTicks); a.ticks != nil {
		target.Tick.Marker = plot.ConstantTicks(a.ticks)
	}
	return func(value float64) float64 { return min(max(value, target.Min), target.Max) }
}

// The library's own ticks are too sparse to read values from.

func linearTicks(low, high float64) (ticks []plot.Tick) {
	const most = 8
	step := math.Pow(10, math.Floor(math.Log10((high-low)/most)))
	for _, factor := range []float64{2, 2.5, 2} {
		if (high-low)/step > most {
			step *= factor
		}
	}
	for i := math.Ceil(low / step); i*step <= high; i++ {
		ticks = append(ticks, plot.Tick{Value: i * step, Label: tickLabel(i*step + 0)})
	}
	return ticks
}

func logTicks(low, high float64) (ticks []plot.Tick) {
	factors := []float64{1, 2, 5}
	if high/low > 3000 {
		factors = factors[:1]
	}
	for decade := math.Floor(math.Log10(low)); math.Pow(10, decade) <= high; decade++ {
		for _, factor := range factors {
			if value := factor * math.Pow(10, decade); value >= low && value <= high {
				ticks = append(ticks, plot.Tick{Value: math.Log10(value), Label: tickLabel(value)})
			}
		}
	}
	return ticks
}
