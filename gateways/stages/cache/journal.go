package cache

import (
	"slices"

	"go.etcd.io/bbolt"

	"gatebench/gateways/stages/stage"
)

// journalFormat is a released format: a bucket of tasks in JSON for each queue, and a bucket of names for each set.
const journalFormat = 1

const (
	languagesSet   = "languages"
	subscribersSet = "subscribers"
)

// journal is the work that has been promised, and the little else that the stage remembers.
type journal struct{ *bbolt.DB }

func openJournal(dir string) (*journal, error) {
	db, err := stage.OpenFile(dir, "work.db", journalFormat)
	return &journal{db}, err
}

// change is part of a transaction. A nil one is nothing to do.
type change func(*bbolt.Tx) error

// together returns once all the changes are on disk, or none.
func (j *journal) together(changes ...change) error {
	if changes = slices.DeleteFunc(changes, func(c change) bool { return c == nil }); len(changes) == 0 {
		return nil
	}
	return j.Update(func(tx *bbolt.Tx) error {
		for _, c := range changes {
			if err := c(tx); err != nil {
				return err
			}
		}
		return nil
	})
}

func joining(set, name string) change {
	return func(tx *bbolt.Tx) error {
		bucket, err := tx.CreateBucketIfNotExists([]byte(set))
		if err != nil {
			return err
		}
		return bucket.Put([]byte(name), []byte{1})
	}
}

func (j *journal) remember(set, name string) error { return j.together(joining(set, name)) }

func (j *journal) members(set string) (names []string, err error) {
	err = j.View(func(tx *bbolt.Tx) error {
		if bucket := tx.Bucket([]byte(set)); bucket != nil {
			return bucket.ForEach(func(name, _ []byte) error {
				names = append(names, string(name))
				return nil
			})
		}
		return nil
	})
	return names, err
}
