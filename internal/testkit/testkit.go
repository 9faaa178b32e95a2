// Package testkit is what tests in several packages need.
package testkit

import (
	"flag"
	"os"
	"path/filepath"
	"testing"

	"gatebench/internal/programs"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// Need returns a program's path. Without the program the test is skipped, except in CI, where it fails.
func Need(t testing.TB, program string) string {
	t.Helper()
	path, err := programs.Find(program)
	if err != nil {
		Lacking(t, program+" is not installed")
	}
	return path
}

// Lacking skips a test for want of something, except in CI, where it fails.
func Lacking(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatal(reason)
	}
	t.Skip(reason)
}

// Write makes a file, and its folders, and returns its path.
func Write(t testing.TB, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o777))
	require.NoError(t, os.WriteFile(path, []byte(content), 0o777))
	return path
}

// Property checks a property with a fixed seed, unless -rapid.seed gives another.
func Property(t *testing.T, property func(*rapid.T)) {
	t.Helper()
	if seed := flag.Lookup("rapid.seed"); seed.Value.String() == "0" {
		require.NoError(t, seed.Value.Set("1"))
	}
	rapid.Check(t, property)
}
