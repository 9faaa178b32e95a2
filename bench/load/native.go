package load

import (
	"errors"
	"strconv"
	"time"

	"gatebench/internal/config"
	"gatebench/internal/evhttp"
	"gatebench/internal/loop"
	"gatebench/internal/message"
	"gatebench/internal/receipt"
)

const (
	// sendTick is the grid on which requests leave. Setting a timer costs as much as sending a request,
	// so requests that are due together share one, and are late by half of it on average. Like the mocks' grid, it is out of step with the kernel's tick.
	sendTick = 199 * time.Microsecond
	// sendsPerTurn lets replies be read while the engine catches up, so that it reuses their connections.
	sendsPerTurn = 64
)

// nativeEngine sends plain HTTP/1.1 from one event loop.
type nativeEngine struct {
	plan    *plan
	loop    *loop.Loop
	clients []*evhttp.HTTP1Client
	timer   loop.Timer
	spare   loop.Spares[nativeCall]

	origin   time.Duration // the loop.Clock time at which the warm-up starts
	schedule *schedule
	recorder *recorder
	paced    uint64
	finished bool
}

func newNativeEngine(p *plan) (*nativeEngine, error) {
	l, err := loop.New()
	if err != nil {
		return nil, err
	}
	// Replies are timed by the kernel, so at a high rate they can wait to be read along with the next sends.
	l.Doze = sendTick
	e := &nativeEngine{plan: p, loop: l}
	for _, endpoint := range p.Endpoints {
		origin, port, err := config.ParseURL(endpoint)
		if err != nil {
			return nil, err
		}
		client := evhttp.NewHTTP1Client(l, evhttp.Destination{
			Host: origin.Hostname(), Port: port, Authority: origin.Host, IdleTimeout: p.end() + time.Hour,
			Limits: message.WidestLimits,
		})
		client.RequestsPerConn, client.StampArrivals = p.RequestsPerConnection, true
		client.Rotate(p.connectionsPerEndpoint())
		e.clients = append(e.clients, client)
	}
	return e, nil
}

func (e *nativeEngine) run(start time.Time, schedule *schedule, recorder *recorder) error {
	e.origin, e.schedule, e.recorder = loop.Clock()+time.Until(start), schedule, recorder
	if e.plan.Level.Users > 0 {
		e.timer.Init(e.loop, e.startUsers)
	} else {
		e.timer.Init(e.loop, e.sendDue)
	}
	e.timer.Set(e.origin)
	return e.loop.Run()
}

func (e *nativeEngine) now() time.Duration { return loop.Clock() - e.origin }

func (e *nativeEngine) sendDue() {
	for range sendsPerTurn {
		now := e.now()
		wait, stop := e.schedule.Pace(now, e.paced)
		if stop {
			e.finish()
			return
		}
		if wait > 0 {
			e.timer.SetOnGrid(e.origin+now+wait, sendTick)
			return
		}
		e.paced++
		e.send(now+wait, now)
	}
	e.timer.Set(loop.Clock())
}

func (e *nativeEngine) startUsers() {
	for ; int(e.paced) < e.plan.Level.Users; e.paced++ {
		now, due := e.now(), e.schedule.userStart(int(e.paced))
		if due > now {
			e.timer.Set(e.origin + due)
			return
		}
		e.send(now, now)
	}
	e.finish()
}

// finish says that the timer will send no more.
func (e *nativeEngine) finish() {
	if e.finished = true; e.recorder.inFlight == 0 {
		e.loop.Stop()
	}
}

type nativeCall struct {
	outcome
	engine  *nativeEngine
	request message.Request
}

func (e *nativeEngine) send(due, now time.Duration) {
	s, send := e.recorder.issue(due, now)
	if !send {
		return
	}
	c, _ := e.spare.Take()
	header := append(c.request.Header[:0], s.target.message.Header...)
	if s.target.Proved {
		var digits [20]byte
		header = message.Add(header, receipt.Header, strconv.AppendUint(digits[:0], s.id, 10))
	}
	c.engine, c.outcome, c.request = e, outcome{shot: s, sent: now}, s.target.message
	c.request.Header = header
	e.clients[s.endpoint].Do(&c.request, e.origin+now+e.plan.Timeout, c)
}

func (c *nativeCall) OnResponse(response *message.Response, err error) {
	e := c.engine
	now := e.now()
	switch c.ended = now; {
	case err == nil:
		c.ended = max(e.clients[c.endpoint].Arrived()-e.origin, c.sent)
		var proof, work []byte
		if c.target.Proved {
			proof = response.Header.Get(receipt.Header)
		}
		if len(c.target.work) > 0 {
			work = response.Header.Get(receipt.WorkHeader)
		}
		c.judge(response.Status, proof, work, response.Body)
	case errors.Is(err, message.ErrTimeout):
		c.timeOut()
	case shortage(err) != "":
		c.fail(Unsent, shortage(err))
	default:
		c.lose(err.Error())
	}
	e.recorder.record(&c.outcome)
	e.spare.Put(c)
	if e.plan.Level.Users > 0 && c.ended < e.plan.end() {
		e.send(c.ended, now)
	} else if e.finished {
		e.finish()
	}
}
