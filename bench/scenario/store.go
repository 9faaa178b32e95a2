package scenario

import (
	"bytes"
	"cmp"
	"slices"

	"go.yaml.in/yaml/v3"

	"gatebench/gateways"
)

// storable writes the scenario so that it runs the same from a run's folder, and holds no credential.
func (s *Scenario) storable() ([]byte, error) {
	stored := *s
	stored.Load.Headers = redactAll(s.Load.Headers)
	stored.Load.Targets = slices.Clone(s.Load.Targets)
	for i := range stored.Load.Targets {
		t := &stored.Load.Targets[i]
		t.URL, t.Headers = redact("", t.URL), redactAll(t.Headers)
	}
	stored.Gateways = slices.Clone(s.Gateways)
	for i := range stored.Gateways {
		g := &stored.Gateways[i]
		g.URL, g.Headers, g.Env, g.Command = redact("", g.URL), redactAll(g.Headers), redactAll(g.Env), slices.Clone(g.Command)
		for j, word := range g.Command {
			g.Command[j] = redact(flagBefore(s.Gateways[i].Command, j), word)
		}
		// What follows from another key has to go on doing so, or a sweep of that key would no longer reach it.
		g.Flow, g.Work, g.Gather = g.written.Flow, g.written.Work, g.written.Gather
	}
	stored.Flow = cmp.Or(s.Flow, gateways.FlowIngest)

	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err := encoder.Encode(stored)
	return text.Bytes(), err
}
