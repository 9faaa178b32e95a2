package index

import (
	"bytes"
	"cmp"
	"context"
	"math"
	"slices"
)

// search is one query's way through the blocks of a collection.
type search struct {
	shelf
	Query
	order []ordering
	count int
	// best has the leading documents so far, as their values for each sort key. They point into the file.
	best [][][]byte
	// bar is the worst of them, once there are enough.
	bar [][]byte
	// values is scratch: each sort key's value for each slot.
	values [][blockSize][]byte
}

// Search implements Store.
func (e *Embedded) Search(ctx context.Context, c Collection, q Query) (found Found, err error) {
	err = e.view(c, func(shelf shelf) {
		s := search{shelf: shelf, Query: q, order: q.fullOrder()}
		for block := uint32(0); uint64(block)*blockSize < s.bodies.Sequence() && ctx.Err() == nil; block++ {
			s.visit(block)
		}
		s.trim()
		found.Count = s.count
		for _, values := range s.best[min(q.Skip, len(s.best)):] {
			found.Bodies = append(found.Bodies, bytes.Clone(s.body([]byte(keyOf(string(values[len(values)-1]))))))
		}
	})
	return found, cmp.Or(err, ctx.Err())
}

func (s *search) column(block uint32, path string) column {
	return s.columns.Get(columnName(block, path))
}

func (s *search) visit(block uint32) {
	var matches slots
	count := 0
	if len(s.conditions) == 0 {
		count = s.column(block, keyPath).len()
		for i := range matches {
			matches[i] = math.MaxUint64
		}
	}
	for i, c := range s.conditions {
		var meeting slots
		own := s.column(block, c.path)
		for _, span := range c.spans {
			own.find(span, &meeting)
		}
		if i > 0 {
			meeting.keep(&matches)
		}
		if matches, count = meeting, meeting.count(); count == 0 {
			return
		}
	}
	if s.count += count; count > 0 {
		s.rank(block, &matches)
	}
}

func (s *search) rank(block uint32, matches *slots) {
	if s.values == nil {
		s.values = make([][blockSize][]byte, len(s.order))
	}
	// Narrowing by the first key spares most blocks the reading of the others.
	contenders := s.read(block, 0, matches, s.bar)
	if s.bar != nil && s.bar[0] != nil {
		if *matches = contenders; contenders.count() == 0 {
			return
		}
	}
	for key := 1; key < len(s.order); key++ {
		contenders = s.read(block, key, matches, nil)
	}
	row := make([][]byte, len(s.order))
	for slot := range uint16(blockSize) {
		if !contenders.has(slot) { // by now, those that have a key
			continue
		}
		for key := range row {
			row[key], s.values[key][slot] = s.values[key][slot], nil
		}
		if s.bar == nil || s.compare(row, s.bar) < 0 {
			s.best = append(s.best, slices.Clone(row))
		}
	}
	if wanted := s.Skip + s.Take; len(s.best) >= 2*wanted || s.bar == nil && len(s.best) >= wanted {
		s.trim()
	}
}

// read fills in the values of one sort key, best first, until they are worse than the bar's. It gives the slots that got one.
func (s *search) read(block uint32, key int, wanted *slots, bar [][]byte) (got slots) {
	o, values := s.order[key], &s.values[key]
	own := s.column(block, o.path)
	from, until := own.bounds(ordered)
	for n := range until - from {
		i := from + n
		if o.descending {
			i = until - 1 - n
		}
		term := own.term(i)
		if bar != nil && o.compareValues(term, bar[key]) > 0 {
			break
		}
		own.each(i, i+1, func(slot uint16) {
			if wanted.has(slot) && !got.has(slot) {
				got.add(slot)
				values[slot] = term
			}
		})
	}
	return got
}

func (s *search) compare(a, b [][]byte) int {
	for key, o := range s.order {
		if order := o.compareValues(a[key], b[key]); order != 0 {
			return order
		}
	}
	return 0
}

func (s *search) trim() {
	slices.SortFunc(s.best, s.compare)
	if wanted := s.Skip + s.Take; len(s.best) >= wanted {
		s.best, s.bar = s.best[:wanted], s.best[wanted-1]
	}
}
