//go:build !linux || gnetpoll

package loop

import (
	"errors"
	"time"

	gneterrors "github.com/panjf2000/gnet/v2/pkg/errors"
	"github.com/panjf2000/gnet/v2/pkg/netpoll"
	"github.com/panjf2000/gnet/v2/pkg/queue"
)

// poller waits with gnet's portable poller. That does not say where a batch of events ends,
// so here each event is a turn.
type poller struct {
	loop  *Loop
	gnet  *netpoll.Poller
	alarm *time.Timer
}

func openPoller(l *Loop) (*poller, error) {
	gnet, err := netpoll.OpenPoller()
	alarm := time.AfterFunc(time.Hour, func() { l.Post(func() {}) })
	return &poller{loop: l, gnet: gnet, alarm: alarm}, err
}

func (p *poller) add(fd int) error {
	return p.gnet.AddReadWrite(&netpoll.PollAttachment{FD: fd}, true)
}

func (p *poller) wake() {
	// Trigger fails only on a closed poller, which Post rules out.
	_ = p.gnet.Trigger(queue.HighPriority, func(any) error { return p.turn(p.loop.runPosted) }, nil)
}

func (p *poller) wakeAfter(wait time.Duration) { p.alarm.Reset(wait) }

func (p *poller) run() error {
	p.wake()
	err := p.gnet.Polling(func(fd int, event netpoll.IOEvent, flags netpoll.IOFlags) error {
		var events Events
		if netpoll.IsReadEvent(event) {
			events |= Readable
		}
		if netpoll.IsWriteEvent(event) {
			events |= Writable
		}
		if netpoll.IsErrorEvent(event, flags) || event&peerClosed != 0 {
			events |= Readable | Writable | HungUp
		}
		return p.turn(func() { p.loop.dispatch(fd, events) })
	})
	if errors.Is(err, gneterrors.ErrEngineShutdown) {
		return nil
	}
	return err
}

func (p *poller) turn(work func()) error {
	p.loop.now = Clock()
	work()
	if p.loop.endTurn(); p.loop.stopped {
		return gneterrors.ErrEngineShutdown
	}
	return nil
}

func (p *poller) close() {
	p.alarm.Stop()
	_ = p.gnet.Close()
}
