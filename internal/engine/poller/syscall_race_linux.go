//go:build race

package poller

import "golang.org/x/sys/unix"

func readyEvents(epfd uintptr, events []unix.EpollEvent) int {
	n, _ := unix.EpollWait(int(epfd), events, 0)
	return max(n, 0)
}
