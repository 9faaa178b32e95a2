// Package rig runs one trial: it starts the mocks, the gateway and the driver as separate processes on
// their own CPUs, watches them, and ends them all.
package rig

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"time"

	"gatebench/bench/record"
	"gatebench/bench/scenario"
	"gatebench/internal/servers"
)

// Trial is a trial to run.
type Trial struct {
	record.Key
	Scenario *scenario.Scenario
	// Subject is nil for a baseline.
	Subject *scenario.Gateway
	Window  time.Duration
	// FileStem, with an ending added, gets a profile trial's profiles, or any other's result of every request.
	FileStem string
}

// Warmup is how long load runs before the window.
func (t Trial) Warmup() time.Duration {
	return t.Scenario.Warmup(*cmp.Or(t.Subject, &directToMock))
}

// Cast is the hosts that have a role in the trial. A local run's one host has no name.
func (t Trial) Cast() scenario.Layout {
	here := []string{""}
	cast := scenario.Layout{Gateways: here, Mocks: here, Drivers: here}
	if t.Scenario.Fleet != nil {
		cast = t.Scenario.Fleet.Layout
	}
	if len(t.Scenario.Backends) == 0 {
		cast.Mocks = nil
	}
	if t.Subject == nil {
		cast.Gateways = nil
	} else if t.Subject.Kind == scenario.Running { // one host sees that it is ready, and measures it if it can
		cast.Gateways = slices.Concat(cast.Gateways, cast.Drivers)[:1]
	}
	return cast
}

// Attempter tries a trial once. A gateway's failure is in the record; an error means that the rig itself broke, or that ctx ended.
type Attempter interface {
	Attempt(context.Context, Trial) (*record.Trial, error)
}

// Lost is the error for a part of the rig that died.
type Lost string

func (l Lost) Error() string { return string(l) }

// RerunDisturbed is turned off by tests that act on a trial, and so need the attempt that they see to be the one that counts.
var RerunDisturbed = true

// Run runs a trial, and once more if something disturbed it.
func Run(ctx context.Context, on Attempter, t Trial) (*record.Trial, error) {
	first, err := on.Attempt(ctx, t)
	lost, isLost := errors.AsType[Lost](err)
	if !isLost && (err != nil || first.Disturbed == "" || !RerunDisturbed) {
		return first, err
	}
	second, err := on.Attempt(ctx, t)
	if err != nil {
		return nil, err
	}
	if second.Rerun = string(lost); !isLost {
		second.Rerun = first.Disturbed
	}
	return second, nil
}

// Rig is one host's share of any number of trials, which it takes one at a time.
type Rig struct {
	host Host
	// name and address are what other hosts know it by. A local run has neither.
	name, address string
	scratch       *scratch
	built         map[string]bool
	servers       map[servers.Kind]*server
	// stillborn counts each gateway's failures in a row to become ready.
	stillborn map[string]int
}

// New makes a rig. Close it afterwards.
func New(host Host, name, address string) (*Rig, error) {
	// Pinned to one CPU, Go would go down to one processor. The sampler, which yields to everything, would then
	// hold up the whole harness whenever that CPU was busy.
	runtime.GOMAXPROCS(max(runtime.GOMAXPROCS(0), 2))
	own, err := newScratch()
	if err != nil {
		return nil, fmt.Errorf("cannot make a temporary folder: %w", err)
	}
	return &Rig{host: host, name: name, address: address, scratch: own, built: map[string]bool{}, servers: map[servers.Kind]*server{}, stillborn: map[string]int{}}, nil
}

// TempDir makes a folder that goes when the rig does.
func (r *Rig) TempDir() (string, error) {
	dir, err := os.MkdirTemp(r.scratch.dir, "")
	if err != nil {
		return "", err
	}
	return dir, os.Chmod(dir, passable)
}

// Close stops the rig's servers, removes its temporary files, and gives this process its CPUs back.
func (r *Rig) Close() error {
	for _, s := range r.servers {
		s.stop()
	}
	pinSelf(slices.Concat(r.host.Cores...))
	return r.scratch.remove()
}

// Attempt implements Attempter, with every role on this host.
func (r *Rig) Attempt(ctx context.Context, t Trial) (*record.Trial, error) {
	const notice = 5 * time.Millisecond
	part := r.Begin(ctx, t, rand.Text())
	defer part.End()
	done, err := Conduct(t.Cast(), func(step Step, _ []string) ([]Outcome, error) {
		outcome, err := part.Do(step, time.Now().Add(notice))
		return []Outcome{outcome}, err
	})
	return done, cmp.Or(ctx.Err(), err)
}
