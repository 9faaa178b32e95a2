package cache

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"go.etcd.io/bbolt"

	"gatebench/gateways/stages/stage"
)

// queue is tasks on disk, each tried until it succeeds. One that is added under a waiting task's name replaces it.
type queue[T any] struct {
	journal      *journal
	bucket       []byte
	longestRetry time.Duration
	trouble      *stage.Outage
	added        chan struct{}
}

type task[T any] struct {
	Item T `json:"item"`
	// Serial tells a task from one that has replaced it while it was being done.
	Serial   uint64    `json:"serial"`
	Failures int       `json:"failures,omitempty"`
	Retry    time.Time `json:"retry,omitzero"`
	name     []byte
}

const (
	queueBatch = 256
	firstRetry = 100 * time.Millisecond
)

// errNotYet puts a task off without counting against it.
var errNotYet = errors.New("not yet")

func newQueue[T any](j *journal, name string, longestRetry time.Duration, trouble *stage.Outage) *queue[T] {
	return &queue[T]{j, []byte("queue " + name), longestRetry, trouble, make(chan struct{}, 1)}
}

func signal(wake chan struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

// adding takes items by name. They are done in the order of their names.
func (q *queue[T]) adding(items map[string]T) change {
	if len(items) == 0 {
		return nil
	}
	return func(tx *bbolt.Tx) error {
		tx.OnCommit(func() { signal(q.added) })
		bucket, err := tx.CreateBucketIfNotExists(q.bucket)
		for _, name := range slices.Sorted(maps.Keys(items)) {
			if err == nil {
				serial, _ := bucket.NextSequence()
				err = bucket.Put([]byte(name), stage.Encode(task[T]{Item: items[name], Serial: serial}))
			}
		}
		return err
	}
}

func (q *queue[T]) has(name string) (waiting bool) {
	_ = q.journal.View(func(tx *bbolt.Tx) error {
		bucket := tx.Bucket(q.bucket)
		waiting = bucket != nil && bucket.Get([]byte(name)) != nil
		return nil
	})
	return waiting
}

// work goes round the queue until ctx ends. do gives an outcome for each item.
func (q *queue[T]) work(ctx context.Context, do func(context.Context, []T) []error) {
	var after []byte
	for rest := time.Duration(0); ctx.Err() == nil; {
		tasks, waiting, err := q.due(after)
		if len(tasks) == 0 && after == nil {
			q.trouble.Note("cannot read the queue", err)
			q.idle(ctx, waiting)
		}
		if after = nil; len(tasks) == 0 {
			continue
		}
		items := make([]T, len(tasks))
		for i, t := range tasks {
			items[i], after = t.Item, t.name
		}
		outcomes := do(ctx, items)
		if ctx.Err() != nil {
			return
		}
		err = q.settle(tasks, outcomes)
		q.trouble.Note("cannot write the queue", err)
		// A whole batch that fails means an outage, in which a long queue must not become a flood.
		if err != nil || len(tasks) == queueBatch && !slices.Contains(outcomes, nil) {
			rest = min(max(2*rest, firstRetry), time.Second)
			pause(ctx, rest)
		} else {
			rest = 0
		}
	}
}

func (q *queue[T]) idle(ctx context.Context, until time.Time) {
	var retry <-chan time.Time
	if !until.IsZero() {
		retry = time.After(max(time.Until(until), firstRetry/4))
	}
	select {
	case <-ctx.Done():
	case <-q.added:
	case <-retry:
	}
}

// due gives the next tasks after a name, and the soonest retry among those that it passed over.
func (q *queue[T]) due(after []byte) (tasks []task[T], soonest time.Time, err error) {
	now := time.Now()
	err = q.journal.View(func(tx *bbolt.Tx) error {
		bucket := tx.Bucket(q.bucket)
		if bucket == nil {
			return nil
		}
		cursor := bucket.Cursor()
		for name, text := cursor.Seek(append(slices.Clip(after), 0)); name != nil && len(tasks) < queueBatch; name, text = cursor.Next() {
			t := task[T]{name: bytes.Clone(name)}
			if err := json.Unmarshal(text, &t); err != nil {
				return err
			}
			if wait := t.Retry.Sub(now); wait <= 0 || wait > q.longestRetry { // the clock may have been set back
				tasks = append(tasks, t)
			} else if soonest.IsZero() || t.Retry.Before(soonest) {
				soonest = t.Retry
			}
		}
		return nil
	})
	return tasks, soonest, err
}

func (q *queue[T]) settle(tasks []task[T], outcomes []error) error {
	return q.journal.Update(func(tx *bbolt.Tx) (err error) {
		bucket := tx.Bucket(q.bucket)
		for i := 0; i < len(tasks) && err == nil; i++ {
			t, stored := tasks[i], task[T]{}
			if _ = json.Unmarshal(bucket.Get(t.name), &stored); stored.Serial != t.Serial {
				continue
			}
			if outcomes[i] == nil {
				err = bucket.Delete(t.name)
				continue
			}
			const mostDoublings = 16
			if t.Retry = time.Now().Add(min(firstRetry<<min(t.Failures, mostDoublings), q.longestRetry)); !errors.Is(outcomes[i], errNotYet) {
				t.Failures++
				q.trouble.Note("a task failed, and will be tried again", outcomes[i])
			}
			err = bucket.Put(t.name, stage.Encode(t))
		}
		return err
	})
}
