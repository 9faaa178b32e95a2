package stages

import (
	"errors"
	"slices"
	"strconv"

	"gatebench/gateways/flow"
	"gatebench/gateways/stages/stage"
	"gatebench/internal/config"
)

// Chain is running stages around a flow.
type Chain struct {
	flow.Flow
	links []link
}

type link struct {
	stage.Stage
	name     string
	counters *stage.Counters
}

// Counts are a stage's totals.
type Counts struct {
	Stage      string `json:"stage"`
	Hits       uint64 `json:"hits"`
	Misses     uint64 `json:"misses"`
	RoundTrips uint64 `json:"round_trips"`
}

// Open starts resolved stages around setting.Inner.
func Open(list List, setting stage.Setting) (*Chain, error) {
	chain, log := &Chain{Flow: setting.Inner}, setting.Log
	var order []int
	for i, e := range list {
		// A throttle acts on calls and not on requests, so it goes outside, where it sees those of every stage.
		if e.Throttle != nil {
			order = slices.Insert(order, 0, i)
		} else {
			order = append(order, i)
		}
	}
	for _, i := range slices.Backward(order) {
		e := list[i]
		setting.Inner, setting.Slot, setting.Counters, setting.Log = chain.Flow, flow.Slot(i), new(stage.Counters), log.With("stage", e.Name())
		opened, err := open(e.Config(), setting)
		if err != nil {
			_ = chain.Close()
			return nil, config.At(strconv.Itoa(i)+"."+e.Name(), err)
		}
		chain.Flow, chain.links = opened, slices.Insert(chain.links, 0, link{opened, e.Name(), setting.Counters})
	}
	return chain, nil
}

func open(c stage.Config, setting stage.Setting) (_ stage.Stage, err error) {
	c.Private(func(value *string, _ bool) {
		expanded, missing := config.ExpandAll(*value)
		*value, err = expanded, config.First(err, missing)
	})
	if err != nil {
		return nil, err
	}
	return c.Open(setting)
}

// Counts has each stage's.
func (c *Chain) Counts() (all []Counts) {
	for _, l := range c.links {
		all = append(all, Counts{l.name, l.counters.Hits.Load(), l.counters.Misses.Load(), l.counters.RoundTrips.Load()})
	}
	return all
}

// Loading reports whether any stage cannot yet answer in full.
func (c *Chain) Loading() bool {
	return slices.ContainsFunc(c.links, func(l link) bool { return l.counters.Loading.Load() })
}

// Close ends the stages' background work, and closes their stores.
func (c *Chain) Close() (err error) {
	for _, l := range c.links {
		err = errors.Join(err, l.Close())
	}
	return err
}
