// Package rig runs one trial: it starts the mocks, the gateway and the driver as separate processes on
// their own CPUs, watches them, and ends them all.
package rig

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"gatebench/bench/load"
	"gatebench/bench/monitor"
	"gatebench/bench/record"
	"gatebench/bench/scenario"
	"gatebench/mocks"
)

// MaxSteal is the share of CPU time that the hypervisor may take before a trial counts as disturbed.
const MaxSteal = 0.05

// Rig runs the trials of one run.
type Rig struct {
	host    Host
	scratch string
	built   map[string]bool
	// stillborn counts each gateway's failures in a row to become ready.
	stillborn map[string]int
}

// New makes a rig. Close it afterwards.
func New(host Host) (*Rig, error) {
	scratch, err := os.MkdirTemp("", "gatebench-")
	if err == nil {
		err = os.Chmod(scratch, 0o711) // nginx's workers give up root
	}
	return &Rig{host: host, scratch: scratch, built: map[string]bool{}, stillborn: map[string]int{}}, err
}

// Close removes the rig's temporary files, and gives this process its CPUs back.
func (r *Rig) Close() error {
	pinSelf(slices.Concat(r.host.Cores...))
	return os.RemoveAll(r.scratch)
}

// Trial is a trial to run.
type Trial struct {
	record.Key
	Scenario *scenario.Scenario
	// Subject is nil for a baseline.
	Subject *scenario.Gateway
	Window  time.Duration
	// RawFile gets every request's result. ProfileStem, with an ending added, gets each profile.
	RawFile, ProfileStem string
}

// Warmup is how long load runs before the window.
func (t Trial) Warmup() time.Duration {
	return t.Scenario.Warmup(*cmp.Or(t.Subject, &directToMock))
}

// Run runs a trial, and once more if something disturbed it. A gateway's failure is in the record;
// an error means that the rig itself broke, or that ctx ended.
func (r *Rig) Run(ctx context.Context, t Trial) (*record.Trial, error) {
	first, err := r.attempt(ctx, t)
	if lost, isLost := errors.AsType[lostRole](err); isLost {
		first.Disturbed = strings.TrimSpace(lost.Error())
	} else if err != nil || first.Disturbed == "" {
		return first, err
	}
	second, err := r.attempt(ctx, t)
	second.Rerun = first.Disturbed
	return second, err
}

// attempt is one try at a trial.
type attempt struct {
	Trial
	rig       *Rig
	gateway   scenario.Gateway
	placement placement
	record    *record.Trial
	mocks     *role
	backends  []string
	replicas  []*replica
}

// failure is the gateway's fault, and so a result.
type failure struct {
	reason  string
	process *process
}

func (f failure) Error() string { return f.reason }

func (r *Rig) attempt(parent context.Context, t Trial) (*record.Trial, error) {
	a := &attempt{Trial: t, rig: r, gateway: *cmp.Or(t.Subject, &directToMock), record: &record.Trial{Format: record.Format, Key: t.Key, Started: time.Now().UTC()}}
	var err error
	if a.placement, err = r.host.place(t.Scenario); err != nil {
		return a.record, err
	}
	a.describe()
	pinSelf(a.placement.rig)

	ctx, cancel := context.WithCancelCause(parent)
	err = a.run(ctx, cancel)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx) // what went wrong first, and not what followed from it
	}
	cancel(nil)
	for _, replica := range a.replicas {
		replica.stop()
	}
	scrub := t.Scenario.Secrets.Scrub
	if failed, isFailure := errors.AsType[failure](err); isFailure {
		if a.record.Failure, err = scrub(failed.reason), nil; failed.process != nil {
			a.record.Output = failed.process.output.last(scrub)
		}
	}
	causes := map[string]int64{}
	for cause, count := range a.record.Load.Causes {
		causes[scrub(cause)] += count
	}
	a.record.Load.Causes = causes
	return a.record, cmp.Or(parent.Err(), err)
}

func (a *attempt) run(ctx context.Context, abort context.CancelCauseFunc) (err error) {
	if len(a.Scenario.Backends) > 0 {
		if a.mocks, err = startRole(ctx, "mocks", MocksCommand, a.placement.rig); err != nil {
			return err
		}
		defer a.mocks.close()
		spec := mocksSpec{Backends: a.Scenario.Backends, Seed: a.seed(), Loops: max(1, len(a.placement.rig)/3)}
		if err = tell(a.mocks, spec); err != nil {
			return err
		}
		if a.backends, err = hear[[]string](a.mocks); err != nil {
			return err
		}
	}
	driver, err := startRole(ctx, "driver", DriverCommand, a.placement.rig)
	if err != nil {
		return err
	}
	defer driver.close()
	if err := a.startGateway(ctx, abort); err != nil {
		return err
	}
	if err := tell(driver, a.loadSpec()); err != nil {
		return err
	}
	if _, err := hear[bool](driver); err != nil {
		return err
	}
	return a.measure(ctx, abort, driver)
}

func (a *attempt) measure(ctx context.Context, abort context.CancelCauseFunc, driver *role) error {
	groups := []*monitor.Group{monitor.Process(driver.pid)}
	if a.mocks != nil {
		groups = append(groups, monitor.Process(a.mocks.pid))
	}
	rigGroups := len(groups)
	groups = append(groups, a.gatewayGroups()...)
	watch := monitor.Begin(groups)

	const notice = 5 * time.Millisecond
	start := time.Now().Add(notice)
	window := monitor.Window{From: start.Add(a.Warmup()), Until: start.Add(a.Warmup() + a.Window)}
	if a.mocks != nil {
		if err := tell(a.mocks, mocksWindow{window.From, window.Until, a.mockChanges()}); err != nil {
			return err
		}
	}
	if err := tell(driver, start); err != nil {
		return err
	}
	runtimes := newRuntimeReader(a.replicas)
	watch.Measure(ctx, window, append(a.placement.gateway(a.gateway.Copies()), a.placement.rig...), func() { runtimes.read(ctx) })
	a.scheduleKills(ctx, window.From)
	profiled := a.profile(ctx, window)

	result, err := hear[load.Result](driver)
	if err != nil {
		abort(err)
	}
	usages, steal := watch.Finish()
	if err = errors.Join(err, ctx.Err(), <-profiled); err != nil {
		return err
	}
	r := a.record
	r.Load, r.Driver, r.Replicas, r.Steal, r.Runtime = result, usages[0], usages[rigGroups:], steal, runtimes.change()
	if steal > MaxSteal {
		r.Disturbed = fmt.Sprintf("the hypervisor took %.0f%% of the CPU time", 100*steal)
	}
	if a.mocks != nil {
		r.MockUsage = usages[1]
		_ = a.mocks.input.Close()
		r.Mocks, err = hear[[]mocks.Stats](a.mocks)
	}
	return err
}

func (a *attempt) scheduleKills(ctx context.Context, windowStart time.Time) {
	victim := len(a.replicas) - 1
	for _, event := range a.Scenario.Events {
		if event.Kill != "" && victim > 0 {
			replica := a.replicas[victim]
			victim--
			go func() {
				if monitor.SleepUntil(ctx, windowStart.Add(event.At.D())) {
					replica.kill()
				}
			}()
		}
	}
}
