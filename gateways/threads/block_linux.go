package threads

import (
	"syscall"
	"unsafe"
)

// The runtime keeps these two available to packages that block on purpose; see go.dev/issue/67401.

//go:linkname enterBlockingCall runtime.entersyscallblock
func enterBlockingCall()

//go:linkname leaveBlockingCall runtime.exitsyscall
func leaveBlockingCall()

// blockingRead is read(2) that gives up its scheduler processor at once. After an ordinary call, the runtime's
// monitor has to notice the wait and take the processor back, and that costs more than the thread's own work.
//
//go:nosplit
//go:norace
func blockingRead(fd int, buffer []byte) (int, error) {
	start, length := unsafe.Pointer(unsafe.SliceData(buffer)), uintptr(len(buffer))
	enterBlockingCall()
	n, _, errno := syscall.RawSyscall6(syscall.SYS_READ, uintptr(fd), uintptr(start), length, 0, 0, 0)
	leaveBlockingCall()
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}
