package scenario

import (
	"bytes"
	"cmp"
	"slices"

	"go.yaml.in/yaml/v3"

	"gatebench/gateways"
	"gatebench/gateways/stages"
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
	stored.Stages = redactStages(s.Stages)
	if s.Fleet != nil {
		stored.Fleet = new(*s.Fleet)
		stored.Fleet.Temporal.APIKey = redactSetting(s.Fleet.Temporal.APIKey, true)
	}
	stored.Gateways = slices.DeleteFunc(slices.Clone(s.Gateways), func(g Gateway) bool { return g.derived })
	for i := range stored.Gateways {
		g := &stored.Gateways[i]
		command := g.Command
		g.URL, g.Headers, g.Env, g.Command = redact("", g.URL), redactAll(g.Headers), redactAll(g.Env), slices.Clone(command)
		g.Stages = redactStages(g.Stages)
		for j, word := range g.Command {
			g.Command[j] = redact(flagBefore(command, j), word)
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

func redactStages(list stages.List) stages.List {
	list = list.Clone()
	list.Private(func(value *string, secret bool) { *value = redactSetting(*value, secret) })
	return list
}
