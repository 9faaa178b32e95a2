package index

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math/bits"
	"slices"
	"sort"
	"strings"
)

// blockSize is how many documents share their columns. A search costs a few microseconds a block,
// and a change costs rewriting the columns that it touches.
const blockSize = 4096

// slots is a set of a block's documents.
type slots [blockSize / 64]uint64

func (s *slots) add(slot uint16)      { s[slot/64] |= 1 << (slot % 64) }
func (s *slots) has(slot uint16) bool { return s[slot/64]&(1<<(slot%64)) != 0 }

func (s *slots) keep(other *slots) {
	for i := range s {
		s[i] &= other[i]
	}
}

func (s *slots) count() (n int) {
	for _, word := range s {
		n += bits.OnesCount64(word)
	}
	return n
}

// posting says that a document has a term.
type posting struct {
	term string
	slot uint16
}

// column is the inverted index of one path in one block, read in place. In little-endian it is the number of terms (4 bytes);
// for each term and one more, where its text and its slots start (4 and 4); the texts, in order; and the slots (2 each).
type column []byte

var little = binary.LittleEndian

func (c column) len() int {
	if len(c) == 0 {
		return 0
	}
	return int(little.Uint32(c))
}

func (c column) textAt(i int) int  { return int(little.Uint32(c[4+8*i:])) }
func (c column) slotsAt(i int) int { return int(little.Uint32(c[8+8*i:])) }
func (c column) term(i int) []byte { return c[c.textAt(i):c.textAt(i+1)] }

// each visits the slots of the terms from one up to another.
func (c column) each(from, until int, visit func(slot uint16)) {
	if from < until {
		for at, end := c.slotsAt(from), c.slotsAt(until); at < end; at += 2 {
			visit(little.Uint16(c[at:]))
		}
	}
}

func (c column) bounds(s span) (from, until int) {
	first := func(term string) int {
		return sort.Search(c.len(), func(i int) bool { return string(c.term(i)) >= term })
	}
	return first(s.from), first(s.until)
}

// find adds the documents that have a term in the span.
func (c column) find(s span, found *slots) {
	from, until := c.bounds(s)
	if s.containing == "" {
		c.each(from, until, found.add)
		return
	}
	// The texts lie end to end, so one scan serves for them all.
	for text := []byte(s.containing); from < until; from++ {
		start := c.textAt(from)
		at := bytes.Index(c[start:c.textAt(until)], text)
		if at < 0 {
			return
		}
		for c.textAt(from+1) <= start+at {
			from++
		}
		if bytes.Contains(c.term(from)[1:], text) {
			c.each(from, from+1, found.add)
		}
	}
}

// rewrite makes the column that lacks the dropped documents and has the added postings.
func (c column) rewrite(dropped *slots, postings []posting) column {
	own := string(c)
	for i := range c.len() {
		term := own[c.textAt(i):c.textAt(i+1)]
		c.each(i, i+1, func(slot uint16) {
			if !dropped.has(slot) {
				postings = append(postings, posting{term, slot})
			}
		})
	}
	return newColumn(postings)
}

func newColumn(postings []posting) column {
	byTerm := map[string][]uint16{}
	var terms []string
	textSize, slotCount := 0, 0
	for _, p := range postings {
		have := byTerm[p.term]
		if have == nil {
			terms, textSize = append(terms, p.term), textSize+len(p.term)
		} else if have[len(have)-1] == p.slot {
			continue
		}
		byTerm[p.term], slotCount = append(have, p.slot), slotCount+1
	}
	if len(terms) == 0 {
		return nil
	}
	slices.SortFunc(terms, strings.Compare)
	textAt := 4 + 8*(len(terms)+1)
	slotsAt := textAt + textSize
	c := make(column, slotsAt+2*slotCount)
	little.PutUint32(c, uint32(len(terms)))
	for i, term := range append(terms, "") {
		little.PutUint32(c[4+8*i:], uint32(textAt))
		little.PutUint32(c[8+8*i:], uint32(slotsAt))
		textAt += copy(c[textAt:], term)
		for _, slot := range byTerm[term] {
			little.PutUint16(c[slotsAt:], slot)
			slotsAt += 2
		}
	}
	return c
}

// compareValues orders two documents' terms for one sort key. nil is a missing value.
func (o ordering) compareValues(a, b []byte) int {
	switch {
	case a == nil || b == nil:
		return cmp.Compare(len(b), len(a))
	case o.descending:
		return bytes.Compare(b, a)
	}
	return bytes.Compare(a, b)
}
