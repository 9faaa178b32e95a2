package loop

import (
	"errors"
	"net"
	"net/netip"
	"syscall"
	"time"

	"github.com/panjf2000/gnet/v2/pkg/socket"
	"golang.org/x/sys/unix"
)

// AcceptRetry is the pause after running out of descriptors. Clients wait in the backlog meanwhile.
const AcceptRetry = 10 * time.Millisecond

// Listener accepts connections on a loop.
type Listener struct {
	loop     *Loop
	fd       int
	retry    Timer
	accepted func(fd int, peer netip.Addr)
}

// Listen takes over a listener, and hands each new non-blocking socket to accepted.
func (l *Loop) Listen(listener *net.TCPListener, accepted func(fd int, peer netip.Addr)) (*Listener, error) {
	fd, err := Detach(listener)
	if err != nil {
		return nil, err
	}
	ln := &Listener{loop: l, fd: fd, accepted: accepted}
	ln.retry.Init(l, func() { ln.Ready(Readable) })
	return ln, l.Watch(fd, ln)
}

// Detach takes a socket away from Go's poller and returns its descriptor. It may be called from anywhere.
func Detach(owner interface {
	syscall.Conn
	Close() error
},
) (fd int, err error) {
	defer owner.Close()
	raw, err := owner.SyscallConn()
	if err != nil {
		return -1, err
	}
	controlErr := raw.Control(func(original uintptr) { fd, err = unix.FcntlInt(original, unix.F_DUPFD_CLOEXEC, 0) })
	return fd, errors.Join(controlErr, err)
}

// Ready implements Watcher.
func (ln *Listener) Ready(Events) {
	for {
		fd, peer, err := socket.Accept(ln.fd)
		switch err {
		case nil:
			_ = socket.SetNoDelay(fd, 1)
			ln.accepted(fd, socket.SockaddrToTCPOrUnixAddr(peer).(*net.TCPAddr).AddrPort().Addr().Unmap())
		case unix.EAGAIN:
			return
		case unix.EINTR, unix.ECONNABORTED:
		default:
			ln.retry.Set(ln.loop.now + AcceptRetry)
			return
		}
	}
}

// Close stops accepting.
func (ln *Listener) Close() {
	ln.retry.Release()
	ln.loop.Forget(ln.fd)
	_ = unix.Close(ln.fd)
}
