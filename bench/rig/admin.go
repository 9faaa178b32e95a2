package rig

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"gatebench/bench/monitor"
	"gatebench/gateways"
)

var adminClient = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}

func (r *replica) fetch(ctx context.Context, path string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+r.admin+path, nil)
	if err != nil {
		return nil, err
	}
	response, err := adminClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s", path, response.Status)
	}
	return io.ReadAll(response.Body)
}

// runtimeReader follows the Go runtime's totals in a built-in gateway. It reads in the background,
// because a gateway that is overloaded or stopped must not hold up the reading of CPU clocks.
type runtimeReader struct {
	replicas []*replica
	readings []chan *gateways.Runtime
}

func newRuntimeReader(replicas []*replica) *runtimeReader { return &runtimeReader{replicas: replicas} }

func (r *runtimeReader) read(ctx context.Context) {
	reading := make(chan *gateways.Runtime, 1)
	r.readings = append(r.readings, reading)
	go func() {
		defer close(reading)
		ctx, cancel := context.WithTimeout(ctx, 500*time.Millisecond)
		defer cancel()
		var sum gateways.Runtime
		for _, replica := range r.replicas {
			var own gateways.Runtime
			if replica.admin == "" {
				return
			}
			if text, err := replica.fetch(ctx, gateways.RuntimePath); err != nil || json.Unmarshal(text, &own) != nil {
				return
			}
			own.Collections += sum.Collections
			own.Allocations += sum.Allocations
			own.AllocatedBytes += sum.AllocatedBytes
			sum = own
		}
		reading <- &sum
	}()
}

// change is the difference between the two readings, or nil if either failed.
func (r *runtimeReader) change() *gateways.Runtime {
	before, after := <-r.readings[0], <-r.readings[1]
	if before == nil || after == nil {
		return nil
	}
	after.Collections -= before.Collections
	after.Allocations -= before.Allocations
	after.AllocatedBytes -= before.AllocatedBytes
	return after
}

// profile saves the first replica's CPU profile over the window, and its heap halfway through.
func (a *attempt) profile(ctx context.Context, window monitor.Window) <-chan error {
	done := make(chan error, 1)
	if a.ProfileStem == "" {
		close(done)
		return done
	}
	save := func(at time.Time, path, ending string) error {
		monitor.SleepUntil(ctx, at)
		profile, err := a.replicas[0].fetch(ctx, path)
		if err != nil {
			return failure{reason: "no profile: " + err.Error()}
		}
		return os.WriteFile(a.ProfileStem+ending, profile, 0o666)
	}
	go func() {
		heap := make(chan error, 1)
		go func() { heap <- save(window.From.Add(a.Window/2), "/debug/pprof/heap?gc=1", ".heap.pprof") }()
		err := save(window.From, fmt.Sprint("/debug/pprof/profile?seconds=", max(1, int(a.Window.Seconds()))), ".cpu.pprof")
		done <- errors.Join(err, <-heap)
	}()
	return done
}
