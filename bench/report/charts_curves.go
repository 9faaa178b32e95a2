package report

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/plot"

	"gatebench/bench/analysis"
	"gatebench/bench/record"
	"gatebench/bench/scenario"
)

// charts are those that have something to show. A new chart is one more entry here, or in view.curves.
func (r *Report) charts() (charts []*chart) {
	if r.comparedStages() != nil {
		charts = r.stageCharts()
	}
	// Beside those, curves of a single load would say nothing new.
	if charts == nil || len(analysis.GroupBy(r.listed, analysis.ByLevel)) > 1 {
		for _, v := range r.views() {
			charts = append(charts, v.curves(r.styles)...)
		}
	}
	charts = append(charts, r.sweptCapacity(), r.winnerMap())
	if focus := r.focus(); len(focus) > 0 {
		if over := r.overTime(focus); len(focus[0].Setup.Events) > 0 {
			charts = append(over, r.percentiles(focus))
		} else {
			charts = append(append(charts, r.percentiles(focus)), over...)
		}
	}
	return slices.DeleteFunc(charts, func(c *chart) bool { return c == nil || !c.prune() })
}

// view is points that differ along one axis.
type view struct {
	points []*analysis.Point
	axis   axis
	x      func(*analysis.Point) float64
	// suffix tells its files from another view's, and within says what is held still.
	suffix, within string
}

// maxViews bounds the charts of a sweep over two keys or several loads.
const maxViews = 4

func (r *Report) views() (views []view) {
	s := r.summary
	if len(s.Points) == 0 {
		return nil
	}
	if len(s.Run.Variants) < 2 {
		label := "offered load (requests/s)"
		if s.Points[0].Level.Users > 0 {
			label = "users"
		}
		return []view{{points: s.Points, axis: axis{label: label, mayBeLog: s.Points[0].Level.Users > 0 || s.Run.Search, fromZero: true}, x: func(p *analysis.Point) float64 { return p.Level.Amount() }}}
	}
	swept, position := r.sweptAxis(0)
	held := func(p *analysis.Point) string {
		load := "at " + p.Level.String()
		if p.Purpose == record.Hold {
			load = "at capacity"
		} else if strings.HasPrefix(swept.label, "load.rates") || strings.HasPrefix(swept.label, "load.users") {
			load = ""
		}
		return strings.TrimSpace(load + " " + p.Params[1:].String())
	}
	groups := analysis.GroupBy(slices.DeleteFunc(slices.Clone(r.listed), func(p *analysis.Point) bool { return len(p.Params) == 0 }), held)
	for i, points := range groups[max(len(groups)-maxViews, 0):] {
		v := view{points: points, axis: swept, x: func(p *analysis.Point) float64 { return position(p.Params) }, within: held(points[0])}
		if i > 0 {
			v.suffix = fmt.Sprint("-", i+1)
		}
		views = append(views, v)
	}
	return views
}

// sweptAxis spaces a swept key's values evenly, in the order given, as they may be of any kind.
func (r *Report) sweptAxis(key int) (a axis, position func(scenario.Params) float64) {
	const mostLabels = 10
	positions := map[string]float64{}
	for _, params := range r.summary.Run.Variants {
		if _, seen := positions[params[key].Value]; !seen {
			positions[params[key].Value] = float64(len(a.ticks))
			a.label, a.ticks = params[key].Key, append(a.ticks, plot.Tick{Value: float64(len(a.ticks)), Label: fmt.Sprintf("%.16s", params[key].Value)})
		}
	}
	for i := range a.ticks {
		if i%((len(a.ticks)-1)/mostLabels+1) != 0 {
			a.ticks[i].Label = ""
		}
	}
	return a, func(params scenario.Params) float64 { return positions[params[key].Value] }
}

func (v view) curves(styles map[string]style) []*chart {
	peak, memoryName := memory(v.points)
	curve := func(name, title string, y axis, m *analysis.Metric, scale float64) *chart {
		c := &chart{Name: name + v.suffix, Title: strings.TrimSpace(title + " " + v.within), x: v.axis, y: y}
		for _, points := range analysis.GroupBy(v.points, analysis.ByGateway) {
			l := line{label: legendLabel(points), style: styles[points[0].Gateway]}
			for _, p := range points {
				f := p.Of(m)
				l.dots = append(l.dots, dot{v.x(p), f.Median / scale, f.Low / scale, f.High / scale, p.LowerBound()})
			}
			c.lines = append(c.lines, l)
		}
		return c
	}
	goodput := curve("goodput", "Goodput", axis{label: "ok replies/s", fromZero: true, mayBeLog: v.axis.mayBeLog}, analysis.Goodput, 1)
	if first, last := v.points[0].Level.Rate, v.points[len(v.points)-1].Level.Rate; v.axis.ticks == nil && first < last {
		goodput.lines = append(goodput.lines, line{label: "all that was offered", style: style{colour: grey}, guide: true, dots: []dot{plainDot(first, first), plainDot(last, last)}})
	}
	return append([]*chart{
		curve("cpu", "CPU per request", axis{label: "µs of CPU per ok reply", fromZero: true, mayBeLog: true}, analysis.CPUPerRequest, 1),
		curve("memory", "Peak "+memoryName, axis{label: "MB", fromZero: true}, peak, megabyte),
		goodput,
		curve("latency", "p99 latency of successes", axis{label: "ms from the scheduled send", fromZero: true, mayBeLog: true}, analysis.P99, 1),
		curve("added-latency", "Median latency added by the gateway", axis{label: "ms", fromZero: true, mayBeLog: true}, analysis.AddedLatency, 1),
	}, v.targetCurves(styles)...)
}

// targetCurves show how one kind of request fares beside the others.
func (v view) targetCurves(styles map[string]style) (charts []*chart) {
	const mostTargets = 3
	byTarget := map[string]*chart{}
	for _, points := range analysis.GroupBy(v.points, analysis.ByGateway) {
		dots := map[string][]dot{}
		for _, p := range points {
			for _, part := range p.Targets() {
				if dots[part.Name] = append(dots[part.Name], dot{v.x(p), part.P99.Median, part.P99.Low, part.P99.High, p.LowerBound()}); byTarget[part.Name] == nil {
					byTarget[part.Name] = &chart{
						Name: fmt.Sprint("target-", len(charts)+1, v.suffix), Title: strings.TrimSpace("p99 latency of " + part.Name + " " + v.within),
						x: v.axis, y: axis{label: "ms from the scheduled send", fromZero: true, mayBeLog: true},
					}
					charts = append(charts, byTarget[part.Name])
				}
			}
		}
		for name, own := range dots {
			byTarget[name].lines = append(byTarget[name].lines, line{label: legendLabel(points), style: styles[points[0].Gateway], dots: own})
		}
	}
	if len(charts) > mostTargets {
		return nil
	}
	return charts
}

func (r *Report) sweptCapacity() *chart {
	s := r.summary
	if !s.Run.Search || len(s.Run.Variants) < 2 || len(s.Run.Variants[0]) > 1 {
		return nil
	}
	swept, position := r.sweptAxis(0)
	c := &chart{Name: "capacity", Title: "Capacity within the SLO", x: swept, y: axis{label: "requests/s", fromZero: true, mayBeLog: true}}
	for _, points := range analysis.GroupBy(r.listed, analysis.ByGateway) {
		l := line{label: legendLabel(points), style: r.styles[points[0].Gateway]}
		for _, capacity := range s.Capacities {
			if capacity.Gateway == points[0].Gateway && capacity.Best != nil {
				l.dots = append(l.dots, dot{position(capacity.Params), capacity.Best.Level.Rate, math.NaN(), math.NaN(), capacity.AtLeast()})
			}
		}
		c.lines = append(c.lines, l)
	}
	return c
}

// winnerMap shows, for two swept keys, who did best at each variant's highest load.
func (r *Report) winnerMap() *chart {
	if variants := r.summary.Run.Variants; len(variants) < 2 || len(variants[0]) < 2 {
		return nil
	}
	across, column := r.sweptAxis(0)
	up, row := r.sweptAxis(1)
	c := &chart{Name: "winners", Title: "Who wins where", x: across, y: up}
	for _, variant := range analysis.GroupBy(r.listed, analysis.ByVariant) {
		levels := analysis.GroupBy(variant, analysis.ByLevel)
		ranking, m := analysis.Contest(levels[len(levels)-1])
		box := cell{x: column(variant[0].Params), y: row(variant[0].Params), label: "tie", colour: grey}
		switch {
		case ranking.Leaders == 0:
			box.label = "all failed"
		case r.summary.Run.Search && slices.ContainsFunc(r.summary.Capacities, func(c analysis.Capacity) bool {
			return c.AtLeast() && slices.Equal(c.Params, variant[0].Params) && c.Gateway != ranking.Points[0].Gateway
		}):
			box.label = "rig-limited"
		case ranking.Leaders == 1:
			winner := ranking.Points[0].Gateway
			box.label, box.colour = winner+"\n("+strings.Fields(metricNames[m])[0]+")", r.styles[winner].colour
		}
		c.cells = append(c.cells, box)
	}
	return c
}
