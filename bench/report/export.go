package report

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"gatebench/bench/analysis"
	"gatebench/bench/load"
	"gatebench/bench/record"
)

var failureClasses = []load.Class{load.Rejected, load.Status, load.Timeout, load.Connection, load.Invalid, load.Unsent}

// csv has a row for each point. A figure that does not exist is an empty cell.
func (r *Report) csv() ([]byte, error) {
	header := []string{"gateway", "params", "settings", "rate", "users", "rounds", "verdict", "reason", "scheduled", "ok"}
	for _, class := range failureClasses {
		header = append(header, string(class))
	}
	for _, m := range analysis.Metrics {
		header = append(header, m.Key)
	}
	// New columns go at the end, for scripts that count them.
	afterMax := len(header) - len(analysis.Metrics) + slices.Index(analysis.Metrics, analysis.MockLate) + 1
	rows := [][]string{slices.Insert(header, afterMax, "latency_max_ms")}
	for _, p := range r.listed {
		rate, users := value(p.Level.Rate).text(), ""
		if p.Level.Users > 0 {
			rate, users = "", strconv.Itoa(p.Level.Users)
		}
		row := []string{
			inert(p.Gateway), inert(p.Params.String()), inert(setup(p.Subject, true)), rate, users, strconv.Itoa(len(p.Trials)), string(p.Verdict), inert(p.Reason),
			fmt.Sprint(p.Tally.Scheduled), fmt.Sprint(p.Tally.OK),
		}
		for _, class := range failureClasses {
			row = append(row, fmt.Sprint(p.Tally.Failed[class]))
		}
		for _, m := range analysis.Metrics {
			row = append(row, value(p.Of(m).Median).text())
		}
		rows = append(rows, slices.Insert(row, afterMax, value(longest(p.Tally.Latency)).text()))
	}
	var out bytes.Buffer
	err := csv.NewWriter(&out).WriteAll(rows)
	return out.Bytes(), err
}

// inert keeps a spreadsheet from taking a user's text for a formula.
func inert(text string) string {
	if trimmed := strings.TrimSpace(text); trimmed != "" && strings.ContainsRune("=+-@", rune(trimmed[0])) {
		return "'" + text
	}
	return text
}

var benchmarkUnits = []struct {
	metric *analysis.Metric
	scale  float64
	unit   string
}{
	{analysis.Goodput, 1, "req/s"},
	{analysis.P50, 1e6, "p50-ns"},
	{analysis.P99, 1e6, "p99-ns"},
	{analysis.AddedLatency, 1e6, "added-ns"},
	{analysis.CPUPerRequest, 1e3, "cpu-ns/op"},
	{analysis.AnonPeak, 1, "peak-anon-B"},
}

// benchmarks is Go's benchmark format, with a line for each round.
func (r *Report) benchmarks() []byte {
	m := r.summary.Run.Machine
	out := fmt.Appendf(nil, "goos: %s\ngoarch: %s\ncpu: %s\nUnit req/s better=higher\n", m.OS, m.Arch, m.CPU)
	for _, p := range r.listed {
		name := "BenchmarkScenario/name=" + word(r.summary.Run.Scenario) + "/gateway=" + word(p.Gateway)
		for _, param := range p.Params {
			name += "/" + word(param.Key) + "=" + word(param.Value)
		}
		if p.Level.Users > 0 {
			name += fmt.Sprint("/users=", p.Level.Users)
		} else {
			name += "/rate=" + value(p.Level.Rate).text()
		}
		for _, t := range p.Trials {
			if t.Failure == "" {
				out = appendBenchmark(out, name, p, t)
			}
		}
	}
	return out
}

func appendBenchmark(out []byte, name string, p *analysis.Point, t *record.Trial) []byte {
	out = fmt.Appendf(out, "%s %d", name, max(t.Load.Completed, 1))
	for _, u := range benchmarkUnits {
		if figure := p.InRound(t, u.metric); !math.IsNaN(figure) {
			out = fmt.Appendf(out, " %s %s", value(figure*u.scale).text(), u.unit)
		}
	}
	return append(out, '\n')
}

// word takes out what would end or split a benchmark's name.
func word(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || r == '/' || r == '=' {
			return '_'
		}
		return r
	}, text)
}
