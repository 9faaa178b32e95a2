// Package report presents a run: in the terminal, as a page, and as files for other programs.
// Everything in it is a function of an analysis.Summary.
package report

import (
	"errors"
	"strings"

	"github.com/jedib0t/go-pretty/v6/text"

	"gatebench/bench/analysis"
)

// Page is the report that opens in a browser.
const Page = "report.html"

// File is an output, named relative to the run's folder.
type File struct {
	Name    string
	Content []byte
}

// Report is a run, ready to be shown.
type Report struct {
	summary *analysis.Summary
	listed  []*analysis.Point
	demand  *analysis.Demand
	styles  map[string]style
}

// New makes a report. With a demand, it also sizes each gateway.
func New(summary *analysis.Summary, demand *analysis.Demand) *Report {
	return &Report{summary, summary.Listed(), demand, assignStyles(summary.Run.Gateways)}
}

const proseWidth = 78 // with its indent, a line fits 80 columns

// Terminal is the answer and the main tables, as plain text.
func (r *Report) Terminal() string {
	var out strings.Builder
	for _, sentence := range r.answer() {
		out.WriteString(wrap(sentence) + "\n")
	}
	for _, t := range r.tables() {
		if t.InTerminal {
			out.WriteString("\n" + t.plain())
		}
	}
	for _, failure := range r.failures() {
		out.WriteString("\nLast output of " + failure.Point + ":\n" + printable(failure.Output) + "\n")
	}
	return out.String()
}

func wrap(sentence string) string {
	lines := strings.Split(text.WrapSoft(printable(sentence), proseWidth), "\n")
	for i := range lines {
		lines[i] = strings.TrimRight(lines[i], " ")
	}
	return strings.Join(lines, "\n  ")
}

// Files is every output of a run.
func (r *Report) Files() ([]File, error) {
	charts := r.charts()
	files, chartsErr := renderCharts(charts)
	document := r.document(charts)
	page, pageErr := document.html()
	markdown, markdownErr := document.markdown()
	asJSON, jsonErr := r.json()
	asCSV, csvErr := r.csv()
	return append(files,
		File{Page, page}, File{"report.md", markdown}, File{"summary.json", asJSON}, File{"summary.csv", asCSV}, File{"bench.txt", r.benchmarks()},
	), errors.Join(chartsErr, pageErr, markdownErr, jsonErr, csvErr)
}
