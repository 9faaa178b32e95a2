package load

import (
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	vegeta "github.com/tsenart/vegeta/v12/lib"

	"gatebench/internal/message"
	"gatebench/internal/receipt"
)

// vegetaEngine sends with vegeta's Attacker. That times a request from its real send and forgets when it was
// due, so the engine is its Pacer and its Targeter as well, and keeps each request's schedule itself.
type vegetaEngine struct {
	plan   *plan
	client *http.Client

	start    time.Time
	schedule *schedule
	paced    uint64
	// free has the times at which closed-loop users became free.
	free chan time.Duration

	mutex    sync.Mutex
	recorder *recorder
	queued   []shot // paced, and not yet taken by a worker
	sent     map[uint64]shot
}

func newVegetaEngine(p *plan) (*vegetaEngine, error) {
	client, err := newHTTPClient(p)
	return &vegetaEngine{plan: p, client: client, free: make(chan time.Duration, p.Level.Users), sent: map[uint64]shot{}}, err
}

func (e *vegetaEngine) run(start time.Time, schedule *schedule, recorder *recorder) error {
	e.start, e.schedule, e.recorder = start, schedule, recorder
	defer e.client.CloseIdleConnections()
	go func() {
		for user := range e.plan.Level.Users {
			time.Sleep(schedule.userStart(user) - time.Since(start))
			e.free <- time.Since(start)
		}
	}()
	attacker := vegeta.NewAttacker(vegeta.Client(e.client), vegeta.MaxBody(int64(message.WidestLimits.Body)))
	for result := range attacker.Attack(e.nextTarget, e, 0, "") {
		e.finish(result)
	}
	return nil
}

// Pace implements vegeta.Pacer. It does the waiting itself, so as to know how late each request is.
func (e *vegetaEngine) Pace(time.Duration, uint64) (wait time.Duration, stop bool) {
	for {
		due, stop := e.awaitNext()
		if stop {
			return 0, true
		}
		e.mutex.Lock()
		s, send := e.recorder.issue(due, time.Since(e.start))
		if send {
			e.queued = append(e.queued, s)
		}
		e.mutex.Unlock()
		if send {
			return 0, false
		}
		e.release(time.Since(e.start))
	}
}

// Rate implements vegeta.Pacer.
func (e *vegetaEngine) Rate(elapsed time.Duration) float64 { return e.schedule.Rate(elapsed) }

func (e *vegetaEngine) awaitNext() (due time.Duration, stop bool) {
	if e.plan.Level.Users > 0 {
		due = <-e.free
		return due, due >= e.plan.end()
	}
	if due, stop = e.schedule.Pace(0, e.paced); !stop {
		e.paced++
		time.Sleep(due - time.Since(e.start))
	}
	return due, stop
}

func (e *vegetaEngine) release(at time.Duration) {
	if e.plan.Level.Users > 0 {
		e.free <- at
	}
}

// nextTarget puts the request's number in the URL's fragment, which is not sent and comes back in the Result.
func (e *vegetaEngine) nextTarget(out *vegeta.Target) error {
	e.mutex.Lock()
	s := e.queued[0]
	e.queued, e.sent[s.id] = e.queued[1:], s
	e.mutex.Unlock()
	*out = e.plan.vegetaTarget(s)
	return nil
}

func (p *plan) vegetaTarget(s shot) vegeta.Target {
	t, id := s.target, strconv.FormatUint(s.id, 10)
	header := http.Header{}
	for name, value := range t.message.Header.All() {
		header.Add(string(name), string(value))
	}
	if len(t.message.Host) > 0 {
		header.Set("Host", string(t.message.Host))
	}
	if t.Proved {
		header.Set(receipt.Header, id)
	}
	return vegeta.Target{Method: t.Method, URL: p.Endpoints[s.endpoint] + t.Path + "#" + id, Body: t.Body, Header: header}
}

func (e *vegetaEngine) finish(result *vegeta.Result) {
	id, _ := strconv.ParseUint(result.URL[strings.LastIndexByte(result.URL, '#')+1:], 10, 64)
	e.mutex.Lock()
	defer e.mutex.Unlock()
	o := outcome{shot: e.sent[id], sent: result.Timestamp.Sub(e.start), ended: result.End().Sub(e.start)}
	delete(e.sent, id)
	o.judgeResult(result, e.plan.Timeout)
	e.recorder.record(&o)
	e.release(o.ended)
}

// judgeResult works from text, which is all that vegeta keeps of an error.
func (o *outcome) judgeResult(result *vegeta.Result, timeout time.Duration) {
	_, lacking, isShortage := strings.Cut(result.Error, shortageMark)
	switch {
	case result.Code != 0:
		o.judge(int(result.Code), []byte(result.Headers.Get(receipt.Header)), []byte(result.Headers.Get(receipt.WorkHeader)), result.Body)
	case isShortage:
		o.fail(Unsent, lacking)
	case result.Latency >= timeout:
		o.timeOut()
	default:
		o.lose(result.Error)
	}
}
