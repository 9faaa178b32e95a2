package fleet

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"golang.org/x/sync/errgroup"

	"gatebench/bench/record"
	"gatebench/bench/rig"
	"gatebench/bench/scenario"
	"gatebench/gateways"
	"gatebench/internal/config"
)

// comebackTime is how long a run waits for a worker that it has lost.
const comebackTime = time.Minute

// Coordinator is a run's end of a fleet.
type Coordinator struct {
	// RunID starts the ids of the run's workflows, by which a resumed run finds the trial that was under way.
	RunID string

	connection *Connection
	conductor  worker.Worker
	study      *scenario.Study
	hosts      []string
	// greetings is nil when the hosts have to be called again. briefs has the names of those that they hold.
	greetings []greeting
	briefs    map[*scenario.Scenario]string
	attempts  map[string]int
}

// Assemble makes sure that every host is there and will take the study, before any load. Close it afterwards.
func Assemble(ctx context.Context, connection *Connection, study *scenario.Study) (c *Coordinator, err error) {
	c = &Coordinator{connection: connection, study: study, hosts: study.Fleet.Hosts(), attempts: map[string]int{}}
	if c.conductor, err = connection.startConductor(); err != nil {
		return nil, err
	}
	ctx, cancel := connection.whileReachable(ctx)
	defer cancel()
	if err = c.callRoll(ctx); err == nil {
		_, err = c.brief(ctx, study.Variants[0].Scenario)
	}
	if err != nil {
		c.conductor.Stop()
		return nil, plain(ctx, err)
	}
	return c, nil
}

// Close leaves the workers running.
func (c *Coordinator) Close() error {
	c.conductor.Stop()
	c.connection.Close()
	return nil
}

// Machines describes the hosts, the gateways' first, and says what a reader of their figures should know.
func (c *Coordinator) Machines() (machines []record.Machine, notes []string) {
	for _, g := range c.greetings {
		machines = append(machines, g.Machine)
		for _, note := range g.Notes {
			notes = append(notes, "On "+g.Machine.Name+": "+note)
		}
	}
	return machines, notes
}

func (c *Coordinator) options(id string) client.StartWorkflowOptions {
	return client.StartWorkflowOptions{ID: id, TaskQueue: c.connection.workflowQueue(), WorkflowTaskTimeout: 2 * silence}
}

func send[In, Out any](ctx context.Context, c *Coordinator, name, host string, input In) (out Out, err error) {
	run, err := c.connection.ExecuteWorkflow(ctx, c.options("gatebench/"+name+"/"+host+"/"+rand.Text()), name, errand[In]{host, input})
	if err == nil {
		err = run.Get(ctx, &out)
	}
	return out, err
}

func typeOf(err error) string {
	if own, is := errors.AsType[*temporal.ApplicationError](err); is {
		return own.Type()
	}
	return ""
}

// plain takes Temporal's wrapping off an error.
func plain(ctx context.Context, err error) error {
	own, is := errors.AsType[*temporal.ApplicationError](err)
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case temporal.IsCanceledError(err) || temporal.IsTerminatedError(err):
		return errors.New("the trial's workflow was stopped in Temporal")
	case errors.Is(err, context.DeadlineExceeded):
		return errors.New("the Temporal server answers, but does not run workflows; see its log")
	case !is:
		return err
	case own.Type() == lostType || own.Type() == absentType || own.Type() == briefType:
		return rig.Lost(own.Message())
	}
	return errors.New(own.Message())
}

var errAbsent = errors.New("no worker answers")

func (c *Coordinator) callRoll(ctx context.Context) error {
	var contestants []scenario.Gateway // only their names, which is all that may be seen
	for _, g := range c.study.Gateways {
		contestants = append(contestants, scenario.Gateway{Config: gateways.Config{Model: g.Model}})
	}
	greetings := make([]greeting, len(c.hosts))
	var all errgroup.Group
	for i, host := range c.hosts {
		all.Go(func() (err error) {
			if greetings[i], err = send[[]scenario.Gateway, greeting](ctx, c, helloName, host, contestants); typeOf(err) == absentType {
				return nil
			} else if err == nil && greetings[i].Version != c.connection.version {
				return fmt.Errorf("the worker on %s is gatebench %s, and this is %s; install the same build everywhere", host, greetings[i].Version, c.connection.version)
			}
			return err
		})
	}
	if err := all.Wait(); err != nil {
		return err
	}
	absent := slices.DeleteFunc(slices.Clone(c.hosts), func(host string) bool { return greetings[slices.Index(c.hosts, host)].Key != nil })
	if len(absent) > 0 {
		return fmt.Errorf("%w for %s; start one there with: gatebench worker --temporal %s --host %s", errAbsent, strings.Join(absent, ", "), c.connection.address, absent[0])
	}
	c.greetings, c.briefs = greetings, map[*scenario.Scenario]string{}
	return nil
}

// brief sees that every host holds a scenario, and gives its name.
func (c *Coordinator) brief(ctx context.Context, s *scenario.Scenario) (string, error) {
	for giveUp := time.Now().Add(comebackTime); c.greetings == nil; {
		if err := c.callRoll(ctx); err != nil && (!errors.Is(err, errAbsent) || time.Now().After(giveUp)) {
			return "", err
		}
	}
	if name := c.briefs[s]; name != "" {
		return name, nil
	}
	b, err := newBrief(s)
	if err != nil {
		return "", err
	}
	var all errgroup.Group
	for i, host := range c.hosts {
		all.Go(func() error {
			parts, err := b.sealFor(c.greetings[i].Key)
			for j := 0; j < len(parts) && err == nil; j++ {
				_, err = send[briefPart, bool](ctx, c, deliverName, host, parts[j])
			}
			return err
		})
	}
	if err := all.Wait(); err != nil {
		return "", err
	}
	c.briefs[s] = b.name
	return b.name, nil
}

// Attempt implements rig.Attempter.
func (c *Coordinator) Attempt(ctx context.Context, t rig.Trial) (*record.Trial, error) {
	ctx, cancel := c.connection.whileReachable(ctx)
	defer cancel()
	done, err := c.attempt(ctx, t)
	if typeOf(err) == briefType { // a worker has restarted or forgotten it, and no load was sent
		c.greetings = nil
		done, err = c.attempt(ctx, t)
	}
	for i := 0; i < len(done.Files) && err == nil; i++ {
		err = c.fetch(ctx, done.Files[i], t.FileStem)
	}
	if err != nil {
		c.greetings = nil
		return nil, plain(ctx, err)
	}
	return done.Record, nil
}

func (c *Coordinator) attempt(ctx context.Context, t rig.Trial) (done finished, err error) {
	id, exists, err := c.nextID(ctx, t.FileName())
	if err != nil {
		return done, err
	}
	defer func() {
		if ctx.Err() != nil && !errors.Is(context.Cause(ctx), errServerLost) {
			c.cancel(id)
		}
	}()
	if !exists {
		o := order{Attempt: rand.Text(), Key: t.Key, Window: t.Window, KeepFiles: t.FileStem != "", Cast: t.Cast()}
		if o.Brief, err = c.brief(ctx, t.Scenario); err != nil {
			return done, err
		}
		if _, err := c.connection.ExecuteWorkflow(ctx, c.options(id), trialName, o); err != nil {
			return done, err
		}
	}
	err = c.connection.GetWorkflow(ctx, id, "").Get(ctx, &done)
	return done, err
}

// nextID passes over the attempts that an earlier process saw fail, and stops at one that is under way or has succeeded.
func (c *Coordinator) nextID(ctx context.Context, trial string) (id string, exists bool, err error) {
	for {
		c.attempts[trial]++
		id = fmt.Sprintf("gatebench/%s/%s/%d", c.RunID, trial, c.attempts[trial])
		described, err := c.connection.DescribeWorkflow(ctx, id, "")
		if _, isNew := errors.AsType[*serviceerror.NotFound](err); isNew {
			return id, false, nil
		} else if err != nil {
			return "", false, err
		}
		switch described.Status {
		case enums.WORKFLOW_EXECUTION_STATUS_RUNNING, enums.WORKFLOW_EXECUTION_STATUS_COMPLETED:
			return id, true, nil
		}
	}
}

// cancel waits, so that a resumed run does not find the workflow still running.
func (c *Coordinator) cancel(id string) {
	ctx, cancel := context.WithTimeout(context.Background(), silence)
	defer cancel()
	if c.connection.CancelWorkflow(ctx, id, "") == nil {
		_ = c.connection.GetWorkflow(ctx, id, "").Get(ctx, nil)
	}
}

func (c *Coordinator) fetch(ctx context.Context, wanted errand[filePart], stem string) (err error) {
	if strings.ContainsRune(wanted.Input.Ending, '/') {
		return fmt.Errorf("%s offers a file with the ending %q", wanted.Host, wanted.Input.Ending)
	}
	file, err := os.Create(stem + wanted.Input.Ending)
	if err != nil {
		return err
	}
	defer func() { err = config.First(err, file.Close()) }()
	for ; ; wanted.Input.Offset += partSize {
		data, err := send[filePart, []byte](ctx, c, fetchName, wanted.Host, wanted.Input)
		if err == nil {
			_, err = file.Write(data)
		}
		if err != nil || len(data) < partSize {
			return err
		}
	}
}
