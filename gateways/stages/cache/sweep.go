package cache

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"go.etcd.io/bbolt"

	"gatebench/gateways/stages/cache/index"
	"gatebench/internal/config"
)

// keepSwept compares the store with the source, at a bounded pace. It begins at once with what an earlier process
// loaded, since events will have been missed in between.
func (m *mirror) keepSwept(ctx context.Context, inherited []index.Collection) {
	const longestRetry = 10 * time.Second
	every := cmp.Or(m.settings.Sweep.Every, new(config.Duration(10*time.Minute))).D()
	for due := inherited; every > 0; due = m.collections() {
		failures := 0
		for _, c := range due {
			if err := m.sweep(ctx, c); err != nil && ctx.Err() == nil {
				m.trouble.Note("cannot sweep "+c.String(), err)
				failures++
			}
		}
		rest := every
		if failures > 0 && failures == len(due) { // the source is down, and there will be much to repair
			rest = min(every, longestRetry)
		}
		if !pause(ctx, rest) {
			return
		}
	}
}

func pause(ctx context.Context, length time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(length):
		return true
	}
}

// sweep writes nothing itself. It asks for a refresh of whatever differs, as a page may be older than the store.
func (m *mirror) sweep(ctx context.Context, c index.Collection) error {
	const standardRate = 1000
	if !m.isLoaded(c) {
		return nil
	}
	listed, err := openKeySet(filepath.Join(filepath.Dir(m.journal.Path()), "sweep.tmp"))
	if err != nil {
		return err
	}
	defer listed.discard()
	rate, last := cmp.Or(m.settings.Sweep.Rate, standardRate), time.Now()
	err = m.source.pages(ctx, c, func(page []index.Document) error {
		keys := make([]string, len(page))
		for i, d := range page {
			keys[i] = d.Key
		}
		stored, err := m.store.Read(ctx, c, keys)
		if err != nil {
			return err
		}
		var differing []string
		for i, d := range page {
			if !bytes.Equal(d.Body, stored[i]) {
				differing = append(differing, d.Key)
			}
		}
		err = errors.Join(listed.add(keys), m.suspect(c, differing))
		pause(ctx, time.Duration(len(page))*time.Second/time.Duration(rate)-time.Since(last))
		last = time.Now()
		return err
	})
	if err != nil {
		return err
	}
	return m.suspectUnlisted(ctx, c, listed)
}

// suspectUnlisted deletes nothing itself, as pages that shift during a sweep can hide a document that is still there.
func (m *mirror) suspectUnlisted(ctx context.Context, c index.Collection, listed keySet) error {
	const atOnce = 1000
	for after := ""; ctx.Err() == nil; {
		keys, err := m.store.Keys(ctx, c, after, atOnce)
		if err != nil || len(keys) == 0 {
			return err
		}
		unlisted, err := listed.lacking(keys)
		if err = errors.Join(err, m.suspect(c, unlisted)); err != nil {
			return err
		}
		after = keys[len(keys)-1]
	}
	return ctx.Err()
}

func (m *mirror) suspect(c index.Collection, keys []string) error {
	entries := map[string]entry{}
	for _, key := range keys {
		e := entry{c.Resource, c.Language, key}
		entries[e.name()] = e
	}
	return m.journal.together(m.refreshes.adding(entries))
}

// keySet is on disk, so that a sweep's memory does not follow the number of documents.
type keySet struct{ *bbolt.DB }

var keysBucket = []byte("keys")

func openKeySet(path string) (keySet, error) {
	_ = os.Remove(path) // a killed process may have left one
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{NoSync: true, NoGrowSync: true})
	return keySet{db}, err
}

func (s keySet) add(keys []string) error {
	return s.Update(func(tx *bbolt.Tx) error {
		bucket, err := tx.CreateBucketIfNotExists(keysBucket)
		for i := 0; i < len(keys) && err == nil; i++ {
			err = bucket.Put([]byte(keys[i]), []byte{1})
		}
		return err
	})
}

func (s keySet) lacking(keys []string) (absent []string, err error) {
	err = s.View(func(tx *bbolt.Tx) error {
		bucket := tx.Bucket(keysBucket)
		for _, key := range keys {
			if bucket == nil || bucket.Get([]byte(key)) == nil {
				absent = append(absent, key)
			}
		}
		return nil
	})
	return absent, err
}

func (s keySet) discard() { _ = errors.Join(os.Remove(s.Path()), s.Close()) }
