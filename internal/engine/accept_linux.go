package engine

import (
	"crypto/tls"
	"net"
	"strconv"

	"golang.org/x/sys/unix"
)

// maxDirect bounds the connections taken in one go, since closing the listener
// waits for that.
const maxDirect = 64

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
		if values[i], err = unix.GetsockoptInt(fd, option.level, option.name); err != nil {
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

// An acceptor takes connections straight from a listening socket, which saves
// the ten system calls that go into making a net.Conn and taking it apart. They
// get the options of one that Accept made: from the listener, once they are seen
// to inherit them.
type acceptor struct {
	options           optionValues
	learnt, inherited bool
}

// learn is given each connection that Accept returns, before the engine takes it.
func (a *acceptor) learn(l net.Listener, nc net.Conn) {
	listener, plain := l.(*net.TCPListener)
	if a.learnt || !plain {
		return
	}
	from, _ := nc.(*net.TCPConn).SyscallConn() // these fail only for a nil socket
	to, _ := listener.SyscallConn()
	from.Control(func(fd uintptr) {
		var err error
		a.options, err = readOptions(int(fd))
		a.learnt = err == nil
	})
	if a.learnt {
		to.Control(func(fd uintptr) { a.options.apply(int(fd)) })
	}
}

// addQueued takes the connections that are waiting in l. It leaves waiting, and
// any error, to Accept.
func (e *Engine) addQueued(l net.Listener, config *tls.Config, open func(Conn, net.Conn) Session) {
	a := &e.acceptor
	if !a.learnt {
		return
	}
	raw, _ := l.(*net.TCPListener).SyscallConn()
	bound := l.Addr().(*net.TCPAddr)
	raw.Control(func(listener uintptr) {
		for range maxDirect {
			fd, peer, err := unix.Accept4(int(listener), unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC)
			if err != nil {
				return
			}
			if !a.inherited {
				has, _ := readOptions(fd)
				a.inherited = has == a.options
				a.options.apply(fd)
			}
			local := bound
			if bound.IP.IsUnspecified() {
				own, _ := unix.Getsockname(fd)
				local = tcpAddr(own)
			}
			if !e.nextShard().take(fd, local, tcpAddr(peer), config, open) {
				unix.Close(fd) // the kernel has no memory to watch it
			}
		}
	})
}

func tcpAddr(address unix.Sockaddr) *net.TCPAddr {
	switch a := address.(type) {
	case *unix.SockaddrInet4:
		return &net.TCPAddr{IP: a.Addr[:], Port: a.Port}
	case *unix.SockaddrInet6:
		addr := &net.TCPAddr{IP: a.Addr[:], Port: a.Port}
		if a.ZoneId != 0 {
			addr.Zone = strconv.Itoa(int(a.ZoneId))
		}
		return addr
	}
	return new(net.TCPAddr)
}
