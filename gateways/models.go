// Package gateways builds the subjects of a benchmark: one flow on one concurrency model.
package gateways

import (
	"slices"

	"gatebench/gateways/eventloop"
	"gatebench/gateways/fasthttp"
	"gatebench/gateways/model"
	"gatebench/gateways/nethttp"
	"gatebench/gateways/threads"
	"gatebench/gateways/workerpool"
)

// Model is a concurrency design.
type Model struct {
	Name, Summary string
	Serve         model.Serve
	// Keys are the settings that it takes and some other model does not.
	Keys      []string
	SpeaksH2C bool
	// procsPerCPU, if set, multiplies GOMAXPROCS.
	procsPerCPU    int
	workers, queue int
}

// Models are the built-in models, in the order that reports show them.
var Models = []Model{
	{Name: "nethttp", Summary: "net/http, a goroutine per request", Serve: nethttp.Serve, SpeaksH2C: true},
	{Name: "fasthttp", Summary: "fasthttp, a reused goroutine per connection", Serve: fasthttp.Serve},
	{Name: "workerpool", Summary: "a fixed set of goroutines behind a bounded queue", Serve: workerpool.Serve, Keys: []string{"workers", "queue"}, workers: 256, queue: 1024},
	{Name: "threads", Summary: "a pool of OS threads that block on backend calls", Serve: threads.Serve, Keys: []string{"workers"}, workers: 200, procsPerCPU: threads.ProcsPerCPU},
	{Name: "eventloop", Summary: "one non-blocking loop per CPU", Serve: eventloop.Serve, Keys: []string{"loops", "gather"}, SpeaksH2C: true},
}

// Find looks a model up by name.
func Find(name string) (Model, bool) {
	i := slices.IndexFunc(Models, func(m Model) bool { return m.Name == name })
	if i < 0 {
		return Model{}, false
	}
	return Models[i], true
}

// Names lists the models.
func Names() []string {
	names := make([]string, len(Models))
	for i, m := range Models {
		names[i] = m.Name
	}
	return names
}
