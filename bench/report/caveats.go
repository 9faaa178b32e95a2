package report

import (
	"fmt"
	"slices"

	"gatebench/bench/analysis"
	"gatebench/bench/record"
	"gatebench/gateways"
)

// caveats are what a reader could otherwise take for an effect of the models.
func (r *Report) caveats() (sentences []string) {
	var h2c, others []*analysis.Point
	for _, points := range analysis.GroupBy(r.listed, analysis.ByGateway) {
		if i := slices.IndexFunc(points, func(p *analysis.Point) bool { return p.Verdict == analysis.Failed }); i >= 0 {
			sentences = append(sentences, fmt.Sprintf("%v failed: %s.", points[i], points[i].Reason))
		}
		if i := slices.IndexFunc(points[0].Trials, func(t *record.Trial) bool { return t.Unmeasured != "" }); i >= 0 {
			sentences = append(sentences, fmt.Sprintf("The CPU and memory of %s are not known: %s.", points[0].Gateway, points[0].Trials[i].Unmeasured))
		}
		if points[0].Subject.Upstream == gateways.H2C {
			h2c = append(h2c, points[0])
		} else {
			others = append(others, points[0])
		}
	}
	crowded := slices.DeleteFunc(slices.Clone(r.listed), func(p *analysis.Point) bool {
		return !slices.ContainsFunc(p.Trials, func(t *record.Trial) bool { return t.Crowded })
	})
	if len(crowded) > 0 {
		sentences = append(sentences, fmt.Sprintf("Another gatebench was running on this machine during %d of the %d points, which may have disturbed their figures.", len(crowded), len(r.listed)))
	}
	if h2c != nil && others != nil {
		sentences = append(sentences, names(h2c)+" called the backends over HTTP/2 (h2c), and the rest over HTTP/1.1; that is not an effect of the model.")
	}
	if slices.ContainsFunc(r.listed, func(p *analysis.Point) bool { return p.Setup.SharedWithRig }) {
		sentences = append(sentences, "The gateways shared their CPUs with the rig.")
	}
	if len(h2c)+len(others) > 1 && !slices.ContainsFunc(r.listed, func(p *analysis.Point) bool { return len(p.Trials) >= analysis.MinRounds }) && !r.summary.Run.Search {
		sentences = append(sentences, fmt.Sprintf("With fewer than %d rounds, none of these differences has been tested for significance.", analysis.MinRounds))
	}
	return sentences
}
