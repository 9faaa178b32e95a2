package cache

import (
	"math"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// recent holds the values that were used last, up to a number of bytes.
type recent[K comparable, V any] struct {
	mutex   sync.Mutex
	entries *simplelru.LRU[K, sized[V]]
	room    int
	// era changes with each removal, so that what was read before it cannot be put in after it.
	era uint64
}

type sized[V any] struct {
	value V
	size  int
}

func newRecent[K comparable, V any](bytes int) *recent[K, V] {
	r := &recent[K, V]{room: bytes}
	r.entries, _ = simplelru.NewLRU(math.MaxInt, func(_ K, gone sized[V]) { r.room += gone.size })
	return r
}

func (r *recent[K, V]) get(key K) (value V, found bool, era uint64) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	entry, found := r.entries.Get(key)
	return entry.value, found, r.era
}

func (r *recent[K, V]) put(key K, value V, size int, era uint64) {
	const overhead = 250
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if era != r.era {
		return
	}
	r.entries.Remove(key)
	r.entries.Add(key, sized[V]{value, size + overhead})
	for r.room -= size + overhead; r.room < 0; {
		r.entries.RemoveOldest()
	}
}

func (r *recent[K, V]) remove(key K) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.entries.Remove(key)
	r.era++
}
