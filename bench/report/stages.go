package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	"gonum.org/v1/plot"

	"gatebench/bench/analysis"
)

func change(value float64) string {
	if value > 0 {
		return "+" + number(value)
	}
	return number(value)
}

func withInterval(f analysis.Figure) string {
	if !f.HasInterval() {
		return change(f.Median)
	}
	return fmt.Sprintf("%s (%s to %s)", change(f.Median), number(f.Low), number(f.High))
}

func (r *Report) stages() *table {
	t := newTable("What the stages add", r.whereName(), "gateway", "stage", ">CPU µs/req", ">latency ms", ">hit rate", ">round trips/req", ">server µs/req")
	t.InTerminal = true
	for _, cost := range analysis.StageCosts(r.listed) {
		work := cost.Work()
		for i, w := range work {
			if i == len(work)-1 && cost.Without != nil {
				t.add(where(cost.Point), cost.Gateway, w.Stage, withInterval(cost.CPU), change(cost.Latency.Median), percent(w.HitRate), number(w.RoundTrips), median(cost.Point, analysis.StoreCPU))
			} else if cost.Without == nil && (w.HitRate >= 0 || w.RoundTrips > 0) {
				t.add(where(cost.Point), cost.Gateway, w.Stage, missing, missing, percent(w.HitRate), number(w.RoundTrips), missing)
			}
		}
	}
	t.Notes = []string{"CPU and latency are beyond those of the same gateway without that stage, round by round, with any 95% interval in brackets. " +
		"Round trips are to Redis, Postgres, OPA or OpenSearch, and server CPU is of those that the harness started."}
	return t
}

// comparedStages are the costs at the highest load, by stage.
func (r *Report) comparedStages() (byStage [][]analysis.StageCost) {
	levels := analysis.GroupBy(r.listed, analysis.ByLevel)
	if len(levels) == 0 || len(r.summary.Run.Variants) > 1 || r.summary.Run.Search {
		return nil
	}
	// The last with full rounds, as a curve's points have only one.
	rounds := func(points []*analysis.Point) int { return len(points[0].Trials) }
	slices.Reverse(levels)
	for _, cost := range analysis.StageCosts(slices.MaxFunc(levels, func(a, b []*analysis.Point) int { return rounds(a) - rounds(b) })) {
		if !cost.CPU.Exists() {
			continue
		}
		i := slices.IndexFunc(byStage, func(costs []analysis.StageCost) bool { return costs[0].Stage == cost.Stage })
		if i < 0 {
			i, byStage = len(byStage), append(byStage, nil)
		}
		byStage[i] = append(byStage[i], cost)
	}
	return byStage
}

func stageSentences(byStage [][]analysis.StageCost) (sentences []string) {
	for _, costs := range byStage {
		var each, unclear []string
		for _, c := range slices.SortedFunc(slices.Values(costs), func(a, b analysis.StageCost) int { return cmp.Compare(a.CPU.Median, b.CPU.Median) }) {
			if each = append(each, fmt.Sprintf("%s µs on %s", change(c.CPU.Median), c.Without.Gateway)); c.CPU.HasInterval() && !c.Clear() {
				unclear = append(unclear, c.Without.Gateway)
			}
		}
		sentence := fmt.Sprintf("At %v, %s changed the CPU per request by %s.", costs[0].Level, costs[0].Stage, english.WordSeries(each, "and"))
		if len(unclear) == len(costs) {
			sentence += " The rounds cannot tell any of these from nothing."
		} else if unclear != nil {
			sentence += " On " + english.WordSeries(unclear, "and") + " the rounds cannot tell that from nothing."
		}
		latencies := make([]float64, len(costs))
		for i, c := range costs {
			latencies[i] = c.Latency.Median
		}
		span := slices.Compact([]string{change(slices.Min(latencies)), change(slices.Max(latencies))})
		sentences = append(sentences, sentence, "It changed the median latency by "+strings.Join(span, " to ")+" ms.")
	}
	return sentences
}

func (r *Report) stageCharts() []*chart {
	cpu := &chart{Name: "stage-cpu", Title: "CPU that each stage adds", y: axis{label: "µs per ok reply"}}
	latency := &chart{Name: "stage-latency", Title: "Latency that each stage adds", y: axis{label: "ms at the median"}}
	var models []string
	for i, costs := range r.comparedStages() {
		look := style{colours[(i+4)%len(colours)], shapes[(i+4)%len(shapes)]}
		lines := [2]line{{label: costs[0].Stage, style: look, loose: true}, {label: costs[0].Stage, style: look, loose: true}}
		for _, c := range costs {
			if !slices.Contains(models, c.Subject.Model) {
				models = append(models, c.Subject.Model)
			}
			for j, f := range []analysis.Figure{c.CPU, c.Latency} {
				lines[j].dots = append(lines[j].dots, dot{float64(slices.Index(models, c.Subject.Model)) + 0.08*float64(i), f.Median, f.Low, f.High, c.LowerBound()})
			}
		}
		cpu.lines, latency.lines = append(cpu.lines, lines[0]), append(latency.lines, lines[1])
	}
	for _, c := range []*chart{cpu, latency} {
		for i, model := range models {
			c.x.ticks = append(c.x.ticks, plot.Tick{Value: float64(i), Label: model})
		}
		c.lines = append(c.lines, line{label: "no change", style: style{colour: grey}, guide: true, dots: []dot{plainDot(-0.3, 0), plainDot(float64(len(models))-0.7, 0)}})
	}
	return []*chart{cpu, latency}
}
