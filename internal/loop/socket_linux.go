package loop

import (
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const peerClosed = unix.EPOLLRDHUP

// These calls never block, so they skip the scheduler's bookkeeping, and recv and send skip the file layer's.

func receive(fd int, buffer []byte) (int, error) {
	n, _, errno := unix.RawSyscall6(unix.SYS_RECVFROM, uintptr(fd), uintptr(unsafe.Pointer(&buffer[0])), uintptr(len(buffer)), 0, 0, 0)
	return outcome(n, errno)
}

func send(fd int, data []byte) (int, error) {
	n, _, errno := unix.RawSyscall6(unix.SYS_SENDTO, uintptr(fd), uintptr(unsafe.Pointer(&data[0])), uintptr(len(data)), unix.MSG_NOSIGNAL, 0, 0)
	return outcome(n, errno)
}

func outcome(n uintptr, errno unix.Errno) (int, error) {
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}

func stampArrivals(fd int) { _ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_TIMESTAMPNS, 1) }

// receiveStamped also returns the Clock time at which the kernel took the data in.
func receiveStamped(fd int, buffer []byte) (int, time.Duration, error) {
	var control struct {
		header unix.Cmsghdr
		stamp  unix.Timespec
	}
	vector := unix.Iovec{Base: &buffer[0]}
	vector.SetLen(len(buffer))
	header := unix.Msghdr{Iov: &vector, Iovlen: 1, Control: (*byte)(unsafe.Pointer(&control))}
	header.SetControllen(int(unsafe.Sizeof(control)))
	read, _, errno := unix.RawSyscall(unix.SYS_RECVMSG, uintptr(fd), uintptr(unsafe.Pointer(&header)), 0)
	now := time.Now()
	arrived := now.Sub(epoch)
	// The stamp is wall-clock time, so a step of that clock shows as an absurd age.
	if age := time.Duration(now.UnixNano() - control.stamp.Nano()); age > 0 && age < time.Minute {
		arrived -= age
	}
	n, err := outcome(read, errno)
	return n, arrived, err
}

func newSocket(family int) (int, error) {
	return unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
}

const pollHangUp = unix.POLLRDHUP
