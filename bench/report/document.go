package report

import (
	"bytes"
	_ "embed"
	"encoding/base64"
	"fmt"
	htmltemplate "html/template"
	"maps"
	"regexp"
	"slices"
	"strings"
	"text/template"

	"github.com/dustin/go-humanize"

	"gatebench/bench/analysis"
	"gatebench/bench/record"
)

var (
	//go:embed report.html.tmpl
	htmlSource string
	//go:embed report.md.tmpl
	markdownSource string
)

// document is what the page and the Markdown report both say.
type document struct {
	Title, Question string
	Answer, About   []string
	// Main comes before the charts, and Details after.
	Main, Details []*table
	Charts        []*chart
	Failures      []failure
}

type failure struct{ Point, Output string }

func (r *Report) document(charts []*chart) document {
	d := document{Title: r.summary.Run.Scenario, Question: r.summary.Run.Question, Answer: r.answer(), About: r.about(), Charts: charts, Failures: r.failures()}
	for _, t := range r.tables() {
		if t.InTerminal {
			d.Main = append(d.Main, t)
		} else {
			d.Details = append(d.Details, t)
		}
	}
	return d
}

// failures has each gateway's last output from the first trial that it failed.
func (r *Report) failures() (failures []failure) {
	seen := map[string]bool{}
	for _, p := range r.summary.Points {
		for _, t := range p.Trials {
			if t.Output != "" && !seen[p.Gateway] {
				seen[p.Gateway], failures = true, append(failures, failure{p.String(), t.Output})
			}
		}
	}
	return failures
}

func (r *Report) about() []string {
	run, m := r.summary.Run, r.summary.Run.Machine
	lines := append(slices.Clone(run.Workload), "SLO: "+describeGoal(run.SLO))
	machine := "Machine: " + describeMachine(m)
	var runtimes []string
	for i, points := range analysis.GroupBy(r.summary.Points, analysis.ByGateway) {
		if i == 0 {
			machine += "; " + points[0].Setup.Placement
		}
		if used := points[0].Trials[0].Runtime; used != nil {
			runtimes = append(runtimes, fmt.Sprintf("%s %d and %d", points[0].Gateway, used.Procs, used.GCPercent))
		}
	}
	versions := fmt.Sprintf("Versions: gatebench %s, %s", run.Version, m.Go)
	for _, program := range slices.Sorted(maps.Keys(m.Programs)) {
		versions += ", " + program + " " + m.Programs[program]
	}
	lines = append(lines, machine, versions)
	for _, host := range run.Fleet {
		lines = append(lines, "Host "+host.Name+": "+describeMachine(host))
	}
	if runtimes != nil {
		lines = append(lines, "GOMAXPROCS and GOGC: "+strings.Join(runtimes, "; "))
	}
	return slices.Concat(lines, []string{"Started: " + run.Started.Format("2006-01-02 15:04 MST")}, run.Notes)
}

func describeMachine(m record.Machine) string {
	return fmt.Sprintf("%s, %d CPUs, %s; %s/%s %s", m.CPU, m.CPUs, humanize.IBytes(m.Memory), m.OS, m.Arch, m.Kernel)
}

func (d document) html() ([]byte, error) {
	page, err := htmltemplate.New("").Funcs(htmltemplate.FuncMap{
		// As an image, a chart can run no script and clash with no other's ids.
		"image": func(svg []byte) htmltemplate.URL {
			return htmltemplate.URL("data:image/svg+xml;base64," + base64.StdEncoding.EncodeToString(svg))
		},
	}).Parse(htmlSource)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	err = page.Execute(&out, d)
	return out.Bytes(), err
}

var markdownSpecial = regexp.MustCompile("[\\\\`*_\\[\\]<>|&#~$]")

func (d document) markdown() ([]byte, error) {
	page, err := template.New("").Funcs(template.FuncMap{
		"text": func(text string) string {
			return markdownSpecial.ReplaceAllString(strings.Join(strings.Fields(printable(text)), " "), `\$0`)
		},
		"indent": func(text string) string { return "    " + strings.ReplaceAll(printable(text), "\n", "\n    ") },
	}).Parse(markdownSource)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	err = page.Execute(&out, d)
	return out.Bytes(), err
}
