package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"gatebench/bench/analysis"
)

// answer says in plain words who did best at what, by how much, and what limited the others.
func (r *Report) answer() (sentences []string) {
	s := r.summary
	if s.Finished < s.Run.Planned {
		sentences = append(sentences, fmt.Sprintf("This run is incomplete: %d of its %d trials have a record.", s.Finished, s.Run.Planned))
	} else if !s.Complete() && s.Run.Search {
		sentences = append(sentences, "This run is incomplete, so a search that held no rate may only have been cut short.")
	} else if !s.Complete() {
		sentences = append(sentences, "This run is incomplete.")
	}
	sentences = append(sentences, s.Damaged...)
	if noise := s.Noise(); noise != "" {
		sentences = append(sentences, "The machine was noisy, which raises CPU and latency and lowers capacity: "+noise+".")
	}
	switch variants := analysis.GroupBy(r.listed, analysis.ByVariant); {
	case len(s.Points) == 0:
		return append(sentences, "No gateway has been measured.")
	case len(s.Run.Variants) > 1 && s.Run.Search:
		sentences = append(sentences, r.sweptCapacities()...)
	case len(s.Run.Variants) > 1:
		sentences = append(sentences, sweepWinners(variants)...)
	case s.Run.Search:
		sentences = append(sentences, capacityWinner(s.Capacities))
		sentences = append(sentences, capacityLimits(s.Capacities)...)
	case len(r.listed) == 0:
	case len(having(r.listed, analysis.SourceReads)) > 0 && len(r.listed[0].Setup.Events) > 0:
		sentences = append(sentences, sourceSentences(having(r.listed, analysis.SourceReads))...)
	case len(having(r.listed, analysis.Limited)) > 0:
		sentences = append(sentences, limitSentences(having(r.listed, analysis.Limited))...)
	case len(r.listed[0].Setup.Events) > 0:
		sentences = append(sentences, r.eventOutcomes()...)
	case r.comparedStages() != nil:
		sentences = slices.Concat(sentences, stageSentences(r.comparedStages()), limits(r.listed))
	default:
		sentences = append(append(sentences, headline(r.listed)...), limits(r.listed)...)
	}
	return append(sentences, r.caveats()...)
}

func names(points []*analysis.Point) string {
	var all []string
	for _, p := range points {
		all = append(all, p.Gateway)
	}
	return english.WordSeries(all, "and")
}

func headline(variant []*analysis.Point) []string {
	points := analysis.Headline(variant)
	if points == nil {
		levels := analysis.GroupBy(variant, analysis.ByLevel)
		return []string{"No load was carried by all. " + contest("At "+levels[0][0].Level.String(), levels[0])}
	}
	first := points[0]
	if len(points) == 1 {
		return []string{alone(first)}
	}
	who := "all"
	if len(points) < len(analysis.GroupBy(variant, analysis.ByGateway)) {
		who = names(points)
	}
	opening := fmt.Sprintf("At %v, the highest load that %s carried in %s:", first.Level, who, english.Plural(len(first.Trials), "round", ""))
	peak, memoryName := memory(points)
	sentences := []string{opening}
	if first.Level.Users > 0 {
		sentences = append(sentences, lead(analysis.Rank(points, analysis.Goodput), analysis.Goodput, "the most goodput", 1, " requests a second"))
	}
	sentences = append(sentences,
		lead(analysis.Rank(points, analysis.CPUPerRequest), analysis.CPUPerRequest, "the least CPU", 1, " µs a request"),
		lead(analysis.Rank(points, peak), peak, "the least "+memoryName, megabyte, " MB at peak"),
		lead(analysis.Rank(points, analysis.AddedLatency), analysis.AddedLatency, "the least added latency", 1, " ms"),
	)
	return slices.DeleteFunc(sentences, func(sentence string) bool { return sentence == "" })
}

func alone(p *analysis.Point) string {
	sentence := fmt.Sprintf("%s carried %v, with a median latency of %s ms and a p99 of %s ms", p.Gateway, p.Level, number(p.Of(analysis.P50).Median), number(p.Of(analysis.P99).Median))
	if peak, memoryName := memory([]*analysis.Point{p}); p.Of(analysis.CPUPerRequest).Exists() {
		sentence += fmt.Sprintf(", using %s µs of CPU a request and %s MB of %s", number(p.Of(analysis.CPUPerRequest).Median), number(p.Of(peak).Median/megabyte), memoryName)
	}
	return sentence + "."
}

// lead names the leaders of a ranking, and sets them against the next and the last.
func lead(ranking analysis.Ranking, m *analysis.Metric, best string, scale float64, unit string) string {
	if len(ranking.Points) < 2 {
		return ""
	}
	value := func(p *analysis.Point) float64 { return p.Of(m).Median / scale }
	leaders, rest := ranking.Points[:ranking.Leaders], ranking.Points[ranking.Leaders:]
	top := value(leaders[0])
	sentence := fmt.Sprintf("%s had %s, %s%s", names(leaders), best, number(top), unit)
	if len(leaders) > 1 {
		span := slices.Compact([]string{number(top), number(value(leaders[len(leaders)-1]))})
		sentence = fmt.Sprintf("%s tied for %s, at %s%s", names(leaders), best, strings.Join(span, " to "), unit)
	}
	if len(rest) > 2 {
		rest = []*analysis.Point{rest[0], rest[len(rest)-1]}
	}
	var others []string
	for _, p := range rest {
		other := fmt.Sprintf("%s had %s", p.Gateway, number(value(p)))
		if top > 0 {
			other += fmt.Sprintf(" (%.2f×)", value(p)/top)
		}
		others = append(others, other)
	}
	if others != nil {
		sentence += "; " + strings.Join(others, " and ")
	}
	return sentence + "."
}

func contest(where string, points []*analysis.Point) string {
	ranking, m := analysis.Contest(points)
	switch {
	case len(ranking.Points) == 0:
		return where + ", every gateway failed."
	case len(ranking.Points) == 1:
		p := ranking.Points[0]
		return fmt.Sprintf("%s, %s got through %s requests a second, with a p99 of %s ms (%s).", where, p.Gateway, number(p.Of(analysis.Goodput).Median), number(p.Of(analysis.P99).Median), p.Verdict)
	case m == analysis.Goodput:
		return where + ", " + lead(ranking, m, "the most goodput", 1, " requests a second")
	}
	sentence := where + ", " + lead(ranking, m, "the least CPU", 1, " µs a request")
	behind := slices.DeleteFunc(slices.Clone(points), func(p *analysis.Point) bool {
		return slices.Contains(ranking.Points, p) || !p.Of(analysis.CPUPerRequest).Exists()
	})
	if len(behind) > 0 {
		sentence += " " + names(behind) + " fell behind."
	}
	return sentence
}

// limits says where each gateway first gave out, putting together those that did so alike.
func limits(variant []*analysis.Point) (sentences []string) {
	var firstMisses []*analysis.Point
	for _, points := range analysis.GroupBy(variant, analysis.ByGateway) {
		// A miss below a load that was carried is the machine's noise, not a limit; the table has it.
		first := len(points)
		for first > 0 && !points[first-1].Carried() {
			first--
		}
		if first < len(points) && points[first].Verdict != analysis.Failed {
			firstMisses = append(firstMisses, points[first])
		}
	}
	for _, alike := range analysis.GroupBy(firstMisses, func(p *analysis.Point) string {
		limit, reason := p.Shortfall()
		if limit == analysis.Rig {
			reason = ""
		}
		return p.Level.String() + reason
	}) {
		if limit, reason := alike[0].Shortfall(); limit == analysis.Rig {
			sentences = append(sentences, fmt.Sprintf("At %v the rig gave out before %s did, so those figures are lower bounds (%s).", alike[0].Level, names(alike), reason))
		} else {
			sentences = append(sentences, fmt.Sprintf("%s did not carry %v (%s).", names(alike), alike[0].Level, reason))
		}
	}
	return sentences
}

// maxSweepSentences keeps the answer short. The table of winners has every variant.
const maxSweepSentences = 8

func sweepWinners(variants [][]*analysis.Point) (sentences []string) {
	wins := map[string]int{}
	var winners []string
	for _, variant := range variants {
		levels := analysis.GroupBy(variant, analysis.ByLevel)
		top := levels[len(levels)-1]
		sentences = append(sentences, contest(fmt.Sprintf("With %v at %v", top[0].Params, top[0].Level), top))
		if ranking, _ := analysis.Contest(top); ranking.Leaders > 0 {
			winner := names(ranking.Points[:ranking.Leaders])
			if wins[winner]++; wins[winner] == 1 {
				winners = append(winners, winner)
			}
		}
	}
	if len(sentences) <= maxSweepSentences {
		return sentences
	}
	for i, winner := range winners {
		winners[i] = fmt.Sprintf("%s in %d", winner, wins[winner])
	}
	return []string{fmt.Sprintf("Best of the %d variants: %s.", len(variants), strings.Join(winners, "; ")), sentences[0], sentences[len(sentences)-1]}
}
