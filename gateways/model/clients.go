package model

import (
	"slices"
	"sync"
	"sync/atomic"

	"gatebench/gateways/flow"
)

// Clients holds a model's client for each backend. Stages add backends while it runs, so each is made on first use.
type Clients[T comparable] struct {
	New func(*flow.Backend) T

	growing sync.Mutex
	byIndex atomic.Pointer[[]T]
}

// For gives a backend's client.
func (c *Clients[T]) For(backend *flow.Backend) T {
	var none T
	if all := c.All(); backend.Index < len(all) && all[backend.Index] != none {
		return all[backend.Index]
	}
	c.growing.Lock()
	defer c.growing.Unlock()
	all := slices.Clone(c.All())
	all = append(all, make([]T, max(backend.Index+1-len(all), 0))...)
	if all[backend.Index] == none {
		all[backend.Index] = c.New(backend)
	}
	c.byIndex.Store(&all)
	return all[backend.Index]
}

// All has a zero value for each backend that has not been called.
func (c *Clients[T]) All() []T {
	if all := c.byIndex.Load(); all != nil {
		return *all
	}
	return nil
}
