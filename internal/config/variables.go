package config

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
)

// Variable matches ${NAME}.
var Variable = regexp.MustCompile(`\$\{([A-Za-z_]\w*)\}`)

// Substitute replaces each ${NAME} that lookup knows, and leaves the rest as they are.
func Substitute(text string, lookup func(name string) (string, bool)) string {
	return Variable.ReplaceAllStringFunc(text, func(reference string) string {
		if value, found := lookup(reference[2 : len(reference)-1]); found {
			return value
		}
		return reference
	})
}

// Expand replaces each ${NAME} that is set in the environment.
func Expand(text string) string { return Substitute(text, os.LookupEnv) }

// Unset is the error for a variable that is needed and missing.
func Unset(name string) error { return fmt.Errorf("the environment variable %s is not set", name) }

// ExpandAll is Expand for text that is no use with a variable left in it.
func ExpandAll(text string) (string, error) {
	for _, match := range Variable.FindAllStringSubmatch(text, -1) {
		if _, set := os.LookupEnv(match[1]); !set {
			return "", Unset(match[1])
		}
	}
	return Expand(text), nil
}

// Range matches {FIRST..LAST}, which stands for each number in turn.
var Range = regexp.MustCompile(`\{(\d{1,9})\.\.(\d{1,9})\}`)

// Spread gives a copy of text for each number of its range. If it has several ranges, they have to be the same.
func Spread(text string) ([]string, error) {
	const most = 100_000
	ranges := Range.FindAllStringSubmatch(text, -1)
	if ranges == nil {
		return []string{text}, nil
	}
	for _, other := range ranges {
		if other[0] != ranges[0][0] {
			return nil, fmt.Errorf("the ranges %s and %s differ", ranges[0][0], other[0])
		}
	}
	first, _ := strconv.Atoi(ranges[0][1])
	last, _ := strconv.Atoi(ranges[0][2])
	if last < first || last-first >= most {
		return nil, fmt.Errorf("the range %s has to rise, and hold at most %d numbers", ranges[0][0], most)
	}
	copies := make([]string, 0, last-first+1)
	for n := first; n <= last; n++ {
		copies = append(copies, strings.ReplaceAll(text, ranges[0][0], strconv.Itoa(n)))
	}
	return copies, nil
}
