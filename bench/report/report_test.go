package report

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"encoding/xml"
	"image/png"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"gatebench/bench/analysis"
	"gatebench/bench/load"
	"gatebench/bench/record"
	"gatebench/bench/record/recordtest"
	"gatebench/bench/scenario"
)

type trials = []*record.Trial

// render checks that every file is well formed.
func render(t *testing.T, folder *record.Folder) map[string]string {
	files, err := New(analysis.Summarise(folder), &analysis.Demand{Rate: 1000, NodeCPUs: 2}).Files()
	require.NoError(t, err)
	contents := map[string]string{}
	for _, file := range files {
		switch contents[file.Name] = string(file.Content); filepath.Ext(file.Name) {
		case ".png":
			_, err = png.Decode(bytes.NewReader(file.Content))
		case ".json":
			require.True(t, json.Valid(file.Content))
		case ".csv":
			_, err = csv.NewReader(bytes.NewReader(file.Content)).ReadAll()
		case ".svg":
			err = xml.Unmarshal(file.Content, new(struct{}))
			require.NotContains(t, string(file.Content), "NaN", file.Name)
		case ".md":
			require.NotContains(t, string(file.Content), "NaN")
		}
		require.NoError(t, err, file.Name)
	}
	return contents
}

func answer(folder *record.Folder) string {
	return strings.Join(New(analysis.Summarise(folder), nil).answer(), "\n")
}

func TestTheAnswerComesInPlainWords(t *testing.T) {
	over := recordtest.Fail(recordtest.Trial("c", 3000, 1, 100), 1000, load.Rejected, "rejected")
	over.Subject.Workers = 200
	require.Equal(t, `At 1,000/s, the highest load that all carried in 6 rounds:
a and b tied for the least CPU, at 50.0 to 50.2 µs a request; c had 100 (2.00×).
a, b and c tied for the least anonymous memory, at 12.0 MB at peak.
c did not carry 3,000/s (pool size: 200 workers ÷ 100ms of wait carry at most 2,000/s).`,
		answer(recordtest.Folder(recordtest.Rounds("a", 1000, 50), recordtest.Rounds("b", 1000, 50.2), recordtest.Rounds("c", 1000, 100), trials{over})))
}

func TestTheAnswerBeginsWithTrialsThatStayedDisturbed(t *testing.T) {
	rounds := recordtest.Rounds("a", 1000, 50)
	rounds[0].Rerun = "the hypervisor took 50% of the CPU time"
	require.NotContains(t, answer(recordtest.Folder(rounds)), "noisy")
	rounds[1].Steal, rounds[1].Disturbed = 0.1, "it took 10%"
	rounds[2].Steal, rounds[2].Disturbed = 0.3, "it took 30%"
	require.Regexp(t, `^The machine was noisy.* 2 of the 6 trials .*at worst, it took 30%`, answer(recordtest.Folder(rounds)))
}

func TestNoCapacityWinnerWhileARivalIsOnlyAtLeast(t *testing.T) {
	search := func(gateway string, held float64, rigGaveOut bool) trials {
		hold, probe := recordtest.Trial(gateway, held, 1, 50), recordtest.Trial(gateway, held*1.04, 1, 50)
		if hold.Purpose, probe.Purpose = record.Hold, record.Probe; rigGaveOut {
			probe.Driver.CPU = time.Second
		} else {
			recordtest.Fail(probe, 100, load.Rejected, "rejected")
		}
		return trials{hold, probe}
	}
	for rigGaveOut, want := range map[bool]string{true: "no winner on capacity", false: "a had the highest capacity, 2,000/s: 2.00× that of b"} {
		folder := recordtest.Folder(search("a", 2000, false), search("b", 1000, rigGaveOut))
		folder.Run.Search = true
		require.Contains(t, answer(folder), want)
		require.Contains(t, render(t, folder), "charts/goodput.svg")
	}
}

func TestUsersTextStaysText(t *testing.T) {
	const name = `=<script>&"|*x*`
	trial := recordtest.Trial(name, 1000, 1, 50)
	trial.Output = "</pre><script>\x1b[2J"
	folder := recordtest.Folder(trials{trial, recordtest.Trial("b", 1000, 1, 50)})
	folder.Run.Scenario = name
	files := render(t, folder)
	require.NotContains(t, files[Page], "<script")
	require.NotContains(t, files["charts/cpu.svg"], "<script")
	require.Contains(t, files["report.md"], `=\<script\>\&"\|\*x\*`)
	require.Contains(t, files["summary.csv"], "\n\"'=<script>")
	require.NotContains(t, New(analysis.Summarise(folder), nil).Terminal(), "\x1b")
	require.NotRegexp(t, `(src|href)="(http|/|charts)`, files[Page], "the page works offline, by itself")
}

func TestWhatIsNotKnownIsNull(t *testing.T) {
	unmeasured, crashed := recordtest.Trial("a", 1000, 1, 50), &record.Trial{Failure: "it died", Setup: record.Setup{Window: time.Second}}
	unmeasured.Replicas, crashed.Key = nil, recordtest.Trial("b", 1000, 1, 50).Key
	var summary struct{ Points []map[string]json.RawMessage }
	require.NoError(t, json.Unmarshal([]byte(render(t, recordtest.Folder(trials{unmeasured, crashed}))["summary.json"]), &summary))
	for _, key := range []string{"users", "cpu_us_per_request", "rss_peak_bytes", "added_latency_ms"} {
		require.Equal(t, "null", string(summary.Points[0][key]), key)
	}
	require.Equal(t, []string{"1000", "null", "{}", "{}"}, []string{
		string(summary.Points[0]["goodput"]), string(summary.Points[1]["goodput"]), string(summary.Points[1]["failed"]), string(summary.Points[1]["params"]),
	})
	require.Contains(t, render(t, recordtest.Folder())[Page], "No gateway has been measured")
}

func TestZeroAndHugeValuesShareAChart(t *testing.T) {
	files := render(t, recordtest.Folder(trials{recordtest.Trial("a", 10, 1, 0), recordtest.Trial("a", 100, 1, 1), recordtest.Trial("a", 1000, 1, 500)}))
	require.Contains(t, files["charts/cpu.svg"], "log scale")
}

func TestATwoKeySweepHasAMapOfWinners(t *testing.T) {
	var all trials
	for i, params := range []scenario.Params{{{Key: "x", Value: "1"}, {Key: "y", Value: "1"}}, {{Key: "x", Value: "2"}, {Key: "y", Value: "1"}}} {
		a, b := recordtest.Trial("first", 1000, 1, 50), recordtest.Trial("second", 1000, 1, float64(10+90*i))
		a.Params, b.Params = params, params
		all = append(all, a, b)
	}
	require.Regexp(t, `(?s)>second<.*>first<`, render(t, recordtest.Folder(all))["charts/winners.svg"])
}

func TestModelsLookTheSameInEveryRun(t *testing.T) {
	require.Equal(t, assignStyles([]string{"eventloop"})["eventloop"], assignStyles([]string{"mine", "threads", "eventloop"})["eventloop"])
	var names []string
	for i := range 32 {
		names = append(names, strings.Repeat("x", i+1))
	}
	distinct := map[style]bool{}
	for _, s := range assignStyles(names) {
		distinct[s] = true
	}
	require.Len(t, distinct, len(names))
}
