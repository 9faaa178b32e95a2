package threads

import (
	"cmp"
	"io"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"gatebench/internal/loop"
	"gatebench/internal/message"
)

// socket is a descriptor that Go's poller knows nothing of: waiting on it blocks the calling thread.
type socket struct {
	fd int
}

const readSize = 4 << 10

// read appends to buffer with one system call.
func (s socket) read(buffer []byte) ([]byte, error) {
	if len(buffer) == cap(buffer) {
		buffer = slices.Grow(buffer, max(readSize, len(buffer)))
	}
	n, err := loop.BlockingRead(s.fd, buffer[len(buffer):cap(buffer)])
	if n == 0 && err == nil {
		err = io.EOF
	}
	return buffer[:len(buffer)+max(n, 0)], err
}

// readBy waits for input until a loop.Clock deadline.
func (s socket) readBy(buffer []byte, deadline time.Duration) ([]byte, error) {
	for {
		err := s.await(unix.POLLIN, deadline)
		if err == nil {
			buffer, err = s.read(buffer)
		}
		if !mustWait(err) {
			return buffer, err
		}
	}
}

func (s socket) writeBy(deadline time.Duration, data, rest []byte) error {
	if len(rest) > 0 {
		return cmp.Or(s.writeBy(deadline, data, nil), s.writeBy(deadline, rest, nil))
	}
	for {
		n, err := unix.SendmsgN(s.fd, data, nil, nil, unix.MSG_DONTWAIT)
		if data = data[max(n, 0):]; len(data) == 0 || err != nil && !mustWait(err) {
			return err
		}
		if err := s.await(unix.POLLOUT, deadline); err != nil {
			return err
		}
	}
}

func (s socket) await(events int16, deadline time.Duration) error {
	for left := deadline - loop.Clock(); left > 0; left = deadline - loop.Clock() {
		n, err := unix.Poll([]unix.PollFd{{Fd: int32(s.fd), Events: events}}, int(left.Milliseconds())+1)
		if n > 0 || err != nil && err != unix.EINTR {
			return err
		}
	}
	return message.ErrTimeout
}

func mustWait(err error) bool { return err == unix.EAGAIN || err == unix.EINTR }
