package report

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/plot"

	"gatebench/bench/analysis"
	"gatebench/bench/load"
	"gatebench/bench/monitor"
	"gatebench/bench/record"
)

// focus is the points that the charts of a single load show: the headline's, or else the highest load's.
func (r *Report) focus() []*analysis.Point {
	variants := analysis.GroupBy(r.listed, analysis.ByVariant)
	if len(variants) == 0 {
		return nil
	}
	variant := variants[len(variants)/2]
	if r.summary.Run.Search {
		return slices.DeleteFunc(variant, func(p *analysis.Point) bool { return p.Purpose != record.Hold })
	}
	if headline := analysis.Headline(variant); len(headline) == len(analysis.GroupBy(variant, analysis.ByGateway)) && len(variant[0].Setup.Events) == 0 {
		return headline
	}
	levels := analysis.GroupBy(variant, analysis.ByLevel)
	return levels[len(levels)-1]
}

func at(points []*analysis.Point) string {
	if points[0].Purpose == record.Hold {
		return strings.TrimSuffix(" at capacity, "+points[0].Params.String(), ", ")
	}
	return strings.TrimSuffix(" at "+points[0].Level.String()+", "+points[0].Params.String(), ", ")
}

// percentiles stretches the tail, a step for each further nine. A line ends where its requests run out.
func (r *Report) percentiles(points []*analysis.Point) *chart {
	c := &chart{Name: "percentiles", Title: "Latency of successes" + at(points), y: axis{label: "ms from the scheduled send", mayBeLog: true}, x: axis{label: "percentile"}}
	c.x.ticks = []plot.Tick{{Value: math.Log10(2), Label: "50"}}
	for nines, label := range []string{"90", "99", "99.9", "99.99", "99.999"} {
		c.x.ticks = append(c.x.ticks, plot.Tick{Value: float64(nines + 1), Label: label})
	}
	for _, p := range points {
		l := line{label: legendLabel([]*analysis.Point{p}), style: r.styles[p.Gateway]}
		for step := 1; step <= 20; step++ {
			x := max(float64(step)/4, math.Log10(2))
			l.dots = append(l.dots, dot{x, supported(p.Tally.Latency, 100*(1-math.Pow(10, -x))), math.NaN(), math.NaN(), p.LowerBound()})
		}
		c.lines = append(c.lines, l)
	}
	return c
}

// timeChart shows each gateway's first round.
func (r *Report) timeChart(points []*analysis.Point, name, title string, y axis, dots func(*record.Trial) []dot) *chart {
	c := &chart{Name: name + "-over-time", Title: title + at(points), x: axis{label: "seconds from the start of the window"}, y: y}
	for _, p := range points {
		own := slices.DeleteFunc(dots(p.Trials[0]), func(d dot) bool { return d.x < -points[0].Setup.Window.Seconds()/2 || d.x > p.Setup.Window.Seconds() })
		c.lines = append(c.lines, line{label: legendLabel([]*analysis.Point{p}), style: r.styles[p.Gateway], dots: own})
	}
	for _, event := range points[0].Setup.Events {
		c.bands = append(c.bands, [2]float64{event.At.Seconds(), cmp.Or(event.Until, event.At).Seconds()})
	}
	return c
}

func (r *Report) overTime(points []*analysis.Point) (charts []*chart) {
	add := func(name, title string, y axis, dots func(*record.Trial) []dot) *chart {
		charts = append(charts, r.timeChart(points, name, title, y, dots))
		return charts[len(charts)-1]
	}
	if charts = r.sourceCharts(points); len(points[0].Setup.Events) > 0 {
		add("goodput", "Goodput", axis{label: "ok replies/s", fromZero: true}, perSlice(func(s load.Slice) float64 { return float64(s.OK) / s.Length.Seconds() }))
		add("errors", "Failures", axis{label: "failed requests/s", fromZero: true}, perSlice(func(s load.Slice) float64 { return float64(s.Failed) / s.Length.Seconds() }))
		add("latency", "p99 latency of successes", axis{label: "ms from the scheduled send", fromZero: true, mayBeLog: true}, perSlice(func(s load.Slice) float64 {
			return cmp.Or(s.P99.Seconds()*1e3, math.NaN())
		}))
	}
	cpu := add("cpu", "CPU", axis{label: "% of one core", fromZero: true}, func(t *record.Trial) []dot { return busy(t.Replicas...) })
	busiest := slices.MaxFunc(points, func(a, b *analysis.Point) int { return cmp.Compare(a.Trials[0].Driver.CPU, b.Trials[0].Driver.CPU) }).Trials[0]
	rig := slices.DeleteFunc(busy(busiest.Driver, busiest.MockUsage), func(d dot) bool {
		return math.Abs(d.x-busiest.Setup.Window.Seconds()/4) > 0.75*busiest.Setup.Window.Seconds()
	})
	cpu.lines = append(cpu.lines, line{label: "driver and mocks, at their busiest", style: style{colour: grey}, guide: true, dots: rig})

	peak, memoryName := memory(points)
	add("memory", strings.ToUpper(memoryName[:1])+memoryName[1:], axis{label: "MB", fromZero: true}, func(t *record.Trial) []dot {
		return summed(t.Replicas, func(s monitor.Sample) float64 {
			if peak == analysis.RSSPeak {
				return float64(s.RSS) / megabyte
			}
			return float64(s.Anon) / megabyte
		}, false)
	})
	return charts
}

func perSlice(of func(load.Slice) float64) func(*record.Trial) []dot {
	return func(t *record.Trial) (dots []dot) {
		for _, s := range t.Load.Timeline {
			dots = append(dots, plainDot((s.End-s.Length/2).Seconds(), of(s)))
		}
		return dots
	}
}

// summed adds groups sample by sample. A group that has died counts for nothing, unless its figure is a running total.
func summed(usages []monitor.Usage, of func(monitor.Sample) float64, runningTotal bool) (dots []dot) {
	if len(usages) == 0 {
		return nil
	}
	for i, first := range usages[0].Samples {
		sum := 0.0
		for _, u := range usages {
			if i < len(u.Samples) || runningTotal && len(u.Samples) > 0 {
				sum += of(u.Samples[min(i, len(u.Samples)-1)])
			}
		}
		dots = append(dots, plainDot(first.At.Seconds(), sum))
	}
	return dots
}

func busy(usages ...monitor.Usage) (dots []dot) {
	totals := summed(usages, func(s monitor.Sample) float64 { return s.CPU.Seconds() }, true)
	for i := 1; i < len(totals)-1; i++ {
		from, to := totals[i-1], totals[i]
		dots = append(dots, plainDot((from.x+to.x)/2, 100*max(to.y-from.y, 0)/(to.x-from.x)))
	}
	return dots
}
