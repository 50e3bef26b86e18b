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
	// busyGap is how close together connections must come to be taken straight
	// from the socket. The closing of the listener may go unnoticed for that long.
	busyGap = 10 * time.Millisecond
	// busyLimit is how long that goes on before Accept, which alone knows the
	// listener's deadline, has another turn.
	busyLimit = 50 * time.Millisecond
)

// An Acceptor takes connections straight from a listening socket, which saves
// the ten system calls that go into making a net.Conn and taking it apart. They
// get the options of one that Accept made: from the listener, once they are seen
// to inherit them. The zero value works, for one listener and one goroutine.
type Acceptor struct {
	listener  *net.TCPListener // nil until its options are known
	options   optionValues
	inherited bool
	last      clock.Instant // when the last connection came; zero before the first
}

// Learn must be given each connection that l.Accept returns, while that is open.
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

// AcceptWhileBusy follows Learn. It gives connections to take for as long as they
// keep coming, and leaves a longer wait, and any error, to the listener's Accept.
func (a *Acceptor) AcceptWhileBusy(p *poller.Poller, take func(Descriptor)) {
	began := clock.Now()
	busy := a.last != 0 && began.Sub(a.last) < busyGap
	a.last = began
	if !busy || a.listener == nil {
		return
	}
	raw, _ := a.listener.SyscallConn()
	ready, key, err := make(readySignal, 1), poller.Key{}, error(net.ErrClosed)
	raw.Control(func(fd uintptr) { key, err = p.Add(int(fd), ready) })
	if err != nil {
		return
	}
	a.acceptUntil(began.Add(busyLimit), raw, ready, take)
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
	ticks := time.NewTicker(busyGap / 2)
	defer ticks.Stop()
	for idleTicks := 0; idleTicks < 2 && clock.Now() < end; {
		closed := raw.Control(accept)
		switch {
		case closed != nil:
			return
		case err == nil:
			idleTicks = 0
			take(a.describe(fd, peer))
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

func (a *Acceptor) describe(fd int, remote *net.TCPAddr) Descriptor {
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
