//go:build unix

package prefork

import (
	"errors"
	"net"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// maxFlush bounds the emptying of a queue that is still being filled. It counts
// attempts to accept, since a busy worker can take any time over them.
const maxFlush = 1 << 16

// A gate is a worker's listener. It can stop accepting and yet keep Accept from
// failing, because the server would take that as its cue to close idle connections.
type gate struct {
	*net.TCPListener
	role  role
	turns *turns // nil unless the socket is shared

	shutting  atomic.Bool
	flushLeft atomic.Int64  // attempts to accept, once shutting
	stopped   chan struct{} // nothing more will be accepted
	closed    chan struct{}
	stopOnce  sync.Once
	close     func() error
}

func openGate(r role) (*gate, error) {
	socket, tickets := os.NewFile(listenerFD, "listener"), os.NewFile(ticketsFD, "tickets")
	defer socket.Close()
	l, err := net.FileListener(socket)
	if err != nil {
		return nil, err
	}
	// The supervisor has made sure of the type.
	g := &gate{TCPListener: l.(*net.TCPListener), role: r, stopped: make(chan struct{}), closed: make(chan struct{})}
	if r.Shared && r.Count > 1 {
		g.turns = newTurns(tickets, r.Count)
	} else {
		tickets.Close()
	}
	g.close = sync.OnceValue(func() error {
		close(g.closed)
		g.TCPListener.Close()
		return nil
	})
	return g, nil
}

func (g *gate) Close() error { return g.close() }

// shut returns when nothing more will be accepted. If last, no other worker is
// to follow, and what is queued is accepted first.
func (g *gate) shut(last bool) {
	if last {
		g.flushLeft.Store(maxFlush)
	}
	g.shutting.Store(true)
	// Accept sets deadlines too, so this one may have to be set again.
	for {
		g.SetDeadline(time.Now())
		select {
		case <-g.stopped:
			return
		case <-g.closed:
			return
		case <-time.After(10 * time.Millisecond):
		}
	}
}

func (g *gate) Accept() (net.Conn, error) {
	for {
		if g.shutting.Load() {
			if left := g.flushLeft.Add(-1); left < 0 || !g.poll(0) {
				break
			}
			g.SetDeadline(time.Now().Add(turnPause)) // another worker may be quicker
		} else if g.turns != nil {
			g.SetDeadline(g.turns.await(g.poll))
		}
		c, err := g.TCPListener.Accept()
		if err == nil && g.turns != nil {
			g.turns.took()
		}
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return c, err
		}
	}
	g.stopOnce.Do(func() { close(g.stopped) })
	g.TCPListener.Close()
	<-g.closed
	return nil, http.ErrServerClosed
}

// poll waits for up to d for a connection, and leaves it in the queue.
func (g *gate) poll(d time.Duration) (queued bool) {
	raw, err := g.SyscallConn()
	if err != nil {
		return false
	}
	raw.Control(func(fd uintptr) {
		for n, err := 0, error(syscall.EINTR); err == syscall.EINTR; queued = n > 0 {
			n, err = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, int(d.Milliseconds()))
		}
	})
	return queued
}
