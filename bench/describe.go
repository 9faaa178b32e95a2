package bench

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"gatebench/bench/record"
	"gatebench/bench/scenario"
	"gatebench/internal/config"
	"gatebench/mocks"
)

// Describe makes the record of a run that is about to start, but for where.
func Describe(study *scenario.Study, plan Plan, version string) record.Run {
	run := record.Run{
		Format: record.Format, Scenario: study.Name, Question: study.Question, Started: time.Now().UTC(), Version: version,
		Workload: Workload(study), Planned: plan.Count(record.Measure), Search: plan.Count(record.Probe) > 0,
		SLO: study.SLO, Thresholds: study.Thresholds, Unfinished: true,
	}
	for _, variant := range study.Variants {
		run.Variants = append(run.Variants, variant.Params)
		for _, g := range variant.Gateways {
			if !slices.Contains(run.Gateways, g.Name) {
				run.Gateways = append(run.Gateways, g.Name)
			}
		}
	}
	return run
}

// Workload says in words what a study sends, and to what.
func Workload(study *scenario.Study) []string {
	var backends []string
	for _, b := range study.Backends {
		text := b.Delay.Describe()
		if b.Faults.Total() > 0 {
			text += fmt.Sprintf("; %v faults", config.Share(b.Faults.Total()))
		}
		if l := b.Limit; l != nil {
			text += fmt.Sprintf("; a bucket of %d that drains %g per %v", l.Bucket, l.Rate, cmp.Or(l.Per.D(), time.Second))
		}
		if b.Source != nil {
			text += "; " + describeSource(b.Source)
		}
		backends = append(backends, fmt.Sprintf("%s (%s)", b.Name, text))
	}
	if backends == nil {
		backends = []string{"none of ours"}
	}
	lines := []string{"Backends: " + strings.Join(backends, ", "), "Requests: " + describeRequests(study.Scenario), "Load: " + describeLoad(study.Scenario)}
	for _, event := range study.Events {
		lines = append(lines, fmt.Sprintf("Event at %v: %s", event.At, event.Describe()))
		if event.For > 0 {
			lines[len(lines)-1] += fmt.Sprint(", for ", event.For)
		}
	}
	for pair := range slices.Chunk(study.Sweep.Content, 2) {
		lines = append(lines, fmt.Sprintf("Sweep: %s over %s", pair[0].Value, config.Inline(pair[1])))
	}
	return lines
}

func describeSource(s *mocks.Source) string {
	documents := 0
	for _, count := range s.Resources {
		documents += count
	}
	return fmt.Sprintf("a source of %s documents, with %g changes a second and %v of webhooks dropped", humanize.Comma(int64(documents)), s.Changes, s.DropWebhooks)
}

func describeRequests(s *scenario.Scenario) string {
	bytes := 0
	for _, request := range s.Requests {
		bytes += len(request.Body)
	}
	text := fmt.Sprintf("%s, with a body of %s on average", english.Plural(len(s.Requests), "target", ""), humanize.Bytes(uint64(bytes/len(s.Requests))))
	if len(s.Load.Targets) == 0 && len(s.Backends) > 0 {
		text = fmt.Sprintf("batches of up to %s, %s in all", english.Plural(*s.Batch.Documents, "document", ""), humanize.Bytes(uint64(bytes/len(s.Requests))))
	}
	if s.Work != nil && *s.Work > 0 {
		text += fmt.Sprintf("; %d rounds of SHA-256 each", *s.Work)
	}
	return text
}

func describeLoad(s *scenario.Scenario) string {
	l := s.Load
	parts := []string{"open loop with " + l.Arrivals + " arrivals", l.Driver + " driver"}
	if len(l.Users) > 0 {
		parts[0] = "closed loop"
	}
	parts = append(parts, fmt.Sprintf("%v of warm-up, then %v measured", l.Warmup, l.Duration), fmt.Sprintf("%v timeout", l.Timeout))
	if l.Connections > 0 {
		parts = append(parts, fmt.Sprint(l.Connections, " connections"))
	}
	if l.RequestsPerConnection > 0 {
		parts = append(parts, english.Plural(l.RequestsPerConnection, "request", "")+" per connection")
	}
	return strings.Join(parts, "; ")
}
