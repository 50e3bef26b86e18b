package socket

import (
	"net"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// A Descriptor is a connected, non-blocking socket, and its addresses.
type Descriptor struct {
	local, remote net.Addr
	fd            int
	noLinger      bool // it is known to have no SO_LINGER, so closing cannot block
}

// LocalAddr implements [net.Conn].
func (d *Descriptor) LocalAddr() net.Addr { return d.local }

// RemoteAddr implements [net.Conn].
func (d *Descriptor) RemoteAddr() net.Addr { return d.remote }

// Close closes a descriptor that no Socket owns.
func (d *Descriptor) Close() {
	if d.noLinger {
		closeSocket(d.fd)
	} else {
		unix.Close(d.fd)
	}
}

// Duplicate returns a new descriptor for nc's socket. It fails if the process is out
// of descriptors, or nc is not a plain TCP or Unix stream. It checks the concrete
// type, because a wrapper may do anything in Read and Write.
func Duplicate(nc net.Conn) (d Descriptor, ok bool) {
	var plain syscall.Conn
	switch nc := nc.(type) {
	case *net.TCPConn:
		plain = nc
	case *net.UnixConn:
		if addr := nc.LocalAddr(); addr == nil || addr.Network() != "unix" {
			return d, false
		}
		plain = nc
	default:
		return d, false
	}
	raw, err := plain.SyscallConn()
	if err != nil {
		return d, false
	}
	raw.Control(func(fd uintptr) {
		d.fd, err = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0)
		ok = err == nil
	})
	d.local, d.remote = nc.LocalAddr(), nc.RemoteAddr()
	return d, ok
}

// netConn returns a *net.TCPConn or *net.UnixConn on a duplicate of d.
func (d *Descriptor) netConn() (net.Conn, error) {
	if options, err := readOptions(d.fd); err == nil {
		defer options.apply(d.fd) // net.FileConn overwrites them
	}
	dup, err := unix.FcntlInt(uintptr(d.fd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("fcntl", err)
	}
	file := os.NewFile(uintptr(dup), "")
	defer file.Close()
	nc, err := net.FileConn(file)
	if err == nil && nc.RemoteAddr() == nil {
		// The peer has reset, and callers need a remote address.
		nc.Close()
		return nil, unix.ECONNRESET
	}
	return nc, err
}

// acceptOptions are the socket options that a TCPListener's Accept may set.
var acceptOptions = [...]struct{ level, name int }{
	{unix.SOL_SOCKET, unix.SO_KEEPALIVE},
	{unix.IPPROTO_TCP, unix.TCP_KEEPIDLE},
	{unix.IPPROTO_TCP, unix.TCP_KEEPINTVL},
	{unix.IPPROTO_TCP, unix.TCP_KEEPCNT},
	{unix.IPPROTO_TCP, unix.TCP_NODELAY},
}

type optionValues [len(acceptOptions)]int

func readOptions(fd int) (values optionValues, err error) {
	for i, option := range acceptOptions {
		values[i], err = unix.GetsockoptInt(fd, option.level, option.name)
		if err != nil {
			break
		}
	}
	return values, err
}

func (values *optionValues) apply(fd int) {
	for i, option := range acceptOptions {
		unix.SetsockoptInt(fd, option.level, option.name, values[i])
	}
}
