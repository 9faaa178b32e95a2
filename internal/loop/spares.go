package loop

// Spares keeps one loop's finished objects for reuse. Unlike a sync.Pool, it takes no lock and loses nothing to the collector.
type Spares[T any] struct {
	kept []*T
}

// Take returns a spare, or else a new zero value, which the caller has to set up.
func (s *Spares[T]) Take() (item *T, isNew bool) {
	last := len(s.kept) - 1
	if last < 0 {
		return new(T), true
	}
	item, s.kept = s.kept[last], s.kept[:last]
	return item, false
}

// Put keeps an item that nothing else refers to.
func (s *Spares[T]) Put(item *T) { s.kept = append(s.kept, item) }
