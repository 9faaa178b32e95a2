package rig

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"gatebench/bench/load"
	"gatebench/bench/monitor"
	"gatebench/bench/record"
	"gatebench/bench/scenario"
)

// Part is one host's share of one attempt at a trial.
type Part struct {
	Trial
	rig *Rig
	// id is the same on every host, and different in every attempt.
	id    string
	ctx   context.Context
	abort context.CancelCauseFunc

	cast      scenario.Layout
	gateway   scenario.Gateway
	placement placement
	record    *record.Trial

	mocks    *role
	drivers  []driver
	backends []string
	replicas []*replica
	// servers are those of the rig's that the gateway uses, and stores their processes.
	servers  []*server
	stores   []*monitor.Group
	cleanUps []func()
	watched  *measurement
}

// failure is the gateway's fault, and so a result.
type failure struct {
	reason  string
	process *process
}

func (f failure) Error() string { return f.reason }

// Begin starts nothing yet. All that the steps start is stopped when ctx ends; End it afterwards.
func (r *Rig) Begin(ctx context.Context, t Trial, id string) *Part {
	p := &Part{
		Trial: t, rig: r, id: id, cast: t.Cast(), gateway: *cmp.Or(t.Subject, &directToMock),
		record: &record.Trial{Format: record.Format, Key: t.Key, Started: time.Now().UTC()},
	}
	p.ctx, p.abort = context.WithCancelCause(ctx)
	return p
}

// End returns once the part's processes have gone. No step may be under way.
func (p *Part) End() {
	p.abort(nil)
	for _, cleanUp := range slices.Backward(p.cleanUps) {
		cleanUp()
	}
}

// Stopped reports whether the part has been cut short.
func (p *Part) Stopped() bool { return p.ctx.Err() != nil }

func (p *Part) atEnd(cleanUp func()) { p.cleanUps = append(p.cleanUps, cleanUp) }

func (p *Part) hosts(role []string) bool { return slices.Contains(role, p.rig.name) }

// Do takes a step. start is for Measure: when the warm-up begins, on this host's clock.
func (p *Part) Do(step Step, start time.Time) (o Outcome, err error) {
	switch o.Host = p.rig.name; step.Action {
	case Open:
		o.Backends, err = p.open()
		o.Record = p.record
	case StartGateways:
		o.Nodes, err = p.startGateway(step)
	case Aim:
		err = p.aim(step)
	case Measure:
		err = p.measure(step, start)
	case Collect:
		o.Files, err = p.collect()
		o.Record = p.record
	}
	if p.ctx.Err() != nil {
		err = context.Cause(p.ctx) // what went wrong first, and not what followed from it
	}
	scrub := p.Scenario.Secrets.Scrub
	if failed, isFailure := errors.AsType[failure](err); isFailure {
		if o.Record, p.record.Failure = p.record, scrub(failed.reason); failed.process != nil {
			p.record.Output = failed.process.output.last(scrub)
		}
		return o, nil
	}
	if lost, isLost := errors.AsType[Lost](err); isLost {
		return o, Lost(scrub(string(lost)))
	} else if err != nil {
		err = errors.New(scrub(err.Error()))
	}
	return o, err
}

func (p *Part) open() (backends []string, err error) {
	if p.placement, err = p.rig.host.place(p.Scenario, p.rig.name); err != nil {
		return nil, err
	}
	p.describe()
	pinSelf(p.placement.rig)
	for i, host := range p.cast.Drivers {
		if host == p.rig.name {
			own, err := p.startRole("driver", DriverCommand)
			if err != nil {
				return nil, err
			}
			p.drivers = append(p.drivers, driver{own, load.Share{Index: i, Of: len(p.cast.Drivers)}})
		}
	}
	if !p.hosts(p.cast.Mocks) {
		return nil, nil
	}
	if p.mocks, err = p.startRole("mocks", MocksCommand); err != nil {
		return nil, err
	}
	spec := mocksSpec{Backends: slices.Clone(p.Scenario.Backends), Host: p.rig.address, Loops: max(1, len(p.placement.rig)/3)}
	if spec.Seed = p.seed() + uint64(slices.Index(p.cast.Mocks, p.rig.name))<<40; !p.hosts(p.cast.Drivers) {
		spec.Loops = len(p.placement.rig)
	}
	if p.Subject == nil {
		spec.Backends[0].Limit = nil // a baseline shows the rig at rest
	}
	if err := tell(p.mocks, spec); err != nil {
		return nil, err
	}
	return hear[[]string](p.mocks)
}

// driver is one process that sends a share of the load.
type driver struct {
	*role
	share load.Share
}

// rawEnding is "" if the driver is to keep no file.
func (p *Part) rawEnding(d driver) string {
	switch {
	case p.FileStem == "" || p.Purpose == record.Profile:
		return ""
	case d.share.Of > 1:
		return fmt.Sprintf("-driver-%d.bin", d.share.Index+1)
	}
	return ".bin"
}

func (p *Part) aim(step Step) error {
	nodes := step.Nodes
	p.record.Crowded = p.crowded()
	if p.Subject == nil {
		for _, backends := range step.Backends {
			nodes = append(nodes, Node{Origin: backends[0]})
		}
	}
	whole := p.loadSpec(nodes)
	for _, d := range p.drivers {
		spec := whole.Split(d.share)
		if limit := p.Scenario.Load.MaxInFlight; limit > 0 {
			spec.MaxInFlight = d.share.Whole(limit)
		}
		if ending := p.rawEnding(d); ending != "" {
			spec.RawFile = p.FileStem + ending
		}
		if err := tell(d.role, spec); err != nil {
			return err
		}
	}
	for _, d := range p.drivers {
		if _, err := hear[bool](d.role); err != nil {
			return err
		}
	}
	return nil
}
