package throttle

import (
	"strconv"
	"time"

	"gatebench/gateways/flow"
	"gatebench/gateways/stages/stage"
)

// Private implements stage.Config.
func (*Config) Private(func(*string, bool)) {}

// Variant implements stage.Config.
func (*Config) Variant() []string { return nil }

// Open implements stage.Config.
func (c *Config) Open(setting stage.Setting) (stage.Stage, error) {
	return &Stage{setting, NewTable(*c)}, nil
}

// Stage holds each backend call until its turn.
type Stage struct {
	stage.Setting
	table Table
}

// call is the stage's state in an exchange.
type call struct {
	Turn
	held           flow.Step
	waiting, under bool
}

func (c *call) Reset() { *c = call{} }

// Next implements flow.Flow.
func (s *Stage) Next(x *flow.Exchange) flow.Step {
	c := flow.State[call](x, s.Slot)
	if c.under && x.Err == nil && x.Result.Status >= 400 {
		c.Report(x.Result.Status, string(x.Result.Header.Get("Retry-After")), time.Now())
	}
	for c.under = false; ; {
		var until time.Time
		var refusal *flow.Refusal
		if c.waiting {
			until, refusal = c.Wait(x.Client.Gone(), time.Now())
		} else if c.held = s.Inner.Next(x); c.held.Action == flow.Call {
			path, _ := stage.Path(x.Call.Target)
			until, refusal = c.Join(s.table, c.held.Backend.Host, strconv.Itoa(int(c.held.Backend.Port)), path, x.Wake, time.Now())
		} else {
			return c.held
		}
		switch c.waiting = !until.IsZero(); {
		case c.waiting:
			return flow.Step{Action: flow.Park, Deadline: until}
		case refusal == nil:
			c.under = true
			return c.held
		}
		x.Err = refusal
	}
}

// Close implements stage.Stage.
func (*Stage) Close() error { return nil }
