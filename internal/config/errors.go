package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// KeyError is a fault in the value at a dotted path.
type KeyError struct {
	Path string
	Err  error
}

func (e *KeyError) Error() string { return e.Path + ": " + e.Err.Error() }
func (e *KeyError) Unwrap() error { return e.Err }

// Errorf blames the value at path.
func Errorf(path, format string, args ...any) error {
	return &KeyError{path, fmt.Errorf(format, args...)}
}

// At blames path for err, or puts path in front of the one that err has. It passes nil through.
func At(path string, err error) error {
	if err == nil {
		return nil
	}
	if inner, ok := errors.AsType[*KeyError](err); ok {
		return &KeyError{path + "." + inner.Path, inner.Err}
	}
	return &KeyError{path, err}
}

// Unknown says that got is none of the valid words, and which is nearest.
func Unknown(kind, got string, valid []string) error {
	if len(valid) == 0 {
		return fmt.Errorf("unknown %s %q", kind, got)
	}
	if got == "" {
		return fmt.Errorf("a %s is needed (valid: %s)", kind, strings.Join(valid, ", "))
	}
	distance := func(word string) int { return levenshtein.ComputeDistance(strings.ToLower(got), strings.ToLower(word)) }
	nearest := slices.MinFunc(valid, func(a, b string) int { return distance(a) - distance(b) })
	return fmt.Errorf("unknown %s %q; did you mean %q? (valid: %s)", kind, got, nearest, strings.Join(valid, ", "))
}

// OneOf checks that the value of key is one of the valid words.
func OneOf(key, got string, valid ...string) error {
	if slices.Contains(valid, got) {
		return nil
	}
	return At(key, Unknown("value", got, valid))
}

// Between checks that the number at key is in a range, ends included.
func Between[N ~int | ~float64](key string, got, lowest, highest N) error {
	if got >= lowest && got <= highest {
		return nil
	}
	return Errorf(key, "must be from %.10g to %.10g, not %.10g", float64(lowest), float64(highest), float64(got))
}

// First is the first error that is not nil.
func First(errs ...error) error {
	for _, err := range errs {
		if err != nil {
			return err
		}
	}
	return nil
}
