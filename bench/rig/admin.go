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
	request.Header.Set("Authorization", "Bearer "+r.token)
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
		if len(r.replicas) == 0 {
			return
		}
		var sum gateways.Runtime
		for _, replica := range r.replicas {
			var own gateways.Runtime
			if replica.admin == "" {
				return
			}
			if text, err := replica.fetch(ctx, gateways.RuntimePath); err != nil || json.Unmarshal(text, &own) != nil {
				return
			}
			own.Add(sum)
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
	after.Subtract(*before)
	return after
}

const cpuProfile, heapProfile = ".cpu.pprof", ".heap.pprof"

// profile saves the first replica's CPU profile over the window, and its heap halfway through.
func (p *Part) profile(window monitor.Window) <-chan error {
	done := make(chan error, 1)
	if !p.profiles() {
		close(done)
		return done
	}
	save := func(at time.Time, path, ending string) error {
		monitor.SleepUntil(p.ctx, at)
		profile, err := p.replicas[0].fetch(p.ctx, path)
		if err != nil {
			return failure{reason: "no profile: " + err.Error()}
		}
		return os.WriteFile(p.FileStem+ending, profile, 0o666)
	}
	go func() {
		heap := make(chan error, 1)
		go func() { heap <- save(window.From.Add(p.Window/2), "/debug/pprof/heap?gc=1", heapProfile) }()
		err := save(window.From, fmt.Sprint("/debug/pprof/profile?seconds=", max(1, int(p.Window.Seconds()))), cpuProfile)
		done <- errors.Join(err, <-heap)
	}()
	return done
}
