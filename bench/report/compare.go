package report

import (
	"fmt"
	"slices"
	"strings"

	"gonum.org/v1/plot"

	"gatebench/bench/analysis"
)

// ComparisonChart is the chart of a comparison, in the newer run's folder.
const ComparisonChart = "charts/compare.svg"

// Limits are the regressions that a gate allows, as shares. A metric with no limit is not gated.
type Limits map[*analysis.Metric]float64

// Comparison is two runs, ready to be shown.
type Comparison struct {
	analysis.Comparison
	Limits Limits
}

func (c Comparison) exceeds(change analysis.Change) bool {
	limit, gated := c.Limits[change.Metric]
	return gated && change.Exceeds(limit)
}

func (c Comparison) outcome(change analysis.Change) string {
	switch limit, gated := c.Limits[change.Metric]; {
	case !gated:
		return ""
	case c.exceeds(change):
		return "FAIL"
	case change.Detectable > limit:
		return "pass, but noisier than the limit"
	}
	return "pass"
}

// Failures are the reasons for the gate to fail.
func (c Comparison) Failures() []string {
	failures := slices.Clone(c.Lost)
	for _, change := range c.Pooled {
		if c.exceeds(change) {
			failures = append(failures, fmt.Sprintf("%s: %s is %s worse, and the limit is %s", change.Gateway, metricNames[change.Metric], percent(change.Worsening()), percent(c.Limits[change.Metric])))
		}
	}
	return failures
}

// Untested lists the gateways that have no point with enough rounds.
func (c Comparison) Untested() (gateways []string) {
	for _, change := range c.Points {
		if !slices.Contains(gateways, change.Gateway) && !slices.ContainsFunc(c.Pooled, func(pooled analysis.Change) bool { return pooled.Gateway == change.Gateway }) {
			gateways = append(gateways, change.Gateway)
		}
	}
	return gateways
}

func signed(share float64) string { return fmt.Sprintf("%+.1f%%", 100*share) }

func changeCells(change analysis.Change) []string {
	if !change.Tested() {
		return []string{signed(change.Share), missing, missing, "too few rounds"}
	}
	finding := "no clear change"
	if change.Significant() && change.Worsening() > 0 {
		finding = "worse"
	} else if change.Significant() {
		finding = "better"
	}
	return []string{signed(change.Share), signed(change.Low) + " to " + signed(change.High), fmt.Sprintf("%.3f", change.P), finding}
}

// Terminal is every shared point, and then the pooled tests that a gate uses.
func (c Comparison) Terminal() (text string) {
	points := newTable("Each point", "gateway", "metric", "load", ">old", ">new", ">change", ">95% interval", ">p", "finding")
	for _, change := range c.Points {
		points.add(append([]string{change.Gateway, metricNames[change.Metric], where(change.Point), number(change.Old), number(change.New)}, changeCells(change)...)...)
	}
	points.Notes = []string{"Old and new are medians, in requests/s, µs and ms; changes are between means. A change in added latency is a share of the old value or of 1 ms, whichever is more."}
	pooled := newTable("Each gateway, over its points", "gateway", "metric", ">change", ">95% interval", ">p", "finding", ">smallest visible", "gate")
	for _, change := range c.Pooled {
		pooled.add(slices.Concat([]string{change.Gateway, metricNames[change.Metric]}, changeCells(change), []string{percent(change.Detectable), c.outcome(change)})...)
	}
	pooled.Notes = []string{"Smallest visible is the least change that this test would catch four times in five."}
	for _, t := range []*table{points, pooled} {
		if t.dropEmptyColumns(); len(t.Rows) > 0 {
			text += t.plain() + "\n"
		}
	}
	for _, lost := range c.Lost {
		text += wrap(lost) + "\n"
	}
	return strings.TrimRight(text, "\n") + "\n"
}

// Files is the chart: each gateway's pooled changes or, with too few rounds for that, its points'.
func (c Comparison) Files() ([]File, error) {
	changes := c.Pooled
	if changes == nil {
		changes = c.Points
	}
	var gateways []string
	for _, change := range changes {
		gateways = append(gateways, change.Gateway)
	}
	gateways = slices.Compact(gateways)
	ch := &chart{Name: "compare", Title: "Change from the old run to the new", y: axis{label: "% change"}}
	for i, m := range analysis.Gated {
		ch.x.ticks = append(ch.x.ticks, plot.Tick{Value: float64(i), Label: metricNames[m]})
	}
	for i, gateway := range gateways {
		l := line{label: gateway, style: assignStyles(gateways)[gateway], loose: true}
		for _, change := range changes {
			if x := float64(slices.Index(analysis.Gated, change.Metric)) + 0.6*((float64(i)+0.5)/float64(len(gateways))-0.5); change.Gateway == gateway {
				l.dots = append(l.dots, dot{x: x, y: 100 * change.Share, low: 100 * change.Low, high: 100 * change.High})
			}
		}
		ch.lines = append(ch.lines, l)
	}
	ch.lines = append(ch.lines, line{label: "no change", style: style{colour: grey}, guide: true, dots: []dot{plainDot(-0.4, 0), plainDot(float64(len(analysis.Gated))-0.6, 0)}})
	ch.prune()
	return renderCharts([]*chart{ch})
}
