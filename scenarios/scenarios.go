// Package scenarios holds the scenarios that ship inside the binary.
package scenarios

import (
	"embed"
	"strings"
)

//go:embed *.yaml
var files embed.FS

// Default is the scenario that runs when none is named.
const Default = "ingest"

// Names lists the shipped scenarios.
func Names() (names []string) {
	entries, _ := files.ReadDir(".")
	for _, entry := range entries {
		names = append(names, strings.TrimSuffix(entry.Name(), ".yaml"))
	}
	return names
}

// Read gives a shipped scenario's text.
func Read(name string) (text []byte, found bool) {
	text, err := files.ReadFile(name + ".yaml")
	return text, err == nil
}
