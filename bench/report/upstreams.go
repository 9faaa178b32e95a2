package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"gatebench/bench/analysis"
	"gatebench/bench/load"
	"gatebench/bench/record"
)

// What a run shows of backends that limit their callers, and of those that are sources.

func having(points []*analysis.Point, m *analysis.Metric) []*analysis.Point {
	return slices.DeleteFunc(slices.Clone(points), func(p *analysis.Point) bool { return !p.Of(m).Exists() })
}

func (r *Report) upstreamLimits() *table {
	t := newTable("The backends' own limits", r.whereName(), "gateway", ">calls/s", ">429s", ">first 429 at call")
	t.InTerminal = true
	for _, p := range having(r.listed, analysis.Limited) {
		t.add(where(p), p.Gateway, median(p, analysis.BackendCalls), whole(p.Of(analysis.Limited).Median), whole(p.Of(analysis.FirstLimited).Median))
	}
	t.Notes = []string{"The first 429 counts calls from the start of the warm-up; the rest cover the window."}
	return t
}

func limitSentences(points []*analysis.Point) (sentences []string) {
	for _, p := range points {
		outcome := "and got no 429"
		if first := p.Of(analysis.FirstLimited); first.Exists() {
			outcome = fmt.Sprintf("and got its first 429 at call %s", whole(first.Median))
		}
		sentences = append(sentences, fmt.Sprintf("%v made %s calls a second, %s.", p, median(p, analysis.BackendCalls), outcome))
	}
	return sentences
}

func (r *Report) sources() *table {
	t := newTable("The source, and freshness", r.whereName(), "gateway", ">reads ok", ">calls for reads", ">refreshes", ">stale reads", ">p99 staleness ms", ">ready in s")
	t.InTerminal = true
	for _, p := range having(r.listed, analysis.SourceReads) {
		t.add(where(p), p.Gateway, percent(1-p.ErrorShare()), whole(p.Of(analysis.SourceReads).Median), whole(p.Of(analysis.SourceRefreshes).Median),
			percent(p.Of(analysis.StaleShare).Median), median(p, analysis.StalenessP99), median(p, analysis.Startup))
	}
	t.Notes = []string{"The source counts the calls. Refreshes are a persistent cache's own, for webhooks and sweeps. " +
		"A read is stale if its document had changed before it was sent, and its staleness is by how long."}
	return t
}

func sourceSentences(points []*analysis.Point) (sentences []string) {
	for _, p := range points {
		sentence := fmt.Sprintf("%v answered %s of the reads, with %s calls to the source for them", p, percent(1-p.ErrorShare()), whole(p.Of(analysis.SourceReads).Median))
		if stale := p.Of(analysis.StaleShare); stale.Exists() {
			sentence += fmt.Sprintf("; %s of its answers were stale", percent(stale.Median))
		}
		sentences = append(sentences, sentence+".")
	}
	return sentences
}

func (r *Report) sourceCharts(points []*analysis.Point) []*chart {
	if len(having(points, analysis.SourceReads)) == 0 {
		return nil
	}
	return []*chart{
		r.timeChart(points, "success", "Reads that succeeded", axis{label: "%", fromZero: true}, perSlice(func(s load.Slice) float64 {
			return 100 * float64(s.OK) / float64(s.OK+s.Failed)
		})),
		r.timeChart(points, "source-calls", "Calls to the source", axis{label: "calls/s, for reads and refreshes", fromZero: true}, sourceCalls),
		r.timeChart(points, "staleness", "Mean staleness of answers", axis{label: "ms since the document changed", fromZero: true}, perSlice(func(s load.Slice) float64 {
			return s.Staleness.Seconds() * 1e3 / cmp.Or(float64(s.OK), math.NaN())
		})),
	}
}

func sourceCalls(t *record.Trial) (dots []dot) {
	if len(t.Mocks) == 0 || t.Mocks[0].Span == 0 {
		return nil
	}
	span, counts := t.Mocks[0].Span, t.Mocks[0].Timeline
	for i := range int(t.Setup.Window / span) {
		calls := 0.0
		if i < len(counts) {
			calls = float64(counts[i])
		}
		dots = append(dots, plainDot((float64(i)+0.5)*span.Seconds(), calls/span.Seconds()))
	}
	return dots
}
