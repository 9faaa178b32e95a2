package config

import (
	"encoding"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Shorthand is a struct that may be written as a single value.
type Shorthand interface {
	// ShorthandKey is the key that the single value stands for.
	ShorthandKey() string
}

// Choice is a struct of which one key is given, with settings that may be left out: `keys`, `keys:` or `keys: {}`.
type Choice interface{ IsChoice() }

// Decode fills a struct from the document. Wherever a list is expected, one value will do.
func Decode[T any](d *Document, into *T) error {
	if err := d.conform(d.root, reflect.TypeFor[T](), ""); err != nil {
		return err
	}
	if err := d.root.Decode(into); err != nil {
		return fmt.Errorf("%s: %w", d.name, err)
	}
	return nil
}

// conform spells out shorthands, and finds what the YAML library would accept silently or report without a key.
func (d *Document) conform(node *yaml.Node, t reflect.Type, path string) error {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	sample := reflect.New(t).Interface()
	_, isText := sample.(encoding.TextUnmarshaler)
	switch {
	case isNull(node) || t == reflect.TypeFor[yaml.Node]():
		return nil
	case !isText && t.Kind() == reflect.Slice:
		return d.conformList(node, t.Elem(), path)
	case !isText && (t.Kind() == reflect.Struct || t.Kind() == reflect.Map):
		if _, ok := sample.(Choice); ok {
			spellOutChoice(node)
		}
		if short, ok := sample.(Shorthand); ok && node.Kind != yaml.MappingNode {
			d.wrap(node, yaml.MappingNode, scalar(short.ShorthandKey()))
			field := keysOf(t)[short.ShorthandKey()]
			return d.conform(node.Content[1], field, path)
		}
		return d.conformMapping(node, t, path)
	}
	if err := conformScalar(node, t); err != nil {
		return d.errorAt(node, path, err)
	}
	return nil
}

func spellOutChoice(node *yaml.Node) {
	if node.Kind == yaml.ScalarNode {
		*node = yaml.Node{Kind: yaml.MappingNode, Line: node.Line, Content: []*yaml.Node{new(*node), scalar("null")}}
	}
	for pair := range slices.Chunk(node.Content, 2) {
		if value := pair[len(pair)-1]; isNull(value) {
			*value = yaml.Node{Kind: yaml.MappingNode, Line: node.Line}
		}
	}
}

// wrap turns node into a list or mapping that holds it.
func (d *Document) wrap(node *yaml.Node, kind yaml.Kind, before ...*yaml.Node) {
	inner := new(*node)
	if origin, ok := d.origins[node]; ok {
		d.origins[inner] = origin
	}
	*node = yaml.Node{Kind: kind, Line: inner.Line, Content: append(before, inner)}
}

func (d *Document) conformList(node *yaml.Node, item reflect.Type, path string) error {
	if node.Kind != yaml.SequenceNode {
		d.wrap(node, yaml.SequenceNode)
	}
	for i, inner := range node.Content {
		if isNull(inner) {
			return d.errorAt(inner, path, errors.New("the list has an empty entry"))
		}
		if err := d.conform(inner, item, join(path, strconv.Itoa(i))); err != nil {
			return err
		}
	}
	return nil
}

func (d *Document) conformMapping(node *yaml.Node, t reflect.Type, path string) error {
	if node.Kind != yaml.MappingNode {
		return d.errorAt(node, path, errors.New("expected keys and values, as in {key: value}"))
	}
	keys, seen := keysOf(t), map[string]bool{}
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := pair[0], pair[1]
		field, known := keys[key.Value]
		var err error
		switch {
		case seen[key.Value]:
			err = d.errorAt(key, path, fmt.Errorf("key %q appears twice", key.Value))
		case key.ShortTag() == "!!merge":
			err = d.conformList(value, t, path)
		case t.Kind() == reflect.Map:
			err = d.conform(value, t.Elem(), join(path, key.Value))
		case known:
			err = d.conform(value, field, join(path, key.Value))
		default:
			err = d.errorAt(key, path, Unknown("key", key.Value, slices.Sorted(maps.Keys(keys))))
		}
		if seen[key.Value] = true; err != nil {
			return err
		}
	}
	return nil
}

func keysOf(t reflect.Type) map[string]reflect.Type {
	keys := map[string]reflect.Type{}
	if t.Kind() != reflect.Struct {
		return keys
	}
	for field := range t.Fields() {
		switch name, options, _ := strings.Cut(field.Tag.Get("yaml"), ","); {
		case options == "inline":
			maps.Copy(keys, keysOf(field.Type))
		case name != "" && name != "-":
			keys[name] = field.Type
		}
	}
	return keys
}

var leadingZero = regexp.MustCompile(`^[-+]?0\d`)

func conformScalar(node *yaml.Node, t reflect.Type) error {
	if node.Kind != yaml.ScalarNode {
		return errors.New("expected a single value (quote text that starts with { or [)")
	}
	sample := reflect.New(t).Interface()
	if text, ok := sample.(encoding.TextUnmarshaler); ok {
		return text.UnmarshalText([]byte(node.Value))
	}
	if t.Kind() == reflect.String {
		return nil
	}
	if leadingZero.MatchString(node.Value) {
		return fmt.Errorf("%s starts with 0; write numbers with no leading zero or thousands separator", node.Value)
	}
	node.Tag, node.Style = "", 0 // a quoted number is still a number
	expected := "a number"
	switch t.Kind() {
	case reflect.Bool:
		expected = "true or false"
	case reflect.Int, reflect.Uint64:
		if expected = "a whole number"; node.ShortTag() != "!!int" {
			return fmt.Errorf("%q is not %s", node.Value, expected)
		}
	}
	if isNull(node) || node.Decode(sample) != nil {
		return fmt.Errorf("%q is not %s", node.Value, expected)
	}
	return nil
}

func join(path, key string) string { return strings.TrimPrefix(path+"."+key, ".") }
