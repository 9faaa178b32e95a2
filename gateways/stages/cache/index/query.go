package index

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// Query asks for documents that meet all its conditions.
type Query struct {
	conditions []condition
	order      []ordering
	// Skip and Take pick the page.
	Skip, Take int
}

// condition is met by a document that has, at path, a term in any of the spans.
type condition struct {
	path  string
	spans []span
}

// span is the terms from one up to, but not including, another. They also have to contain the text, after their first byte.
type span struct {
	from, until, containing string
}

// ordering is by a document's lowest value, or its highest if descending. Those without one come last.
type ordering struct {
	path       string
	descending bool
}

func exactly(term string) span { return span{from: term, until: term + "\x00"} }

func allOf(kind string) span { return span{from: kind, until: string(kind[0] + 1)} }

func (s span) isExact() bool { return s == exactly(s.from) }

// Operators are those that Filter takes, besides "" for equality.
var Operators = []string{"gt", "gte", "lt", "lte", "like"}

const maxClauses = 100

var errTooMany = fmt.Errorf("a search takes at most %d words, filters and sort keys", maxClauses)

func checkPath(path string) error {
	if path == keyPath || len(path) > longestPath || !utf8.ValidString(path) || strings.ContainsRune(path, 0) {
		return errors.New("this is not a field's name")
	}
	return nil
}

// Filter adds a condition on a field.
func (q *Query) Filter(path, operator, value string) error {
	if err := checkPath(path); err != nil {
		return err
	}
	if utf8.RuneCountInString(value) > LongestValue {
		return fmt.Errorf("a value has at most %d characters", LongestValue)
	}
	value = fold(value)
	term, isNumber := encodeNumber(value)
	if !isNumber {
		term = textTerm + value
	}
	s := allOf(term[:1])
	switch operator {
	case "":
		return q.equal(path, value, term)
	case "like":
		return q.add(path, span{textTerm, allOf(pieceTerm).until, value})
	case "gt":
		s.from = exactly(term).until
	case "gte":
		s.from = term
	case "lt":
		s.until = term
	case "lte":
		s.until = exactly(term).until
	default:
		return fmt.Errorf("unknown operator %q (valid: %s)", operator, strings.Join(Operators, ", "))
	}
	return q.add(path, s)
}

func (q *Query) equal(path, value, term string) error {
	each := slices.Collect(words(value))
	if len(each) == 0 || strings.HasPrefix(term, numberTerm) {
		return q.add(path, exactly(term), exactly(wordTerm+value))
	}
	for _, word := range each {
		if err := q.add(path, exactly(textTerm+word), exactly(wordTerm+word)); err != nil {
			return err
		}
	}
	return nil
}

func (q *Query) add(path string, spans ...span) error {
	if q.conditions = append(q.conditions, condition{path, spans}); len(q.conditions)+len(q.order) > maxClauses {
		return errTooMany
	}
	return nil
}

// OrderBy adds a sort key. Ties are settled by id.
func (q *Query) OrderBy(path string, descending bool) error {
	if q.order = append(q.order, ordering{path, descending}); len(q.conditions)+len(q.order) > maxClauses {
		return errTooMany
	}
	return checkPath(path)
}

func (q *Query) fullOrder() []ordering { return append(slices.Clip(q.order), ordering{path: keyPath}) }

// ordered is the terms that order a document.
var ordered = span{from: numberTerm, until: allOf(textTerm).until}
