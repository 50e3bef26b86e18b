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

// maxFinalAccepts bounds the draining of an accept queue that is still being
// filled. It counts attempts and not time, since a busy worker can take
// arbitrarily long over them.
const maxFinalAccepts = 1 << 16

// A workerListener can stop accepting without making Accept fail, because the
// server would respond to that failure by closing its idle connections.
type workerListener struct {
	*net.TCPListener
	role     role
	balancer *acceptBalancer // nil unless the socket is shared

	stopping    atomic.Bool
	acceptsLeft atomic.Int64  // attempts to accept that remain, once stopping
	stopped     chan struct{} // nothing more will be accepted
	closed      chan struct{}
	stopOnce    sync.Once
	close       func() error
}

func newWorkerListener(r role) (*workerListener, error) {
	socket, counter := os.NewFile(listenerFD, "listener"), os.NewFile(acceptCounterFD, "tickets")
	defer socket.Close()
	l, err := net.FileListener(socket)
	if err != nil {
		return nil, err
	}
	// The supervisor has made sure of the type.
	wl := &workerListener{TCPListener: l.(*net.TCPListener), role: r, stopped: make(chan struct{}), closed: make(chan struct{})}
	if r.Shared && r.Count > 1 {
		wl.balancer = newAcceptBalancer(counter, r.Count)
	} else {
		counter.Close()
	}
	wl.close = sync.OnceValue(func() error {
		close(wl.closed)
		wl.TCPListener.Close()
		return nil
	})
	return wl, nil
}

func (wl *workerListener) Close() error { return wl.close() }

// stopAccepting returns when nothing more will be accepted. If last is set, no other
// worker will follow, so the queued connections are accepted first.
func (wl *workerListener) stopAccepting(last bool) {
	if last {
		wl.acceptsLeft.Store(maxFinalAccepts)
	}
	wl.stopping.Store(true)
	// Accept sets deadlines too, so this one may have to be set again.
	for {
		wl.SetDeadline(time.Now())
		select {
		case <-wl.stopped:
			return
		case <-wl.closed:
			return
		case <-time.After(10 * time.Millisecond):
		}
	}
}

func (wl *workerListener) Accept() (net.Conn, error) {
	for {
		if wl.stopping.Load() {
			left := wl.acceptsLeft.Add(-1)
			if left < 0 || !wl.poll(0) {
				break
			}
			wl.SetDeadline(time.Now().Add(acceptPause)) // another worker may be quicker
		} else if wl.balancer != nil {
			wl.SetDeadline(wl.balancer.wait(wl.poll))
		}
		c, err := wl.TCPListener.Accept()
		if err == nil && wl.balancer != nil {
			wl.balancer.accepted()
		}
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return c, err
		}
	}
	wl.stopOnce.Do(func() { close(wl.stopped) })
	wl.TCPListener.Close()
	<-wl.closed
	return nil, http.ErrServerClosed
}

// poll waits for up to d for a connection, and leaves it in the queue.
func (wl *workerListener) poll(d time.Duration) (queued bool) {
	raw, err := wl.SyscallConn()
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
