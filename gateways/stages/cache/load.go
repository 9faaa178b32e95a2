package cache

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"gatebench/gateways/stages/cache/index"
)

// keepLoaded makes each collection's first load, and tries again until it has.
func (m *mirror) keepLoaded(ctx context.Context) {
	const longestRetry = 5 * time.Second
	tried := sync.OnceFunc(func() { close(m.triedLoading) })
	for retry := firstRetry; ctx.Err() == nil; {
		var again <-chan time.Time
		for _, c := range m.collections() {
			if err := m.load(ctx, c); err != nil && ctx.Err() == nil {
				m.trouble.Note("cannot load "+c.String()+" yet", err)
				again = time.After(retry)
			}
		}
		if retry = min(2*retry, longestRetry); again == nil {
			m.counters.Loading.Store(false)
		}
		tried()
		select {
		case <-ctx.Done():
		case <-again:
		case <-m.wanted:
		}
	}
}

func (m *mirror) load(ctx context.Context, c index.Collection) error {
	if m.isLoaded(c) {
		return nil
	}
	began := time.Now()
	loaded, err := m.store.Loaded(ctx, c)
	if err == nil && !loaded {
		var count int
		if count, err = m.copyAll(ctx, c); err == nil {
			err = m.store.MarkLoaded(ctx, c)
			m.log.Info("loaded "+c.String(), "documents", count, "took", time.Since(began).Round(time.Millisecond))
		}
	}
	m.state.Lock()
	defer m.state.Unlock()
	m.loaded[c] = err == nil
	signal(m.refreshes.added)
	return err
}

// batch is documents from pages that were asked for at a time or later.
type batch struct {
	documents []index.Document
	bytes     int
	fetched   time.Time
}

// copyAll fetches the next pages while it writes the last.
func (m *mirror) copyAll(ctx context.Context, c index.Collection) (count int, err error) {
	const mostDocuments, mostBytes = 4096, 4 << 20
	batches := make(chan batch)
	both, ctx := errgroup.WithContext(ctx)
	both.Go(func() error {
		defer close(batches)
		next := batch{fetched: time.Now()}
		send := func() {
			select {
			case batches <- next:
			case <-ctx.Done():
			}
		}
		err := m.source.pages(ctx, c, func(page []index.Document) error {
			for _, d := range page {
				if next.documents, next.bytes = append(next.documents, d), next.bytes+len(d.Body); len(next.documents) == mostDocuments || next.bytes >= mostBytes {
					send()
					next = batch{fetched: next.fetched}
				}
			}
			return ctx.Err()
		})
		if len(next.documents) > 0 {
			send()
		}
		return err
	})
	both.Go(func() error {
		for b := range batches {
			if err := m.write(ctx, c, b.documents, b.fetched); err != nil {
				return err
			}
			count += len(b.documents)
		}
		return nil
	})
	err = both.Wait()
	return count, err
}
