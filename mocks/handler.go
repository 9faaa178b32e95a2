package mocks

import (
	"math"
	"math/rand/v2"
	"net/http"
	"time"

	"gatebench/internal/evhttp"
	"gatebench/internal/loop"
	"gatebench/internal/message"
	"gatebench/internal/receipt"
	"gatebench/internal/sieve"
)

// tick is the grid on which delays end. Setting a timer costs as much as answering a call,
// so calls that are due together share one. An odd length keeps it out of step with the kernel's
// own tick, which profiles and the split of user and kernel time are sampled on.
const tick = 101 * time.Microsecond

// handler is one backend on one loop.
type handler struct {
	server *Server
	index  int
	loop   *loop.Loop
	random *rand.Rand
	signer receipt.Signer
	body   []byte
	reply  message.Response
	spare  loop.Spares[call]
	stats  Stats
}

func newHandler(s *Server, index int, l *loop.Loop) *handler {
	m := s.mocks[index]
	h := &handler{server: s, index: index, loop: l, random: s.random(m), signer: receipt.NewSigner(m.Name), body: m.replyBody()}
	if m.Limit != nil {
		h.stats.Limited = new(int64)
	}
	return h
}

// settingsAt gives the backend's settings for a call that arrives at a loop.Clock time.
func (h *handler) settingsAt(arrived time.Duration) *Backend {
	settings, window := &h.server.mocks[h.index].Backend, h.server.window.Load()
	for _, change := range window.changes {
		if arrived >= window.from+change.At {
			settings = &change.Backends[h.index]
		}
	}
	return settings
}

type call struct {
	handler        *handler
	client         evhttp.Responder
	timer          loop.Timer
	receipt        []byte
	arrived, delay time.Duration
	faults         *Faults
	luck           float64
	status         int
	body           []byte
	refresh        bool
}

func (h *handler) handle(request *message.Request, client evhttp.Responder) {
	c, isNew := h.spare.Take()
	if isNew {
		c.handler = h
		c.timer.Init(h.loop, c.answer)
	}
	c.client, c.arrived = client, client.Arrived()
	settings := h.settingsAt(c.arrived)
	c.delay, c.faults, c.luck = settings.Delay.draw(h.random), &settings.Faults, h.random.Float64()
	c.receipt = h.signer.Sign(append(c.receipt[:0], request.Header.Get(receipt.Header)...), request.Body)
	c.status, c.body = http.StatusOK, h.body
	switch m := h.server.mocks[h.index]; {
	case m.Limit != nil && !m.bucket.admit(m.Limit, c.arrived):
		c.status, c.body, c.delay, c.luck = http.StatusTooManyRequests, []byte(`{"errors":"Exceeded the rate limit"}`), 0, math.Inf(1)
	case m.Source != nil:
		c.status, c.body = m.Source.answer(request, m.url, c.arrived-h.server.window.Load().start)
		c.refresh = string(request.Header.Get("User-Agent")) == sieve.RefreshAgent
	}
	if c.delay == 0 {
		c.answer()
		return
	}
	c.timer.SetOnGrid(c.arrived+c.delay, tick)
}

func (c *call) answer() {
	h := c.handler
	held := loop.Clock() - c.arrived
	c.receipt = receipt.AppendDelay(c.receipt, held)
	header := append(h.reply.Header[:0], "Content-Type: application/json\r\n"...)
	h.reply = message.Response{Status: c.status, Header: message.Add(header, receipt.Header, c.receipt), Body: c.body}
	if limit := h.server.mocks[h.index].Limit; c.status == http.StatusTooManyRequests && limit.RetryAfter > 0 {
		h.reply.Header = message.Add(h.reply.Header, "Retry-After", message.WholeSeconds(limit.RetryAfter.D()))
	}

	faults := c.faults
	switch {
	case c.luck >= faults.Total():
		c.client.Respond(&h.reply)
	case c.luck < float64(faults.Hang):
		c.client.Break(evhttp.Hang, &h.reply)
	case c.luck < float64(faults.Hang+faults.Reset):
		c.client.Break(evhttp.Reset, &h.reply)
	case c.luck < float64(faults.Hang+faults.Reset+faults.Truncate):
		c.client.Break(evhttp.Truncate, &h.reply)
	default:
		h.reply.Status, h.reply.Body = http.StatusInternalServerError, []byte(`{"ok":false}`)
		c.client.Respond(&h.reply)
	}

	h.stats.Total++
	if counted := h.server.window.Load(); c.arrived >= counted.from && c.arrived < counted.until {
		c.count(counted, held)
	}
	c.client, c.body = nil, nil
	h.spare.Put(c)
}

func (c *call) count(w *window, held time.Duration) {
	stats := &c.handler.stats
	if stats.Calls++; c.luck < c.faults.Total() {
		stats.Faults++
	} else if c.status == http.StatusTooManyRequests {
		*stats.Limited++
	}
	stats.Delivered.Record(held)
	stats.Late.Record(held - c.delay)
	if c.refresh {
		stats.Refreshes++
	}
	if c.handler.server.mocks[c.handler.index].Source != nil && w.until != never {
		at := int((c.arrived - w.from) / w.span())
		stats.Timeline = append(stats.Timeline, make([]int64, max(at+1-len(stats.Timeline), 0))...)
		stats.Timeline[at]++
	}
}
