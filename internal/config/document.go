package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

const maxDocument = 1 << 20

// Document is a YAML file, with any changes made on the command line.
type Document struct {
	name string
	root *yaml.Node
	// origins names the flag behind each node that is not from the file.
	origins map[*yaml.Node]string
}

// Open reads a YAML file.
func Open(path string) (*Document, error) {
	text, err := ReadText(path, maxDocument)
	if err != nil {
		return nil, err
	}
	return Parse(path, text)
}

// Parse reads YAML text. Errors call it by name.
func Parse(name string, text []byte) (*Document, error) {
	root, err := parseValue(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if isNull(root) {
		root = &yaml.Node{Kind: yaml.MappingNode}
	}
	return &Document{name: name, root: root, origins: map[*yaml.Node]string{}}, nil
}

func parseValue(text []byte) (*yaml.Node, error) {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	var first, second yaml.Node
	err := decoder.Decode(&first)
	if errors.Is(err, io.EOF) {
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null"}, nil
	}
	if err == nil {
		if err = decoder.Decode(&second); err == nil && !isNull(second.Content[0]) {
			return nil, fmt.Errorf("line %d: a second YAML document starts here; a file holds one", second.Line)
		}
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, errors.New(clearer.Replace(err.Error()))
	}
	budget := maxDocument
	return expand(first.Content[0], &budget, 0)
}

var clearer = strings.NewReplacer("yaml: ", "",
	"cannot start any token", "cannot start any token (indent with spaces, not tabs, and quote text that starts with @, ` or %)",
	"not allowed in this context", "not allowed in this context (here or on the line before, check the indent, and that an ordinary space follows each key's colon)")

// expand copies what aliases point at, so that a change to one place stays there.
func expand(node *yaml.Node, budget *int, depth int) (*yaml.Node, error) {
	const maxDepth = 32
	if *budget--; *budget < 0 || depth > maxDepth {
		return nil, fmt.Errorf("line %d: nested too deeply, or aliases expand too far", node.Line)
	}
	if node.Kind == yaml.AliasNode {
		return expand(node.Alias, budget, depth+1)
	}
	expanded := *node
	expanded.Anchor, expanded.Content = "", make([]*yaml.Node, len(node.Content))
	for i, child := range node.Content {
		var err error
		if expanded.Content[i], err = expand(child, budget, depth+1); err != nil {
			return nil, err
		}
	}
	return &expanded, nil
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }

func scalar(value string) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Value: value} }

// child finds a mapping's value by key, or a list's item by name, by its only key, or by position from 0.
func child(node *yaml.Node, key string) *yaml.Node {
	switch node.Kind {
	case yaml.MappingNode:
		for pair := range slices.Chunk(node.Content, 2) {
			if pair[0].Value == key {
				return pair[1]
			}
		}
	case yaml.SequenceNode:
		for _, item := range node.Content {
			if itemName(item) == key {
				return item
			}
			if item.Kind == yaml.MappingNode && len(item.Content) == 2 && item.Content[0].Value == key && item.Content[1].Kind == yaml.MappingNode {
				return item.Content[1]
			}
		}
		if i, err := strconv.Atoi(key); err == nil && i >= 0 && i < len(node.Content) {
			return node.Content[i]
		}
	}
	return nil
}

func itemName(item *yaml.Node) string {
	for _, key := range []string{"name", "model"} {
		if name := child(item, key); name != nil {
			return name.Value
		}
	}
	return ""
}

// find follows a dotted path as far as it goes.
func (d *Document) find(path string) (node *yaml.Node, whole bool) {
	node = d.root
	for key := range strings.SplitSeq(path, ".") {
		next := child(node, key)
		if next == nil {
			return node, false
		}
		node = next
	}
	return node, true
}

// Has reports whether a dotted path has a value.
func (d *Document) Has(path string) bool {
	node, whole := d.find(path)
	return whole && !isNull(node)
}

// Clone makes a copy that can be changed apart from d.
func (d *Document) Clone() *Document {
	clone := &Document{name: d.name, origins: map[*yaml.Node]string{}}
	clone.root = clone.adopt(d.root, func(node *yaml.Node) string { return d.origins[node] })
	return clone
}

func (d *Document) adopt(node *yaml.Node, origin func(*yaml.Node) string) *yaml.Node {
	own := new(*node)
	if name := origin(node); name != "" {
		d.origins[own] = name
	}
	own.Content = make([]*yaml.Node, len(node.Content))
	for i, inner := range node.Content {
		own.Content[i] = d.adopt(inner, origin)
	}
	return own
}

// Set puts YAML text at a dotted path, in which "*" is every item of a list and "+" a new one.
// Errors about the value name origin. Decode the document first, so that shorthands on the path are spelt out.
func (d *Document) Set(origin, path, value string) error {
	parsed, err := parseValue([]byte(value))
	if err != nil {
		return fmt.Errorf("%s: %w", origin, err)
	}
	return d.SetNode(origin, path, parsed)
}

// SetNode is Set for a value that is already parsed.
func (d *Document) SetNode(origin, path string, value *yaml.Node) error {
	nodes := []*yaml.Node{d.root}
	for key := range strings.SplitSeq(path, ".") {
		var next []*yaml.Node
		for _, node := range nodes {
			if key == "*" && node.Kind == yaml.SequenceNode {
				next = append(next, node.Content...)
				continue
			}
			found := child(node, key)
			if found == nil {
				var err error
				if found, err = d.grow(node, key, origin); err != nil {
					return fmt.Errorf("%s: %w", origin, err)
				}
			}
			next = append(next, found)
		}
		nodes = next
	}
	for _, node := range nodes {
		*node, d.origins[node] = *d.adopt(value, func(*yaml.Node) string { return origin }), origin
	}
	return nil
}

func (d *Document) grow(node *yaml.Node, key, origin string) (*yaml.Node, error) {
	added := &yaml.Node{Kind: yaml.MappingNode}
	d.origins[added] = origin
	if isNull(node) {
		*node = yaml.Node{Kind: yaml.MappingNode}
	}
	switch {
	case node.Kind == yaml.MappingNode:
		name := scalar(key)
		d.origins[name] = origin
		node.Content = append(node.Content, name, added)
	case node.Kind == yaml.SequenceNode && key == "+":
		node.Content = append(node.Content, added)
	case node.Kind == yaml.SequenceNode:
		var names []string
		for i, item := range node.Content {
			names = append(names, cmp.Or(itemName(item), strconv.Itoa(i)))
		}
		return nil, Unknown("entry", key, names)
	default:
		return nil, fmt.Errorf("%q is a single value, with no key %q", node.Value, key)
	}
	return added, nil
}

func (d *Document) errorAt(node *yaml.Node, path string, err error) error {
	place, fromFlag := d.origins[node]
	if !fromFlag {
		if place = d.name; node.Line > 0 && node != d.root {
			place = fmt.Sprintf("%s line %d", d.name, node.Line)
		}
	}
	if path == "" {
		return fmt.Errorf("%s: %w", place, err)
	}
	return fmt.Errorf("%s: %s: %w", place, path, err)
}

// Locate puts the file and line, or the flag, in front of a KeyError.
func (d *Document) Locate(err error) error {
	keyed, ok := errors.AsType[*KeyError](err)
	if !ok {
		return err
	}
	node, _ := d.find(keyed.Path)
	return d.errorAt(node, keyed.Path, keyed.Err)
}

// Inline writes a value on one line.
func Inline(node *yaml.Node) string {
	if node.Kind == yaml.ScalarNode {
		return node.Value
	}
	flow := *node
	flow.Style = yaml.FlowStyle
	text, _ := yaml.Marshal(&flow) // what was parsed can be written
	return strings.TrimSpace(string(text))
}

// Dir is the folder that the document's relative paths start at.
func (d *Document) Dir() string { return filepath.Dir(d.name) }
