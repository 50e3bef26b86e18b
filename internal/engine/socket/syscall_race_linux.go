//go:build race

package socket

import (
	"net"
	"syscall"

	"golang.org/x/sys/unix"
)

// Package syscall tells the race detector that a write happens before the read
// that receives it. Tests that share a variable between a handler and its
// client rely on that.

func recv(fd int, p []byte) (int, error) { return syscall.Read(fd, p) }

func send(fd int, p []byte, _ int) (int, error) { return syscall.Write(fd, p) }

func sendParts(fd int, parts [][]byte) (int, error) { return syscall.Write(fd, parts[0]) }

func acceptSocket(listener uintptr) (int, *net.TCPAddr, error) {
	fd, peer, err := unix.Accept4(int(listener), unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC)
	return fd, tcpAddr(peer), err
}

func closeSocket(fd int) { unix.Close(fd) }
