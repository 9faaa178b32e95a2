package cache

import (
	"bytes"
	"net/http"
	"slices"
	"time"

	"gatebench/gateways/flow"
	"gatebench/gateways/stages/stage"
	"gatebench/internal/config"
	"gatebench/internal/message"
	"gatebench/internal/sieve"
)

// expiring is the plain cache: it keeps the source's replies for a while, and asks it on a miss.
type expiring struct {
	stage.Setting
	*Config
	source  *flow.Backend
	replies *recent[asked, kept]
}

type asked struct{ target, languages string }

type kept struct {
	header message.Header
	body   []byte
	until  time.Time
}

type miss struct {
	asked
	passed, calling bool
}

func (m *miss) Reset() { *m = miss{} }

func (c *Config) openExpiring(setting stage.Setting) (stage.Stage, error) {
	source, err := setting.Backend(c.Source, setting.Timeout, false)
	return &expiring{setting, c, source, newRecent[asked, kept](c.memory())}, config.At("source", err)
}

// Next implements flow.Flow.
func (e *expiring) Next(x *flow.Exchange) flow.Step {
	m := flow.State[miss](x, e.Slot)
	if m.calling {
		return e.keep(x, m)
	}
	if !m.passed {
		r := readOf(&x.Request, e.Resources)
		if m.passed = r.resource == ""; r.key != "" && !validKey(r.key) {
			return refuse(x, http.StatusNotFound, "Not found")
		}
	}
	if m.passed {
		return e.Inner.Next(x)
	}
	m.asked = asked{string(x.Request.Target), string(x.Request.Header.Get("Accept-Language"))}
	if reply, found, _ := e.replies.get(m.asked); found && time.Until(reply.until) > 0 {
		e.Counters.Hits.Add(1)
		x.Reply.Status, x.Reply.Header, x.Reply.Body = http.StatusOK, append(x.Reply.Header, reply.header...), reply.body
		return flow.Step{Action: flow.Reply}
	}
	e.Counters.Misses.Add(1)
	// None of the caller's own credentials go along, as the reply is for everybody.
	m.calling, x.Call.Method, x.Call.Target = true, []byte(http.MethodGet), slices.Concat(bytes.TrimSuffix(e.source.Target, []byte("/")), x.Request.Target)
	for _, header := range [][2]string{{"Accept-Language", m.languages}, {sieve.KeyHeader, e.ApplicationKey}} {
		if header[1] != "" {
			x.Call.Header = message.Add(x.Call.Header, header[0], header[1])
		}
	}
	return flow.Step{Action: flow.Call, Backend: e.source}
}

func (e *expiring) keep(x *flow.Exchange, m *miss) flow.Step {
	step := x.Relay()
	if x.Reply.Status == http.StatusOK {
		header := x.Reply.Header.Without(nil, func(name []byte) bool { return message.NameIs(name, "Set-Cookie") })
		e.replies.put(m.asked, kept{header, bytes.Clone(x.Reply.Body), time.Now().Add(e.ttl())}, len(m.target)+len(m.languages)+len(header)+len(x.Reply.Body), 0)
	}
	return step
}

// Close implements stage.Stage.
func (*expiring) Close() error { return nil }
