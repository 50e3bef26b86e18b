package engine

import (
	"crypto/tls"
	"net"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

type connState uint8

const (
	idle connState = iota
	queued
	running
	gone // closed or detached
)

// A pollConn is a socket in a shard. This file is its life; io_linux.go is its
// reading and writing.
//
// Descriptor numbers are reused, so only the worker that is serving the
// connection closes fd, after waiting for reads and writes to end. Anyone else
// calls shutdown(2), holding the shard's lock or out.mu.
type pollConn struct {
	shard            *shard
	session          Session
	local, remote    net.Addr
	fd               int
	slot, generation int32
	in, out          direction

	closed atomic.Bool
	// readToEnd says that a short read does not prove the socket empty: the
	// end of input, or urgent data, raises no second event.
	readToEnd atomic.Bool
	// Input on an outbound connection is announced to its reader, not served.
	announced  atomic.Bool
	outbound   bool
	quickClose bool // it is known to have no SO_LINGER

	// These belong to whoever is reading.
	drained bool  // no input is left that the poller will not announce
	streak  uint8 // reads since the socket was last empty

	// These belong to the serving worker.
	idleSet bool
	idle    time.Duration
	// letter is what has been posted and is not in the outbox. It is only ever set
	// on a connection that is written to in its turns alone, or under out.mu.
	letter *letter

	// The shard's lock guards the rest.
	state     connState
	again     bool // scheduled while running
	hungUp    bool
	idleUntil instant
	onHangup  func()
}

func (c *pollConn) LocalAddr() net.Addr  { return c.local }
func (c *pollConn) RemoteAddr() net.Addr { return c.remote }
func (c *pollConn) TLS() *tls.Conn       { return nil }

func (c *pollConn) Present() bool { return !c.readToEnd.Load() && !c.closed.Load() }

// Watch has nothing to do: the poller sees every hang-up.
func (c *pollConn) Watch() {}

func (c *pollConn) SetIdleTimeout(d time.Duration) { c.idle, c.idleSet = d, true }

func (c *pollConn) Wake() {
	c.shard.mu.Lock()
	c.shard.schedule(c)
	c.shard.unlockAndRelay()
}

func (c *pollConn) Go(t Task) {
	c.shard.mu.Lock()
	c.shard.queue.push(job{task: t})
	c.shard.unlockAndRelay()
}

// hangUp returns the function to call, if any, once the shard is unlocked.
func (c *pollConn) hangUp() func() {
	f := c.onHangup
	c.hungUp, c.onHangup = true, nil
	return f
}

func (c *pollConn) NotifyHangup(f func()) {
	c.shard.mu.Lock()
	hungUp := c.hungUp
	if !hungUp {
		c.onHangup = f
	}
	c.shard.mu.Unlock()
	if hungUp && f != nil {
		f()
	}
}

// Close fails all I/O, now and later, and leaves the rest to a worker.
func (c *pollConn) Close() error {
	s := c.shard
	s.mu.Lock()
	if c.state == gone || c.closed.Load() {
		s.mu.Unlock()
		return nil
	}
	c.failIO()
	unix.Shutdown(c.fd, unix.SHUT_RDWR)
	f := c.hangUp()
	s.schedule(c)
	s.unlockAndRelay()
	if f != nil {
		f()
	}
	return nil
}

func (c *pollConn) failIO() {
	c.closed.Store(true)
	c.in.signal()
	c.out.signal()
}

// leave takes c out of the shard, waits until nothing uses its descriptor, and
// gives that to dispose. It does nothing the second time.
func (c *pollConn) leave(dispose func(fd int)) {
	s := c.shard
	s.mu.Lock()
	if c.state == gone {
		s.mu.Unlock()
		return
	}
	c.state = gone
	c.failIO()
	s.mu.Unlock()

	c.in.mu.Lock()
	c.out.mu.Lock()
	fd := c.fd // I/O that starts from here on sees that c is closed
	c.out.mu.Unlock()
	c.in.mu.Unlock()
	dispose(fd)

	s.mu.Lock()
	s.remove(c)
	last := s.finished()
	s.mu.Unlock()
	if last {
		s.close()
	}
}

func (c *pollConn) destroy() {
	c.leave(func(fd int) {
		if c.quickClose {
			closeSocket(fd)
		} else {
			unix.Close(fd)
		}
		c.session.Closed()
	})
}
