// Package index stores documents and searches them. What matches what is decided here, as terms and ranges
// of terms, so that the embedded store and OpenSearch give the same answers.
package index

import (
	"context"
	"time"
)

// Collection is one resource in one language.
type Collection struct {
	Resource, Language string
}

func (c Collection) String() string { return c.Resource + "/" + c.Language }

// Document is JSON under its key. In a write, a nil Body deletes it.
type Document struct {
	Key  string
	Body []byte
}

// Store is where the documents are.
type Store interface {
	// Write takes documents whose fetching began at a time. What it has written survives a crash, and can be found.
	Write(ctx context.Context, c Collection, documents []Document, fetched time.Time) error
	// Read gives nil for each key that is not there.
	Read(ctx context.Context, c Collection, keys []string) ([][]byte, error)
	// Keys lists up to n keys. Each call takes the last key of the one before, or "" at first.
	Keys(ctx context.Context, c Collection, after string, n int) ([]string, error)
	Search(ctx context.Context, c Collection, q Query) (Found, error)

	// Loaded reports whether MarkLoaded has ever been called for the collection.
	Loaded(ctx context.Context, c Collection) (bool, error)
	MarkLoaded(ctx context.Context, c Collection) error
	Close() error
}

// Found is one page of a search, and the number of documents on all pages.
type Found struct {
	Count  int
	Bodies [][]byte
}

// The limits of a search.
const (
	// Deepest is the most documents that can be paged through.
	Deepest = 100_000
	// LongestValue, in characters, is also the overlap between the pieces of a long text.
	LongestValue = 200
)
