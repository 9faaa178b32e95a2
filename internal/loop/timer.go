package loop

import (
	"container/heap"
	"time"
)

// Timer calls a function on its loop. Most timers are timeouts that are pushed back on every request and
// never fire, so moving one later or stopping it only changes a field; the heap finds out when it gets there.
type Timer struct {
	loop   *Loop
	fire   func()
	due    time.Duration // 0 when stopped
	queued time.Duration // its key in the heap, never after due; 0 when not in the heap
	index  int
}

// Init ties a timer to its loop and function.
func (t *Timer) Init(l *Loop, fire func()) { t.loop, t.fire = l, fire }

// Set makes the timer fire once, at this Clock time.
func (t *Timer) Set(at time.Duration) {
	t.due = max(at, 1)
	switch {
	case t.queued == 0:
		t.queued = t.due
		heap.Push(&t.loop.timers, t)
	case t.due < t.queued:
		t.queued = t.due
		heap.Fix(&t.loop.timers, t.index)
	}
}

// Stop keeps the timer from firing.
func (t *Timer) Stop() { t.due = 0 }

// Release stops the timer and lets its owner be collected.
func (t *Timer) Release() {
	if t.due = 0; t.queued != 0 {
		heap.Remove(&t.loop.timers, t.index)
	}
}

func (l *Loop) fireTimers() {
	for len(l.timers) > 0 && l.timers[0].queued <= l.now {
		t := l.timers[0]
		if t.due > l.now {
			t.queued = t.due
			heap.Fix(&l.timers, 0)
			continue
		}
		heap.Pop(&l.timers)
		if t.due != 0 {
			t.due = 0
			t.fire()
		}
	}
}

// setAlarm costs a system call only when the earliest timer has moved earlier or the alarm has rung.
func (l *Loop) setAlarm() {
	if l.alarm <= l.now {
		l.alarm = 0
	}
	if len(l.timers) > 0 && (l.alarm == 0 || l.timers[0].queued < l.alarm) {
		l.alarm = l.timers[0].queued
		l.poller.wakeAfter(max(l.alarm-Clock(), 1))
	}
}

type timerHeap []*Timer

func (h timerHeap) Len() int           { return len(h) }
func (h timerHeap) Less(i, j int) bool { return h[i].queued < h[j].queued }

func (h timerHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *timerHeap) Push(x any) {
	t := x.(*Timer)
	t.index = len(*h)
	*h = append(*h, t)
}

func (h *timerHeap) Pop() any {
	last := len(*h) - 1
	t := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	t.queued = 0
	return t
}

// SetOnGrid is Set for the first multiple of tick at or after a time, so that timers close together share a wake-up.
func (t *Timer) SetOnGrid(at, tick time.Duration) { t.Set((at + tick - 1).Truncate(tick)) }
