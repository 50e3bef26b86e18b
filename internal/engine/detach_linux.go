package engine

import (
	"net"
	"os"

	"golang.org/x/sys/unix"
)

// Detach leaves the connection as it was if it fails.
func (c *pollConn) Detach() (net.Conn, []byte, error) {
	if c.closed.Load() {
		return nil, nil, net.ErrClosed
	}
	nc, err := asNetConn(c.fd)
	if err != nil {
		return nil, nil, err
	}
	c.leave(func(fd int) {
		// The set would go on watching the socket through its duplicate.
		unix.EpollCtl(c.shard.epfd, unix.EPOLL_CTL_DEL, fd, nil)
		unix.Close(fd)
	})
	return nc, nil, nil
}

// asNetConn returns a *net.TCPConn or *net.UnixConn on a duplicate of fd.
func asNetConn(fd int) (net.Conn, error) {
	if options, err := readOptions(fd); err == nil {
		defer options.apply(fd) // net.FileConn overwrites them
	}
	dup, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("fcntl", err)
	}
	file := os.NewFile(uintptr(dup), "")
	defer file.Close()
	nc, err := net.FileConn(file)
	if err == nil && nc.RemoteAddr() == nil {
		// The peer has reset, and callers count on an address.
		nc.Close()
		return nil, unix.ECONNRESET
	}
	return nc, err
}
