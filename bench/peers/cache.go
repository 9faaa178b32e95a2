package main

import (
	"fmt"

	"github.com/dustin/go-humanize"

	"gatebench/bench/analysis"
)

func cache(s *session) (rows []row) {
	const goal = 20
	for _, size := range []struct {
		documents int64
		// all spreads 100,000 ids over the documents, which is more than the cache's memory holds.
		all string
	}{{100_000, "{1..99999}"}, {1_000_000, "{1..99999}7"}} {
		at := " at " + humanize.Comma(size.documents)
		sized := []string{"--set", fmt.Sprint("backends.source.source.resources.departures=", size.documents)}
		for _, ids := range [][2]string{{"from memory", "{1..1000}"}, {"from the file", size.all}} {
			cost := analysis.StageCosts(s.summary("cache", append(sized, "--set", "load.targets.0.url=/departures/"+ids[1])...).Points)[0]
			rows = append(rows, row{
				"Read by id, " + ids[0] + at,
				fmt.Sprintf("**%+.1f µs**; loaded in %.1f s; peak %.0f MB", cost.CPU.Median, median(cost.Point, analysis.Startup), median(cost.Point, analysis.AnonPeak)/1e6),
				fmt.Sprint("≤ ", goal, " µs"), cost.Carried() && cost.CPU.Median <= goal,
			})
		}
		for _, search := range s.run("search", sized...)["cache"].Targets() {
			rows = append(rows, row{"Search, " + search.Name + at, fmt.Sprintf("**%.2f ms**", search.P50.Median), "answered", search.Tally.OK == search.Tally.Scheduled})
		}
	}
	return rows
}
