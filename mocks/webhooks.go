package mocks

import (
	"context"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"time"

	"gatebench/internal/loop"
	"gatebench/internal/sieve"
)

// announce tells subscribers of a source's changes, but for the share that it drops. It never tries twice.
func (s *Server) announce(ctx context.Context, m *mock) {
	const every, patience = 10 * time.Millisecond, time.Second
	source, client, random := m.Source, &http.Client{Timeout: patience, Transport: new(http.Transport)}, rand.New(rand.NewPCG(s.seed, 0))
	defer client.CloseIdleConnections()
	ticks := time.Tick(every)
	for announced := 0; ctx.Err() == nil; <-ticks {
		window := s.window.Load()
		var events []sieve.Event
		for due := source.changesBy(loop.Clock() - window.start); announced < due; announced++ {
			for _, resource := range slices.Sorted(maps.Keys(source.Resources)) {
				if id := strconv.Itoa(announced%source.Resources[resource] + 1); random.Float64() >= float64(source.DropWebhooks) {
					events = append(events, sieve.Updated(resource, sieve.English, sieve.Subject{ID: sieve.ID(id), Href: m.url + "/" + resource + "/" + id}, time.Now()))
				}
			}
		}
		for _, subscriber := range slices.Concat(source.Subscribers, window.subscribers) {
			if events != nil {
				_ = subscriber.Deliver(ctx, client, events)
			}
		}
	}
}
