//go:build race

package engine

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// Package syscall tells the race detector that a write happens before the read
// that receives it. Tests that share a variable between a handler and its
// client rely on that.

func recv(fd int, p []byte) (int, error) { return syscall.Read(fd, p) }

func send(fd int, p []byte, _ int) (int, error) { return syscall.Write(fd, p) }

func sendParts(fd int, parts [][]byte) (int, error) { return syscall.Write(fd, parts[0]) }

func readyEvents(epfd uintptr, events []unix.EpollEvent) int {
	n, _ := unix.EpollWait(int(epfd), events, 0)
	return max(n, 0)
}
