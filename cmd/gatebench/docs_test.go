package main

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"gatebench/internal/testkit"
)

var (
	yamlExample = regexp.MustCompile("(?s)```yaml\n(.*?)```")
	localLink   = regexp.MustCompile(`\]\(([^):#]+)[)#]`)
)

func TestTheDocsExamplesAndLinksHold(t *testing.T) {
	testkit.Need(t, "node")
	pages, err := filepath.Glob("../../docs/*.md")
	require.NoError(t, err)
	examples := 0
	for _, page := range append(pages, "../../README.md") {
		text, err := os.ReadFile(page)
		require.NoError(t, err)
		for _, example := range yamlExample.FindAllStringSubmatch(string(text), -1) {
			w := newWorkspace(t)
			w.write("example.yaml", example[1])
			w.start("check", "example.yaml").exits(exitDone)
			examples++
		}
		for _, link := range localLink.FindAllStringSubmatch(string(text), -1) {
			_, err := os.Stat(filepath.Join(filepath.Dir(page), link[1]))
			require.NoError(t, err, page)
		}
	}
	require.Positive(t, examples)
}
