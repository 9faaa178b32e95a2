package keys

import (
	"context"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

const (
	// maxCallers bounds the keyless callers whose counts are kept, and the keys that a Redis store remembers.
	maxCallers = 100_000
	// maxPages bounds the statistics of each granularity.
	maxPages = 50_000
)

// memoryCounts is a memoryStore's quotas and statistics.
type memoryCounts struct {
	counting sync.Mutex
	counters map[account]*counter
	keyless  *simplelru.LRU[account, *counter]
	tidyAt   int64

	paging sync.Mutex
	pages  [len(granularities)]*simplelru.LRU[page, map[cell]int64]
}

type account struct{ api, who string }

func newMemoryCounts() *memoryCounts {
	m := &memoryCounts{counters: map[account]*counter{}}
	m.keyless, _ = simplelru.NewLRU[account, *counter](maxCallers, nil)
	for i := range m.pages {
		m.pages[i], _ = simplelru.NewLRU[page, map[cell]int64](maxPages, nil)
	}
	return m
}

func (m *memoryCounts) settle(c *claim, now time.Time) (bool, error) {
	if c.limits != unlimited {
		m.counting.Lock()
		defer m.counting.Unlock()
		c.charge = m.counterFor(c, now.UnixMilli()).take(c.limits, now)
	}
	return true, nil
}

func (m *memoryCounts) counterFor(c *claim, now int64) *counter {
	if c.key == nil {
		found, known := m.keyless.Get(account{c.api.name, c.caller})
		if !known {
			found = new(counter)
			m.keyless.Add(account{c.api.name, c.caller}, found)
		}
		return found
	}
	if now >= m.tidyAt {
		m.tidy(now)
	}
	found := m.counters[account{c.api.name, c.key.name}]
	if found == nil {
		found = new(counter)
		m.counters[account{c.api.name, c.key.name}] = found
	}
	return found
}

// tidy drops the counters that have run empty, such as those of deleted keys.
func (m *memoryCounts) tidy(now int64) {
	m.tidyAt = now + windowMillis[day]
	for id, c := range m.counters {
		total := 0
		for i := range c {
			c[i].forget(now)
			total += c[i].total
		}
		if total == 0 {
			delete(m.counters, id)
		}
	}
}

func (m *memoryCounts) addCounts(_ context.Context, counts []count) error {
	m.paging.Lock()
	defer m.paging.Unlock()
	for _, c := range counts {
		pages := m.pages[c.granularity]
		cells, found := pages.Get(c.page)
		if !found {
			cells = map[cell]int64{}
			pages.Add(c.page, cells)
			if oldest, _, _ := pages.GetOldest(); oldest.expires() < c.epoch {
				pages.RemoveOldest()
			}
		}
		cells[c.cell] += c.calls
	}
	return nil
}

func (m *memoryCounts) readCounts(_ context.Context, pages []page) (counts []count, err error) {
	m.paging.Lock()
	defer m.paging.Unlock()
	for _, p := range pages {
		cells, _ := m.pages[p.granularity].Peek(p)
		for c, calls := range cells {
			counts = append(counts, count{p, c, calls})
		}
	}
	return counts, nil
}
