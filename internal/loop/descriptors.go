package loop

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// Peek looks at a socket without waiting or consuming anything. It may be called from anywhere.
func Peek(fd int) (hasInput, hungUp bool) {
	var probe [1]byte
	n, _, err := unix.Recvfrom(fd, probe[:], unix.MSG_PEEK|unix.MSG_DONTWAIT)
	return n > 0, n <= 0 && err != unix.EAGAIN
}

// PeerClosed reports whether the peer has closed a connection, even behind input that has not been read.
func PeerClosed(conn syscall.Conn) (hungUp bool) {
	raw, err := conn.SyscallConn()
	return err != nil || raw.Control(func(fd uintptr) {
		polled := []unix.PollFd{{Fd: int32(fd), Events: pollHangUp}}
		_, _ = unix.Poll(polled, 0)
		hungUp = polled[0].Revents != 0
	}) != nil || hungUp
}

// ReserveDescriptors grows the process's descriptor table now. In a process with threads, Linux stalls each
// call that doubles the table for many milliseconds, which would otherwise happen under load.
func ReserveDescriptors() {
	const enough = 1 << 15
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) != nil {
		return
	}
	if fd, err := unix.FcntlInt(uintptr(unix.Stderr), unix.F_DUPFD_CLOEXEC, int(min(limit.Cur, enough))-1); err == nil {
		_ = unix.Close(fd)
	}
}
