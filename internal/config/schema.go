package config

import (
	"encoding"
	"maps"
	"reflect"
	"slices"

	"github.com/google/jsonschema-go/jsonschema"
	"go.yaml.in/yaml/v3"
)

// Schema describes what Decode accepts for a type, shorthands included, for editors. Ranges and the rules
// between keys are left to the types' own checks.
func Schema[T any](title string) *jsonschema.Schema {
	named := definitions{}
	s := named.structSchema(reflect.TypeFor[T]())
	s.Defs, s.Schema, s.Title = named, "https://json-schema.org/draft/2020-12/schema", title
	return s
}

// Vocabulary is a struct some of whose keys take only certain words.
type Vocabulary interface {
	Words() map[string][]string
}

func typed(types ...string) *jsonschema.Schema {
	return &jsonschema.Schema{Types: append(types, "null")}
}

func either(schemas ...*jsonschema.Schema) *jsonschema.Schema {
	return &jsonschema.Schema{AnyOf: schemas}
}

// definitions has each struct once, by name.
type definitions map[string]*jsonschema.Schema

func (d definitions) schemaOf(t reflect.Type) *jsonschema.Schema {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	sample := reflect.New(t).Interface()
	switch _, isText := sample.(encoding.TextUnmarshaler); {
	case t == reflect.TypeFor[yaml.Node]():
		return new(jsonschema.Schema)
	case t == reflect.TypeFor[Duration]():
		return either(&jsonschema.Schema{Type: "string", Pattern: `^\s*(0|([\d.]+ *(ns|us|µs|μs|ms|s|m|h))+)\s*$`, Description: "a duration, such as 20ms"}, zero())
	case t == reflect.TypeFor[Share]():
		return either(&jsonschema.Schema{Type: "string", Pattern: `^\s*(0|[\d.e-]+ *%)\s*$`, Description: "a percentage, such as 0.5%"}, zero())
	case isText || t.Kind() == reflect.String:
		return typed("string", "number", "boolean") // YAML needs no quotes around text that looks like something else
	case t.Kind() == reflect.Slice:
		return either(&jsonschema.Schema{Type: "array", Items: d.schemaOf(t.Elem())}, d.schemaOf(t.Elem()))
	case t.Kind() == reflect.Map:
		return &jsonschema.Schema{Types: []string{"object", "null"}, AdditionalProperties: d.schemaOf(t.Elem())}
	case t.Kind() == reflect.Struct:
		if d[t.String()] == nil {
			d[t.String()] = d.structSchema(t)
		}
		return &jsonschema.Schema{Ref: "#/$defs/" + t.String()}
	case t.Kind() == reflect.Bool:
		return typed("boolean")
	case t.Kind() == reflect.Float64:
		return typed("number")
	}
	return typed("integer")
}

func zero() *jsonschema.Schema { return &jsonschema.Schema{Enum: []any{0, nil}} }

func oneWordOf(words []string) *jsonschema.Schema {
	s := new(jsonschema.Schema)
	for _, word := range words {
		s.Enum = append(s.Enum, word)
	}
	return s
}

func (d definitions) structSchema(t reflect.Type) *jsonschema.Schema {
	sample, keys := reflect.New(t).Interface(), keysOf(t)
	keySchema := func(key string) *jsonschema.Schema {
		if v, ok := sample.(Vocabulary); ok && v.Words()[key] != nil {
			return oneWordOf(v.Words()[key])
		}
		return d.schemaOf(keys[key])
	}
	object := typed("object")
	object.Properties, object.AdditionalProperties = map[string]*jsonschema.Schema{}, &jsonschema.Schema{Not: new(jsonschema.Schema)}
	for key := range keys {
		object.Properties[key] = keySchema(key)
	}
	switch form := sample.(type) {
	case Shorthand:
		return either(object, keySchema(form.ShorthandKey()))
	case Choice:
		object.MaxProperties = new(1)
		return either(object, oneWordOf(slices.Sorted(maps.Keys(keys))))
	}
	return object
}
