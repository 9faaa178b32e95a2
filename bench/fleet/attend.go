package fleet

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"

	"gatebench/bench/monitor"
	"gatebench/bench/rig"
	"gatebench/bench/scenario"
)

const (
	// lead is the time that the order to measure has to reach every host.
	lead = 750 * time.Millisecond
	// busyFor is how long an attempt waits for the one before it to wind down.
	busyFor = 15 * time.Second
)

// attendance is a worker's part in one attempt.
type attendance struct {
	*rig.Part
	attempt, dir string
	collected    chan struct{}

	// stepping is held for each step, and to end the part.
	stepping sync.Mutex
	ended    bool
	// offset is how far this host's clock is ahead of the server's, plus the quickest that a task has come from there.
	offset time.Duration
}

func spoilt(err error) error { return temporal.NewApplicationError(err.Error(), lostType) }

func (w *Worker) attending(attempt string) *attendance {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.current != nil && w.current.attempt == attempt {
		return w.current
	}
	return nil
}

func (w *Worker) attend(task context.Context, o order) error {
	offset := time.Since(activity.GetInfo(task).StartedTime)
	ctx, cancel := w.connection.whileReachable(task)
	defer cancel()
	defer context.AfterFunc(w.serving, cancel)()
	go func() {
		for ticks := time.Tick(beatEvery); ctx.Err() == nil; <-ticks {
			activity.RecordHeartbeat(task) // which also brings the news of a cancellation
		}
	}()
	select {
	case <-w.free:
		defer func() { w.free <- struct{}{} }()
	case <-time.After(busyFor):
		return errors.New("the worker is busy with another run")
	case <-ctx.Done():
		return spoilt(errors.New("the worker stopped"))
	}
	a, err := w.begin(ctx, o, offset)
	if err != nil {
		return err
	}
	w.Log.Info("trial", "name", o.Key.FileName())
	select {
	case <-a.collected:
	case <-ctx.Done():
		err = spoilt(errors.New("the worker stopped"))
		w.Log.Info("trial stopped", "cause", context.Cause(ctx))
	}
	a.stepping.Lock()
	defer a.stepping.Unlock()
	a.ended = true
	a.End()
	return err
}

func (w *Worker) begin(ctx context.Context, o order, offset time.Duration) (*attendance, error) {
	s, held := w.briefs.Get(o.Brief)
	if !held {
		return nil, errNoBrief("the worker does not have the scenario")
	}
	t := rig.Trial{Key: o.Key, Scenario: s, Window: o.Window}
	if i := slices.IndexFunc(s.Gateways, func(g scenario.Gateway) bool { return g.Name == o.Key.Gateway }); i >= 0 {
		t.Subject = &s.Gateways[i]
	}
	dir, err := w.rig.TempDir()
	if err != nil {
		return nil, err
	}
	if o.KeepFiles {
		t.FileStem = filepath.Join(dir, "trial")
	}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.current != nil {
		_ = os.RemoveAll(w.current.dir)
	}
	w.current = &attendance{Part: w.rig.Begin(ctx, t, o.Attempt), attempt: o.Attempt, dir: dir, collected: make(chan struct{}), offset: offset}
	return w.current, nil
}

func (w *Worker) step(task context.Context, in instruction) (rig.Outcome, error) {
	info := activity.GetInfo(task)
	offset := time.Since(info.StartedTime)
	// The first step and the order to attend travel side by side.
	a := w.attending(in.Attempt)
	for giveUp := time.Now().Add(busyFor + silence); a == nil; a = w.attending(in.Attempt) {
		if in.Step.Action != rig.Open || time.Now().After(giveUp) || !monitor.SleepUntil(w.serving, time.Now().Add(2*time.Millisecond)) {
			return rig.Outcome{}, spoilt(errors.New("the worker is not in this trial; it was restarted, or two have its name"))
		}
	}
	a.stepping.Lock()
	defer a.stepping.Unlock()
	if a.ended {
		return rig.Outcome{}, spoilt(errors.New("the worker stopped"))
	}
	// The server gives the same time to every host's order, so no clock but its own has to agree with any other.
	a.offset = min(a.offset, offset)
	start := info.ScheduledTime.Add(lead + a.offset)
	if in.Step.Action == rig.Measure && time.Until(start) < lead/10 {
		return rig.Outcome{}, spoilt(errors.New("the order to start came too late"))
	}
	outcome, err := a.Do(in.Step, time.Now().Add(time.Until(start)))
	if in.Step.Action == rig.Collect && err == nil {
		outcome.Record.ClockOffset = a.offset
		close(a.collected)
	}
	if _, lost := errors.AsType[rig.Lost](err); lost || err != nil && a.Stopped() {
		err = spoilt(err)
	}
	return outcome, err
}
