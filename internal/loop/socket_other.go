//go:build !linux

package loop

import (
	"time"

	"golang.org/x/sys/unix"
)

// peerClosed is 0 because kqueue reports a closed peer as an error event.
const peerClosed = 0

func receive(fd int, buffer []byte) (int, error) {
	n, err := unix.Read(fd, buffer)
	return max(n, 0), err
}

// BlockingRead is read(2) for a thread that expects to wait in it. It may be called from anywhere.
func BlockingRead(fd int, buffer []byte) (int, error) { return receive(fd, buffer) }

func send(fd int, data []byte) (int, error) {
	n, err := unix.Write(fd, data)
	if err == unix.ENOTCONN {
		err = unix.EAGAIN // still connecting
	}
	return max(n, 0), err
}

func stampArrivals(int) {}

// receiveStamped takes the time of the read, as only Linux stamps TCP data.
func receiveStamped(fd int, buffer []byte) (int, time.Duration, error) {
	n, err := receive(fd, buffer)
	return n, Clock(), err
}

func newSocket(family int) (int, error) {
	fd, err := unix.Socket(family, unix.SOCK_STREAM, 0)
	if err != nil {
		return -1, err
	}
	unix.CloseOnExec(fd)
	return fd, unix.SetNonblock(fd, true)
}

const pollHangUp = unix.POLLHUP
