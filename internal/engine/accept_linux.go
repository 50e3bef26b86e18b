package engine

import (
	"crypto/tls"
	"net"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// busyGap is how close together connections must come to be taken straight
	// from the socket. The closing of the listener may go unnoticed for that long.
	busyGap = 10 * time.Millisecond
	// busyLimit is how long that goes on before Accept, which alone knows the
	// listener's deadline, has another turn.
	busyLimit = 50 * time.Millisecond
)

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
	last              instant // when Accept last returned one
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
		linger, _ := unix.GetsockoptLinger(int(fd), unix.SOL_SOCKET, unix.SO_LINGER)
		a.learnt = err == nil && linger.Linger == 0 // or closing could block
	})
	if a.learnt {
		to.Control(func(fd uintptr) { a.options.apply(int(fd)) })
	}
}

// acceptWhileBusy takes connections from l for as long as they keep coming. It
// leaves a longer wait, and any error, to Accept.
func (e *Engine) acceptWhileBusy(l net.Listener, config *tls.Config, open func(Conn, net.Conn) Session) {
	a, t := &e.acceptor, now()
	busy := a.last != 0 && t-a.last < instant(busyGap)
	if a.last = t; !busy || !a.learnt {
		return
	}
	// The socket is watched as an Outbound would be, but is not ours to close.
	raw, _ := l.(*net.TCPListener).SyscallConn()
	watch, err := &outboundConn{pollConn: pollConn{outbound: true}}, error(net.ErrClosed)
	if !watch.join() {
		return
	}
	defer watch.leave(func(int) {})
	watch.prepareWait(&watch.in)
	raw.Control(func(fd uintptr) {
		watch.fd = int(fd)
		err = watch.register(unix.EPOLL_CTL_ADD)
	})
	if err != nil {
		return // another engine has the same listener, say
	}
	defer raw.Control(func(fd uintptr) { unix.EpollCtl(watch.shard.epfd, unix.EPOLL_CTL_DEL, int(fd), nil) })
	defer func() { a.last = now() }()
	var fd int
	var peer *net.TCPAddr
	accept := func(listener uintptr) {
		fd, peer, err = acceptSocket(listener)
	}
	ticks := time.NewTicker(busyGap / 2)
	defer ticks.Stop()
	for idleTicks := 0; idleTicks < 2 && now()-t < instant(busyLimit) && (err == nil || err == unix.EAGAIN) && raw.Control(accept) == nil; {
		switch err {
		case nil:
			idleTicks = 0
			e.addSocket(fd, l.Addr().(*net.TCPAddr), peer, config, open)
		case unix.EAGAIN:
			select {
			case <-watch.in.wake:
			case <-ticks.C:
				idleTicks++
			}
		}
	}
}

func (e *Engine) addSocket(fd int, local, remote *net.TCPAddr, config *tls.Config, open func(Conn, net.Conn) Session) {
	if a := &e.acceptor; !a.inherited {
		has, _ := readOptions(fd)
		a.inherited = has == a.options
		a.options.apply(fd)
	}
	if local.IP.IsUnspecified() {
		own, _ := unix.Getsockname(fd)
		local = tcpAddr(own)
	}
	if !e.nextShard().take(&pollConn{fd: fd, local: local, remote: remote, quickClose: true}, config, open) {
		unix.Close(fd) // the kernel has no memory to watch it
	}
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
