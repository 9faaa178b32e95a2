package index

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"maps"
	"slices"
	"time"

	"go.etcd.io/bbolt"

	"gatebench/gateways/stages/stage"
)

// embeddedFormat is a released format. Each collection is a bucket with three inside: the documents' numbers
// by key, their bodies by number, and the columns by block and path. Numbers and blocks are 4 bytes, big-endian.
const embeddedFormat = 1

var numbersBucket, bodiesBucket, columnsBucket, loadedMark = []byte("numbers"), []byte("bodies"), []byte("columns"), []byte("loaded")

// Embedded is a store in one file. It holds nothing in memory: the file is mapped, and searched in place.
type Embedded struct{ *bbolt.DB }

// OpenEmbedded opens or creates the store in a folder.
func OpenEmbedded(dir string) (*Embedded, error) {
	db, err := stage.OpenFile(dir, "documents.db", embeddedFormat)
	return &Embedded{db}, err
}

// shelf is a collection within a transaction.
type shelf struct {
	own, numbers, bodies, columns *bbolt.Bucket
}

func newShelf(own *bbolt.Bucket) shelf {
	return shelf{own, own.Bucket(numbersBucket), own.Bucket(bodiesBucket), own.Bucket(columnsBucket)}
}

// view does nothing for a collection that has never been written.
func (e *Embedded) view(c Collection, look func(shelf)) error {
	return e.View(func(tx *bbolt.Tx) error {
		if own := tx.Bucket([]byte(c.String())); own != nil {
			look(newShelf(own))
		}
		return nil
	})
}

func (e *Embedded) update(c Collection, change func(shelf) error) error {
	return e.Update(func(tx *bbolt.Tx) error {
		own, err := tx.CreateBucketIfNotExists([]byte(c.String()))
		for _, name := range [][]byte{numbersBucket, bodiesBucket, columnsBucket} {
			if err == nil {
				_, err = own.CreateBucketIfNotExists(name)
			}
		}
		if err != nil {
			return err
		}
		return change(newShelf(own))
	})
}

func (s shelf) body(key []byte) []byte {
	if number := s.numbers.Get(key); number != nil {
		return s.bodies.Get(number)
	}
	return nil
}

func columnName(block uint32, path string) []byte {
	return append(binary.BigEndian.AppendUint32(make([]byte, 0, 4+len(path)), block), path...)
}

// Read implements Store.
func (e *Embedded) Read(_ context.Context, c Collection, keys []string) ([][]byte, error) {
	bodies := make([][]byte, len(keys))
	return bodies, e.view(c, func(s shelf) {
		for i, key := range keys {
			bodies[i] = bytes.Clone(s.body([]byte(key)))
		}
	})
}

// Keys implements Store.
func (e *Embedded) Keys(_ context.Context, c Collection, after string, n int) (keys []string, err error) {
	err = e.view(c, func(s shelf) {
		cursor := s.numbers.Cursor()
		for key, _ := cursor.Seek([]byte(after + "\x00")); key != nil && len(keys) < n; key, _ = cursor.Next() {
			keys = append(keys, string(key))
		}
	})
	return keys, err
}

// Loaded implements Store.
func (e *Embedded) Loaded(_ context.Context, c Collection) (loaded bool, err error) {
	err = e.view(c, func(s shelf) { loaded = s.own.Get(loadedMark) != nil })
	return loaded, err
}

// MarkLoaded implements Store.
func (e *Embedded) MarkLoaded(_ context.Context, c Collection) error {
	return e.update(c, func(s shelf) error { return s.own.Put(loadedMark, []byte{1}) })
}

// Write implements Store. One process writes the file, in order, so it has no use for the time.
func (e *Embedded) Write(_ context.Context, c Collection, documents []Document, _ time.Time) error {
	last := make(map[string]int, len(documents))
	for i, d := range documents {
		last[d.Key] = i
	}
	return e.update(c, func(s shelf) error {
		s.bodies.FillPercent, s.numbers.FillPercent = 0.9, 0.9
		changes := columnChanges{}
		for i, d := range documents {
			if last[d.Key] == i {
				if err := s.put(d, changes); err != nil {
					return err
				}
			}
		}
		return s.apply(changes)
	})
}

// columnChanges are by block, and then by path.
type columnChanges map[uint32]map[string]*columnChange

type columnChange struct {
	dropped slots
	added   []posting
}

func (all columnChanges) inBlockOf(number uint32) func(path string) *columnChange {
	block := all[number/blockSize]
	if block == nil {
		block = map[string]*columnChange{}
		all[number/blockSize] = block
	}
	return func(path string) *columnChange {
		change := block[path]
		if change == nil {
			change = new(columnChange)
			block[path] = change
		}
		return change
	}
}

func (s shelf) put(d Document, changes columnChanges) error {
	key := []byte(d.Key)
	name, old := bytes.Clone(s.numbers.Get(key)), s.body(key)
	if bytes.Equal(old, d.Body) {
		return nil
	}
	if name == nil {
		next, _ := s.bodies.NextSequence()
		name = binary.BigEndian.AppendUint32(nil, uint32(next-1))
		if err := s.numbers.Put(key, name); err != nil {
			return err
		}
	}
	number := binary.BigEndian.Uint32(name)
	at, slot := changes.inBlockOf(number), uint16(number%blockSize)
	add := func(path, term string) {
		change := at(path)
		change.added = append(change.added, posting{term, slot})
	}
	if old == nil {
		analyse(d, add)
		return s.bodies.Put(name, d.Body)
	}
	// Most changes touch few fields, and only their columns need rewriting.
	before, after := termsByPath(Document{d.Key, old}), termsByPath(d)
	for path, terms := range before {
		if slices.Equal(terms, after[path]) {
			delete(after, path)
		} else {
			at(path).dropped.add(slot)
		}
	}
	for path, terms := range after {
		for _, term := range terms {
			add(path, term)
		}
	}
	if d.Body == nil {
		return errors.Join(s.numbers.Delete(key), s.bodies.Delete(name))
	}
	return s.bodies.Put(name, d.Body)
}

func termsByPath(d Document) map[string][]string {
	terms := map[string][]string{}
	if d.Body != nil {
		analyse(d, func(path, term string) { terms[path] = append(terms[path], term) })
	}
	return terms
}

func (s shelf) apply(changes columnChanges) (err error) {
	for _, block := range slices.Sorted(maps.Keys(changes)) {
		for _, path := range slices.Sorted(maps.Keys(changes[block])) {
			name, change := columnName(block, path), changes[block][path]
			if rewritten := column(s.columns.Get(name)).rewrite(&change.dropped, change.added); rewritten == nil {
				err = s.columns.Delete(name)
			} else {
				err = s.columns.Put(name, rewritten)
			}
			if change.added = nil; err != nil {
				return err
			}
		}
	}
	return nil
}
