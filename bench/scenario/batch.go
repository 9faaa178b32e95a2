package scenario

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/dustin/go-humanize"

	"gatebench/internal/config"
	"gatebench/internal/message"
)

// Batch is the documents in each ingest request.
type Batch struct {
	Documents *int `yaml:"documents,omitempty"`
	// Size is each generated document's length. Files is a pattern for the user's own.
	Size  *config.Size `yaml:"size,omitempty"`
	Files string       `yaml:"files,omitempty"`
}

type document struct {
	ID   string `json:"id"`
	Text string `json:"text"`
}

const maxDocuments = 100_000

func (b *Batch) requests(dir string, bodyLimit int) (requests []Request, err error) {
	b.Documents = cmp.Or(b.Documents, new(4))
	if err := config.Between("batch.documents", *b.Documents, 1, maxDocuments); err != nil {
		return nil, err
	}
	tooLarge := config.Errorf("batch", "is larger than the gateways' max_body of %s", humanize.IBytes(uint64(bodyLimit)))
	var documents []document
	switch {
	case b.Files != "" && b.Size != nil:
		return nil, config.Errorf("batch.size", "is for generated documents, so it does not go with files")
	case b.Files != "":
		if documents, err = b.read(dir, bodyLimit); err != nil {
			return nil, config.At("batch.files", err)
		}
	default:
		if b.Size = cmp.Or(b.Size, new(config.Size(256))); *b.Documents*int(*b.Size) > bodyLimit {
			return nil, tooLarge
		}
		documents = generate(*b.Documents, int(*b.Size))
	}
	for group := range slices.Chunk(documents, *b.Documents) {
		var body bytes.Buffer
		encoder := json.NewEncoder(&body)
		encoder.SetEscapeHTML(false)
		if err := encoder.Encode(struct {
			Documents []document `json:"documents"`
		}{group}); err != nil {
			return nil, err
		}
		if body.Truncate(body.Len() - 1); body.Len() > bodyLimit {
			return nil, tooLarge
		}
		header := message.Add(nil, "Content-Type", "application/json")
		requests = append(requests, Request{Method: http.MethodPost, Header: header, Body: body.Bytes(), Proved: true})
	}
	return requests, nil
}

func generate(count, size int) []document {
	const filler = "each document in a batch is validated, enriched and then stored. "
	text := strings.Repeat(filler, size/len(filler)+1)[:size]
	documents := make([]document, count)
	for i := range documents {
		documents[i] = document{fmt.Sprint("doc-", i+1), text}
	}
	return documents
}

var globEscaper = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`)

func (b *Batch) read(dir string, bodyLimit int) (documents []document, err error) {
	if !filepath.IsAbs(b.Files) {
		b.Files = filepath.Join(globEscaper.Replace(config.Path(dir, ".")), b.Files)
	}
	base, pattern := doublestar.SplitPattern(b.Files)
	names, err := doublestar.Glob(os.DirFS(base), pattern, doublestar.WithFilesOnly(), doublestar.WithNoHidden())
	switch {
	case err != nil:
		return nil, err
	case len(names) == 0 || len(names) > maxDocuments:
		return nil, fmt.Errorf("%s matches %d files; there must be from 1 to %d", b.Files, len(names), maxDocuments)
	}
	slices.Sort(names)
	total := 0
	for _, name := range names {
		path := filepath.Join(base, name)
		text, err := config.ReadText(path, bodyLimit)
		switch total += len(text); {
		case err != nil:
			return nil, err
		case !utf8.Valid(text):
			return nil, fmt.Errorf("%s is not UTF-8 text; save it as UTF-8", path)
		case total > maxAllBodies:
			return nil, fmt.Errorf("the files add up to more than the limit of %s", humanize.IBytes(maxAllBodies))
		}
		documents = append(documents, document{name, string(text)})
	}
	return documents, nil
}
