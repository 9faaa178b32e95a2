package loop

import "sync"

// maxJobs bounds the blocking jobs that one loop has running.
const maxJobs = 256

type job struct{ run, done func() }

// pool runs a loop's blocking jobs. Its goroutines are reused, the last to finish first, as their stacks are grown and warm.
type pool struct {
	mutex   sync.Mutex
	waiting []job
	idle    []chan struct{}
	workers int
	// summoned is set while a worker is on its way to the queue. That one summons the next, if jobs are left.
	summoned, closed bool
}

// Offload runs a blocking job on the loop's bounded pool, and then done on the loop. The jobs of one turn are
// handed over together at its end, so that short ones share a wake-up.
func (l *Loop) Offload(run, done func()) {
	l.pool.mutex.Lock()
	defer l.pool.mutex.Unlock()
	if l.pool.waiting = append(l.pool.waiting, job{run, done}); len(l.pool.waiting) == 1 {
		l.Defer(l.offerJobs)
	}
}

func (l *Loop) offerJobs() {
	l.pool.mutex.Lock()
	defer l.pool.mutex.Unlock()
	l.summon()
}

func (l *Loop) summon() {
	p := &l.pool
	switch last := len(p.idle) - 1; {
	case p.summoned || len(p.waiting) == 0:
	case last >= 0:
		p.summoned = true
		p.idle[last] <- struct{}{}
		p.idle = p.idle[:last]
	case p.workers < maxJobs:
		p.summoned, p.workers = true, p.workers+1
		go l.work()
	}
}

func (l *Loop) work() {
	p, called := &l.pool, make(chan struct{}, 1)
	for open := true; open; _, open = <-called {
		p.mutex.Lock()
		for p.summoned = false; len(p.waiting) > 0; p.mutex.Lock() {
			next := p.waiting[0]
			p.waiting[0], p.waiting = job{}, p.waiting[1:]
			l.summon()
			p.mutex.Unlock()
			next.run()
			l.Post(next.done)
		}
		if p.idle = append(p.idle, called); p.closed {
			close(called)
		}
		p.mutex.Unlock()
	}
}

func (p *pool) close() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for _, called := range p.idle {
		close(called)
	}
	p.idle, p.waiting, p.closed = nil, nil, true
}
