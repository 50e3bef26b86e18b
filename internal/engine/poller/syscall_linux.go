//go:build !race

package poller

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// readyEvents fills events without waiting, so it skips the scheduler's
// bookkeeping for a system call, and cannot be interrupted.
func readyEvents(epfd uintptr, events []unix.EpollEvent) int {
	n, _, errno := syscall.RawSyscall6(unix.SYS_EPOLL_PWAIT, epfd, uintptr(unsafe.Pointer(&events[0])), uintptr(len(events)), 0, 0, 0)
	if errno != 0 {
		return 0
	}
	return int(n)
}
