//go:build !gnetpoll

package loop

import (
	"encoding/binary"
	"errors"
	"os"
	"runtime"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// poller waits in epoll directly. gnet's poller yields to Go's scheduler before every sleep and hides where
// a batch of events ends; docs/performance.md has what that costs. The gnetpoll build tag selects it instead.
type poller struct {
	loop                 *Loop
	epoll, wakeup, timer int
	events               [256]unix.EpollEvent

	busy        bool
	wakes       int // since periodBegan
	periodBegan time.Duration
}

func openPoller(l *Loop) (*poller, error) {
	epoll, epollErr := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	wakeup, wakeupErr := unix.Eventfd(0, unix.EFD_NONBLOCK|unix.EFD_CLOEXEC)
	timer, timerErr := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	p := &poller{loop: l, epoll: epoll, wakeup: wakeup, timer: timer}
	// As edges, neither ever needs to be read.
	const edge = unix.EPOLLIN | unix.EPOLLET
	if err := errors.Join(epollErr, wakeupErr, timerErr, p.register(wakeup, edge), p.register(timer, edge)); err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

func (p *poller) add(fd int) error {
	return p.register(fd, unix.EPOLLIN|unix.EPOLLOUT|peerClosed|unix.EPOLLET)
}

func (p *poller) register(fd int, events uint32) error {
	return os.NewSyscallError("epoll_ctl", unix.EpollCtl(p.epoll, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: events, Fd: int32(fd)}))
}

var one = binary.NativeEndian.AppendUint64(nil, 1)

func (p *poller) wake() { _, _ = unix.Write(p.wakeup, one) }

func (p *poller) wakeAfter(wait time.Duration) {
	_ = unix.TimerfdSettime(p.timer, 0, &unix.ItimerSpec{Value: unix.NsecToTimespec(int64(wait))}, nil)
}

func (p *poller) run() error {
	addProcs(1)
	defer addProcs(-1)
	l := p.loop
	for l.endTurn(); !l.stopped; l.endTurn() {
		p.keepGap()
		p.doze()
		n, errno := p.wait()
		l.now = Clock()
		if p.noteWake(errno == 0); errno == unix.EINTR {
			continue
		}
		if errno != 0 {
			return os.NewSyscallError("epoll_wait", errno)
		}
		for _, event := range p.events[:n] {
			if int(event.Fd) == p.wakeup {
				l.runPosted()
			} else {
				l.dispatch(int(event.Fd), translate(event.Events))
			}
		}
	}
	return nil
}

func (p *poller) keepGap() {
	if l := p.loop; l.TurnGap > 0 {
		if left := l.now + l.TurnGap - Clock(); left > 0 {
			pause := unix.NsecToTimespec(int64(left))
			_, _, _ = unix.RawSyscall(unix.SYS_NANOSLEEP, uintptr(unsafe.Pointer(&pause)), 0, 0)
		}
	}
}

func (p *poller) doze() {
	if l := p.loop; l.Doze > 0 && l.alarm != 0 && l.alarm-l.now <= l.Doze {
		alarm := unix.PollFd{Fd: int32(p.timer), Events: unix.POLLIN}
		_, _, _ = unix.RawSyscall6(unix.SYS_PPOLL, uintptr(unsafe.Pointer(&alarm)), 1, 0, 0, 0, 0)
	}
}

// wait, on a busy loop, sleeps without telling Go's scheduler, which would otherwise wake its monitor thread at
// every event. The price is that the monitor interrupts the loop a hundred times a second, so a quiet loop tells it.
func (p *poller) wait() (uintptr, unix.Errno) {
	const forever = ^uintptr(0)
	if !p.busy {
		return blockingCall(unix.SYS_EPOLL_PWAIT, p.epoll, unsafe.Pointer(&p.events), len(p.events), forever)
	}
	n, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(p.epoll), uintptr(unsafe.Pointer(&p.events)), uintptr(len(p.events)), forever, 0, 0)
	return n, errno
}

func (p *poller) noteWake(hasEvents bool) {
	const period, busyWakes = 200 * time.Millisecond, 50 // about where the two prices meet
	if hasEvents {
		p.wakes++
	}
	p.busy = p.busy || p.wakes >= busyWakes
	if p.loop.now-p.periodBegan > period {
		p.busy, p.wakes, p.periodBegan = p.wakes >= busyWakes, 0, p.loop.now
	}
}

func translate(bits uint32) (events Events) {
	if bits&(unix.EPOLLERR|unix.EPOLLHUP|peerClosed) != 0 {
		return Readable | Writable | HungUp
	}
	if bits&unix.EPOLLIN != 0 {
		events |= Readable
	}
	if bits&unix.EPOLLOUT != 0 {
		events |= Writable
	}
	return events
}

var procsMutex sync.Mutex

// addProcs makes up for the scheduler processor that a loop holds while it sleeps.
func addProcs(n int) {
	procsMutex.Lock()
	defer procsMutex.Unlock()
	runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + n)
}

func (p *poller) close() {
	for _, fd := range []int{p.epoll, p.wakeup, p.timer} {
		_ = unix.Close(fd)
	}
}
