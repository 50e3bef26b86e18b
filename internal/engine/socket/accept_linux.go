package socket

import (
	"net"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/briskhttp/brisk/internal/engine/clock"
	"github.com/briskhttp/brisk/internal/engine/poller"
)

const (
	// busyInterval is how close together connections must arrive to be accepted
	// directly. The closing of the listener may go unnoticed for that long.
	busyInterval = 10 * time.Millisecond
	// maxBusyTime is how long that goes on before the listener's Accept is called
	// again. Only that knows the listener's deadline.
	maxBusyTime = 50 * time.Millisecond
)

// An Acceptor accepts connections directly from a listening socket, which saves the
// ten system calls needed to make a net.Conn, duplicate its descriptor and close it.
// They get the same socket options as one that Accept made. The options are set on
// the listener, and also on each connection until one is seen to have inherited them.
// The zero value works, for one listener and one goroutine.
type Acceptor struct {
	listener  *net.TCPListener // nil until its options are known
	options   optionValues
	inherited bool          // connections inherit options from the listener
	last      clock.Instant // when the last connection came; zero before the first
}

// Learn copies nc's socket options to l, the first time that it can. It must be given
// each connection that l.Accept returns, while that is open.
func (a *Acceptor) Learn(l net.Listener, nc net.Conn) {
	listener, plain := l.(*net.TCPListener)
	if a.listener != nil || !plain {
		return
	}
	from, _ := nc.(*net.TCPConn).SyscallConn() // these fail only for a nil socket
	to, _ := listener.SyscallConn()
	from.Control(func(fd uintptr) {
		var err error
		a.options, err = readOptions(int(fd))
		linger, _ := unix.GetsockoptLinger(int(fd), unix.SOL_SOCKET, unix.SO_LINGER)
		if err == nil && linger.Linger == 0 { // or closing could block
			a.listener = listener
		}
	})
	if a.listener != nil {
		to.Control(func(fd uintptr) { a.options.apply(int(fd)) })
	}
}

// AcceptWhileBusy is called after Learn. It passes connections to take for as long as
// they keep arriving. It leaves a longer wait, and any error, to the listener's Accept.
func (a *Acceptor) AcceptWhileBusy(p *poller.Poller, take func(Descriptor)) {
	began := clock.Now()
	busy := a.last != 0 && began.Sub(a.last) < busyInterval
	a.last = began
	if !busy || a.listener == nil {
		return
	}
	raw, _ := a.listener.SyscallConn()
	ready := make(readySignal, 1)
	var key poller.Key
	err := net.ErrClosed // unless Control calls its function
	raw.Control(func(fd uintptr) { key, err = p.Add(int(fd), ready) })
	if err != nil {
		return
	}
	a.acceptUntil(began.Add(maxBusyTime), raw, ready, take)
	raw.Control(func(fd uintptr) { p.Unwatch(int(fd)) })
	p.Remove(key)
	a.last = clock.Now()
}

// A readySignal is a poller.Handler that wakes one goroutine.
type readySignal chan struct{}

func (r readySignal) Ready(poller.Events) {
	select {
	case r <- struct{}{}:
	default:
	}
}

func (a *Acceptor) acceptUntil(end clock.Instant, raw syscall.RawConn, ready readySignal, take func(Descriptor)) {
	var fd int
	var peer *net.TCPAddr
	var err error
	accept := func(listener uintptr) { fd, peer, err = acceptSocket(listener) }
	ticks := time.NewTicker(busyInterval / 2)
	defer ticks.Stop()
	for idleTicks := 0; idleTicks < 2 && clock.Now() < end; {
		closed := raw.Control(accept)
		switch {
		case closed != nil:
			return
		case err == nil:
			idleTicks = 0
			take(a.newDescriptor(fd, peer))
		case err == unix.EAGAIN:
			select {
			case <-ready:
			case <-ticks.C:
				idleTicks++
			}
		default:
			return
		}
	}
}

func (a *Acceptor) newDescriptor(fd int, remote *net.TCPAddr) Descriptor {
	if !a.inherited {
		has, _ := readOptions(fd)
		a.inherited = has == a.options
		a.options.apply(fd)
	}
	local := a.listener.Addr().(*net.TCPAddr)
	if local.IP.IsUnspecified() {
		own, _ := unix.Getsockname(fd)
		local = tcpAddr(own)
	}
	return Descriptor{fd: fd, local: local, remote: remote, noLinger: true}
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
