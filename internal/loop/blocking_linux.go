package loop

import (
	"syscall"
	"unsafe"
)

// The runtime keeps these two available to packages that block on purpose; see go.dev/issue/67401.

//go:linkname enterBlockingCall runtime.entersyscallblock
func enterBlockingCall()

//go:linkname leaveBlockingCall runtime.exitsyscall
func leaveBlockingCall()

// blockingCall is a system call that gives up its scheduler processor at once. After an ordinary one, the runtime's
// monitor has to notice the wait and take the processor back, and that costs more than the caller's own work.
//
//go:nosplit
//go:norace
func blockingCall(call uintptr, fd int, buffer unsafe.Pointer, length int, timeout uintptr) (uintptr, syscall.Errno) {
	enterBlockingCall()
	n, _, errno := syscall.RawSyscall6(call, uintptr(fd), uintptr(buffer), uintptr(length), timeout, 0, 0)
	leaveBlockingCall()
	return n, errno
}

// BlockingRead is read(2) for a thread that expects to wait in it. It may be called from anywhere.
func BlockingRead(fd int, buffer []byte) (int, error) {
	return outcome(blockingCall(syscall.SYS_READ, fd, unsafe.Pointer(unsafe.SliceData(buffer)), len(buffer), 0))
}
