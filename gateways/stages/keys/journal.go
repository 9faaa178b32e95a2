package keys

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.etcd.io/bbolt"

	"gatebench/gateways/stages/stage"
)

// journalFormat is a released format. Each entry is stored under "kind NUL owner NUL name", as its position in
// the order of creation (8 bytes, big-endian) followed by its value.
const journalFormat = 1

var entriesBucket = []byte("entries")

// journal is the tables on disk.
type journal struct{ *bbolt.DB }

// openJournal also gives the edits that rebuild what was saved.
func openJournal(dir string) (*journal, []edit, error) {
	db, err := stage.OpenFile(dir, "keys.db", journalFormat)
	if err != nil {
		return nil, nil, err
	}
	type positioned struct {
		edit
		position uint64
	}
	var saved []positioned
	err = db.Update(func(tx *bbolt.Tx) error {
		bucket, err := tx.CreateBucketIfNotExists(entriesBucket)
		if err != nil {
			return err
		}
		return bucket.ForEach(func(id, stored []byte) error {
			parts := strings.Split(string(id), "\x00")
			if len(parts) != 3 || len(stored) < 8 {
				return fmt.Errorf("%s is damaged", db.Path())
			}
			saved = append(saved, positioned{edit{table{parts[0], parts[1]}, parts[2], bytes.Clone(stored[8:])}, binary.BigEndian.Uint64(stored)})
			return nil
		})
	})
	if err != nil {
		return nil, nil, errors.Join(err, db.Close())
	}
	slices.SortFunc(saved, func(a, b positioned) int { return cmp.Compare(a.position, b.position) })
	edits := make([]edit, len(saved))
	for i, s := range saved {
		edits[i] = s.edit
	}
	return &journal{db}, edits, nil
}

func (j *journal) write(edits []edit) error {
	return j.Update(func(tx *bbolt.Tx) (err error) {
		bucket := tx.Bucket(entriesBucket)
		for _, e := range edits {
			id := []byte(e.kind + "\x00" + e.owner + "\x00" + e.name)
			switch old := bucket.Get(id); {
			case e.value == nil:
				err = bucket.Delete(id)
			case old != nil:
				err = bucket.Put(id, slices.Concat(old[:8], e.value))
			default:
				position, _ := bucket.NextSequence()
				err = bucket.Put(id, append(binary.BigEndian.AppendUint64(nil, position), e.value...))
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}
