package scenario

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"gatebench/internal/config"
)

// Param is a swept key and one of its values.
type Param struct {
	Key, Value string
}

// Params pick one variant of a sweep. In JSON they are an object, with the keys in the sweep's order.
type Params []Param

func (p Params) String() string {
	parts := make([]string, len(p))
	for i, param := range p {
		parts[i] = param.Key + "=" + param.Value
	}
	return strings.Join(parts, ", ")
}

// MarshalJSON implements json.Marshaler.
func (p Params) MarshalJSON() ([]byte, error) {
	fields := make([][]byte, len(p))
	for i, param := range p {
		key, _ := json.Marshal(param.Key)
		value, _ := json.Marshal(param.Value)
		fields[i] = slices.Concat(key, []byte(":"), value)
	}
	return slices.Concat([]byte("{"), bytes.Join(fields, []byte(",")), []byte("}")), nil
}

// UnmarshalJSON implements json.Unmarshaler. JSON is YAML, and the YAML library keeps the order of keys.
func (p *Params) UnmarshalJSON(data []byte) error {
	var parsed yaml.Node
	if err := yaml.Unmarshal(data, &parsed); err != nil {
		return err
	}
	if *p = nil; parsed.Content[0].Kind == yaml.SequenceNode {
		return errors.New("params is not an object")
	}
	for pair := range slices.Chunk(parsed.Content[0].Content, 2) {
		*p = append(*p, Param{pair[0].Value, pair[len(pair)-1].Value})
	}
	return nil
}

// Variant is the scenario at one point of its sweep.
type Variant struct {
	Params Params
	*Scenario
}

const maxVariants = 1000

type choice struct {
	params   Params
	document *config.Document
}

// expandSweep gives a document for every combination of the swept values.
func expandSweep(sweep *yaml.Node, document *config.Document) ([]choice, error) {
	choices := []choice{{nil, document}}
	if sweep.IsZero() || sweep.ShortTag() == "!!null" {
		return choices, nil
	}
	if sweep.Kind != yaml.MappingNode || len(sweep.Content) > 4 {
		return nil, config.Errorf("sweep", "takes one or two keys, each with a list of values")
	}
	for pair := range slices.Chunk(sweep.Content, 2) {
		key, values := pair[0].Value, pair[1].Content
		if err := checkSwept(key, pair[1], len(choices)); err != nil {
			return nil, config.At("sweep", err)
		}
		var combined []choice
		for _, earlier := range choices {
			for _, value := range values {
				param := Param{key, config.Inline(value)}
				next := choice{append(slices.Clone(earlier.params), param), earlier.document.Clone()}
				if err := next.document.SetNode("sweep "+Params{param}.String(), key, value); err != nil {
					return nil, err
				}
				combined = append(combined, next)
			}
		}
		choices = combined
	}
	return choices, nil
}

func checkSwept(key string, values *yaml.Node, others int) error {
	seen := map[string]bool{}
	for _, value := range values.Content {
		seen[config.Inline(value)] = true
		if holdsCredential(key[strings.LastIndex(key, ".")+1:], value) {
			return fmt.Errorf("%s: swept values are shown in the report, so give credentials as ${VARIABLE}", key)
		}
	}
	switch first, _, _ := strings.Cut(key, "."); {
	case slices.Contains([]string{"name", "question", "sweep", "slo", "thresholds", "fleet"}, first):
		return fmt.Errorf("%s is the same for a whole run, so it cannot be swept", key)
	case values.Kind != yaml.SequenceNode || len(values.Content) == 0:
		return fmt.Errorf("%s needs a list of values", key)
	case len(seen) < len(values.Content):
		return errors.New(key + " lists a value twice")
	case others*len(values.Content) > maxVariants:
		return fmt.Errorf("there are more than the limit of %d combinations", maxVariants)
	}
	return nil
}
