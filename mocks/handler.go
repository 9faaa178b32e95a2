package mocks

import (
	"math/rand/v2"
	"net/http"
	"time"

	"gatebench/internal/evhttp"
	"gatebench/internal/loop"
	"gatebench/internal/message"
	"gatebench/internal/receipt"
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
	return &handler{server: s, index: index, loop: l, random: s.random(m), signer: receipt.NewSigner(m.Name), body: m.replyBody()}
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
	if c.delay == 0 {
		c.answer()
		return
	}
	c.timer.Set((c.arrived + c.delay + tick - 1).Truncate(tick))
}

func (c *call) answer() {
	h := c.handler
	held := loop.Clock() - c.arrived
	c.receipt = receipt.AppendDelay(c.receipt, held)
	header := append(h.reply.Header[:0], "Content-Type: application/json\r\n"...)
	h.reply = message.Response{Status: http.StatusOK, Header: message.Add(header, receipt.Header, c.receipt), Body: h.body}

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

	if counted := h.server.window.Load(); c.arrived >= counted.from && c.arrived < counted.until {
		if h.stats.Calls++; c.luck < faults.Total() {
			h.stats.Faults++
		}
		h.stats.Delivered.Record(held)
		h.stats.Late.Record(held - c.delay)
	}
	c.client = nil
	h.spare.Put(c)
}
