package loop

import "golang.org/x/sys/unix"

// Peek looks at a socket without waiting or consuming anything. It may be called from anywhere.
func Peek(fd int) (hasInput, hungUp bool) {
	var probe [1]byte
	n, _, err := unix.Recvfrom(fd, probe[:], unix.MSG_PEEK|unix.MSG_DONTWAIT)
	return n > 0, n <= 0 && err != unix.EAGAIN
}
