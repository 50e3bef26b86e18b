package engine

import (
	"net"
	"os"

	"golang.org/x/sys/unix"
)

// keepAliveOptions are the socket options that net.FileConn overwrites.
var keepAliveOptions = [...]struct{ level, name int }{
	{unix.SOL_SOCKET, unix.SO_KEEPALIVE},
	{unix.IPPROTO_TCP, unix.TCP_KEEPIDLE},
	{unix.IPPROTO_TCP, unix.TCP_KEEPINTVL},
	{unix.IPPROTO_TCP, unix.TCP_KEEPCNT},
}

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
	for _, option := range keepAliveOptions {
		if value, err := unix.GetsockoptInt(fd, option.level, option.name); err == nil {
			defer unix.SetsockoptInt(fd, option.level, option.name, value)
		}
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
