package fleet

import (
	"errors"
	"slices"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"gatebench/bench/record"
	"gatebench/bench/rig"
	"gatebench/bench/scenario"
)

// The activities. Each of the first three also has a workflow of the same name, which does nothing else.
const (
	helloName   = "hello"
	deliverName = "deliver"
	fetchName   = "fetch"
	attendName  = "attend"
	stepName    = "step"
	trialName   = "trial"
)

// The types of error that the coordinator acts on.
const (
	// lostType spoils one attempt; briefType only asks for the brief to be delivered again.
	lostType   = "lost"
	briefType  = "no brief"
	absentType = "absent"
)

// greeting has to stay readable by every version.
type greeting struct {
	Version string
	// Key is the worker's public key, which lasts as long as its process.
	Key     []byte
	Machine record.Machine
	Notes   []string
}

// errand is an activity for one host.
type errand[T any] struct {
	Host  string
	Input T
}

// order is a trial as a workflow knows it: nothing in it is secret.
type order struct {
	Attempt string
	// Brief names the scenario, which the workers have been given sealed.
	Brief     string
	Key       record.Key
	Window    time.Duration
	KeepFiles bool
	Cast      scenario.Layout
}

type instruction struct {
	Attempt string
	Step    rig.Step
}

type finished struct {
	Record *record.Trial
	Files  []errand[filePart]
}

type filePart struct {
	Attempt, Ending string
	Offset          int64
}

func registerWorkflows(w worker.Worker) {
	w.RegisterWorkflowWithOptions(runErrand[[]scenario.Gateway, greeting](helloName), workflow.RegisterOptions{Name: helloName})
	w.RegisterWorkflowWithOptions(runErrand[briefPart, bool](deliverName), workflow.RegisterOptions{Name: deliverName})
	w.RegisterWorkflowWithOptions(runErrand[filePart, []byte](fetchName), workflow.RegisterOptions{Name: fetchName})
	w.RegisterWorkflowWithOptions(runTrial, workflow.RegisterOptions{Name: trialName})
}

// on never has Temporal try again: half a trial is worth nothing, so the coordinator reruns the whole.
func on(ctx workflow.Context, host string, longest, heartbeat time.Duration) workflow.Context {
	return workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		TaskQueue: hostQueue(host), ScheduleToStartTimeout: silence, StartToCloseTimeout: longest, HeartbeatTimeout: heartbeat,
		RetryPolicy: &temporal.RetryPolicy{MaximumAttempts: 1},
	})
}

func runErrand[In, Out any](name string) func(workflow.Context, errand[In]) (Out, error) {
	return func(ctx workflow.Context, e errand[In]) (out Out, err error) {
		const longest = 30 * time.Second
		err = workflow.ExecuteActivity(on(ctx, e.Host, longest, 0), name, e.Input).Get(ctx, &out)
		return out, blame(e.Host, err, absentType)
	}
}

// blame puts a host's name to an activity's error.
func blame(host string, err error, ifSilent string) error {
	if temporal.IsTimeoutError(err) {
		return temporal.NewApplicationError("the worker on "+host+" did not answer", ifSilent)
	}
	if own, is := errors.AsType[*temporal.ApplicationError](err); is {
		return temporal.NewApplicationError("on "+host+", "+own.Message(), own.Type())
	}
	return err
}

// runTrial keeps every host attending for the whole attempt. A host stops all that it has started as soon as that ends,
// however it ends, and the workflow learns from the same activity that a host has gone.
func runTrial(ctx workflow.Context, o order) (done finished, err error) {
	const longest = 50 * time.Hour
	ctx, dismiss := workflow.WithCancel(ctx)
	defer dismiss()
	events := workflow.NewSelector(ctx)
	var trouble error
	watch := func(host string, future workflow.Future, read func(workflow.Future) error) {
		events.AddFuture(future, func(f workflow.Future) {
			if err := read(f); trouble == nil {
				trouble = blame(host, err, lostType)
			}
		})
	}
	for _, host := range o.Cast.Hosts() {
		watch(host, workflow.ExecuteActivity(on(ctx, host, longest, silence), attendName, o), func(f workflow.Future) error { return f.Get(ctx, nil) })
	}
	done.Record, err = rig.Conduct(o.Cast, func(step rig.Step, hosts []string) ([]rig.Outcome, error) {
		outcomes, waiting := make([]rig.Outcome, len(hosts)), len(hosts)
		for i, host := range hosts {
			watch(host, workflow.ExecuteActivity(on(ctx, host, longest, 0), stepName, instruction{o.Attempt, step}), func(f workflow.Future) error {
				waiting--
				return f.Get(ctx, &outcomes[i])
			})
		}
		for waiting > 0 && trouble == nil && !slices.ContainsFunc(outcomes, rig.Outcome.Failed) {
			events.Select(ctx)
		}
		for _, outcome := range outcomes {
			for _, ending := range outcome.Files {
				done.Files = append(done.Files, errand[filePart]{outcome.Host, filePart{Attempt: o.Attempt, Ending: ending}})
			}
		}
		return outcomes, trouble
	})
	return done, err
}
