// Package loop is a run-to-completion event loop: sockets and timers served by one thread.
// Unless a method says otherwise, call it only from the loop that owns its receiver.
package loop

import (
	"slices"
	"sync"
	"time"

	"gatebench/internal/message"
)

const (
	readBufferSize = message.Large
	maxChained     = 256
)

var epoch = time.Now()

// Clock is the monotonic time that timers run on. It may be read from anywhere.
func Clock() time.Duration { return time.Since(epoch) }

// Events is what has newly become possible on a descriptor. Events are edges: one comes when the
// state changes, and no other until it changes again.
type Events uint8

// The kinds of event.
const (
	Readable Events = 1 << iota
	Writable
	HungUp
)

// Watcher is told of a descriptor's events. It must tolerate one that is out of date.
type Watcher interface {
	Ready(Events)
}

// Loop is one event loop.
type Loop struct {
	// Scratch is for building output that is written at once.
	Scratch []byte
	// TurnGap is the least time from the start of one turn to the next, so that events gather. Only Linux keeps it.
	TurnGap time.Duration
	// Doze lets sockets wait for the next timer if it is due this soon, which saves a wake-up. Only Linux keeps it.
	Doze time.Duration

	poller     *poller
	watchers   []Watcher // by descriptor
	timers     timerHeap
	alarm      time.Duration // when the poller will next wake the loop for timers, or 0
	now        time.Duration
	readBuffer []byte
	deferred   []func()
	pool       pool
	stopped    bool

	inbox struct {
		sync.Mutex
		tasks  []func()
		closed bool
	}
}

// New makes a loop. Its descriptors are released when Run returns.
func New() (*Loop, error) {
	l := &Loop{readBuffer: make([]byte, readBufferSize), now: Clock()}
	var err error
	l.poller, err = openPoller(l)
	return l, err
}

// Run serves the loop until Stop, and then closes the connections still on it.
func (l *Loop) Run() error {
	err := l.poller.run()
	l.inbox.Lock()
	l.inbox.closed = true
	l.inbox.Unlock()
	for _, watcher := range l.watchers {
		if conn, ok := watcher.(*Conn); ok {
			conn.Close()
		}
	}
	l.pool.close()
	l.poller.close()
	return err
}

// Stop ends Run after this turn.
func (l *Loop) Stop() { l.stopped = true }

// Now is Clock at the start of this turn.
func (l *Loop) Now() time.Duration { return l.now }

// Post runs task on the loop. It may be called from anywhere; after Run it does nothing.
func (l *Loop) Post(task func()) {
	l.inbox.Lock()
	defer l.inbox.Unlock()
	if l.inbox.closed {
		return
	}
	if l.inbox.tasks = append(l.inbox.tasks, task); len(l.inbox.tasks) == 1 {
		l.poller.wake()
	}
}

// Defer runs task at the end of this turn, when every event of the turn has been handled.
func (l *Loop) Defer(task func()) { l.deferred = append(l.deferred, task) }

// Watch reports a descriptor's events to watcher until Forget.
func (l *Loop) Watch(fd int, watcher Watcher) error {
	if err := l.poller.add(fd); err != nil {
		return err
	}
	for fd >= len(l.watchers) {
		l.watchers = append(l.watchers, nil)
	}
	l.watchers[fd] = watcher
	return nil
}

// Forget stops reporting on a descriptor that is about to be closed.
func (l *Loop) Forget(fd int) { l.watchers[fd] = nil }

func (l *Loop) dispatch(fd int, events Events) {
	if fd < len(l.watchers) && l.watchers[fd] != nil {
		l.watchers[fd].Ready(events)
	}
}

func (l *Loop) runPosted() {
	l.inbox.Lock()
	tasks := l.inbox.tasks
	l.inbox.tasks = nil
	l.inbox.Unlock()
	for _, task := range tasks {
		task()
	}
}

// endTurn does what must not wait while the loop sleeps.
func (l *Loop) endTurn() {
	l.fireTimers()
	// Tasks may defer more. Past a bound those wait a turn, so that a chain of them cannot starve the sockets.
	done := 0
	for limit := len(l.deferred) + maxChained; done < min(len(l.deferred), limit); done++ {
		l.deferred[done]()
	}
	if l.deferred = slices.Delete(l.deferred, 0, done); len(l.deferred) > 0 {
		l.Post(func() {})
	}
	l.setAlarm()
}
