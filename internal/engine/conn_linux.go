package engine

import (
	"crypto/tls"
	"net"
	"sync/atomic"
	"time"

	"github.com/briskhttp/brisk/internal/engine/clock"
	"github.com/briskhttp/brisk/internal/engine/poller"
	"github.com/briskhttp/brisk/internal/engine/socket"
)

// The states of a pollConn. Anyone may move it from idle to queued, or from
// running to woken. The other moves are made by the worker whose turn it is.
const (
	idle    uint32 = iota
	queued         // in the scheduler's queue
	running        // in a turn, which lasts until its deferred write has been sent
	woken          // running, and another turn must follow
	gone           // closed or detached
)

// A pollConn is a server's connection in a shard: a socket, and a scheduler.Task
// that gives its Session a turn. Only a turn closes the socket.
type pollConn struct {
	socket.Socket
	shard   *shard
	session Session

	state     atomic.Uint32
	overdue   atomic.Bool  // idleUntil was seen to have passed
	idleUntil atomic.Int64 // a clock.Instant

	// These belong to the turn.
	idleTimeout time.Duration // of SetIdleTimeout, or unchanged
	pending     *pendingWrite
}

const unchanged time.Duration = -1

// newPollConn returns a connection that counts as running until start.
func newPollConn(s *shard) *pollConn {
	c := &pollConn{shard: s, idleTimeout: unchanged}
	c.state.Store(running)
	c.idleUntil.Store(int64(clock.Never))
	return c
}

func (c *pollConn) start(config *tls.Config, open func(Conn, net.Conn) Session) {
	if config != nil {
		c.session = newTLSSession(c, config, open)
	} else {
		c.session = open(c, nil)
	}
	c.endTurn(clock.Now())
	// The request has often come already. While every processor is busy, the
	// poller's goroutine would hear of it only after another 10 ms or more.
	c.shard.poller.Poll()
	c.shard.scheduler.Dispatch()
}

// Ready implements [poller.Handler].
func (c *pollConn) Ready(events poller.Events) {
	c.Socket.Ready(events)
	if events.Has(poller.Readable) && c.wantTurn() {
		c.shard.scheduler.Enqueue(c)
	}
}

// wantTurn asks for a turn, and reports whether the caller must queue c for it.
func (c *pollConn) wantTurn() bool {
	for {
		switch c.state.Load() {
		case idle:
			if c.state.CompareAndSwap(idle, queued) {
				return true
			}
		case running:
			if c.state.CompareAndSwap(running, woken) {
				return false
			}
		default:
			return false
		}
	}
}

// Run implements [scheduler.Task]. It is one turn.
func (c *pollConn) Run() {
	c.state.Store(running)
	c.AssumeInput()
	open := false
	defer func() { // because a handler may end the goroutine
		switch {
		case c.state.Load() == gone:
		case !open:
			c.destroy()
		case c.pending != nil:
			c.shard.scheduler.Defer(c)
		default:
			c.endTurn(clock.Now())
		}
	}()
	open = !c.Failed() && c.writePending() == nil && c.session.Serve(c.expired())
}

// expired reports whether the idle timeout has run out. It reads the clock only
// if that has been seen to be so.
func (c *pollConn) expired() bool {
	if !c.overdue.Load() {
		return false
	}
	c.overdue.Store(false)
	return c.idleTimeout == unchanged && int64(clock.Now()) >= c.idleUntil.Load()
}

// endTurn makes c idle. If it has more to do, it goes to the back of the queue.
func (c *pollConn) endTurn(now clock.Instant) {
	deadline := clock.Instant(c.idleUntil.Load())
	if c.idleTimeout != unchanged && c.pending == nil { // the wait begins when the response has gone
		deadline, c.idleTimeout = now.Deadline(c.idleTimeout), unchanged
		c.idleUntil.Store(int64(deadline))
	}
	if now >= deadline {
		c.overdue.Store(true) // a connection that is never idle is never swept
	}
	if c.pending == nil && !c.MayHaveInput() && c.state.CompareAndSwap(running, idle) {
		c.shard.sweeper.sweepBy(deadline)
		return
	}
	c.state.Store(queued)
	c.shard.scheduler.Submit(c)
}

func (c *pollConn) destroy() {
	c.writePending()
	c.state.Store(gone)
	c.Socket.Close()
	defer c.shard.leave()
	c.session.Closed()
}

// Read asks the kernel first: within a turn, the poller may not have had its own.
func (c *pollConn) Read(p []byte) (int, error) {
	c.AssumeInput()
	return c.Socket.Read(p)
}

func (c *pollConn) TLS() *tls.Conn { return nil }

// Watch has nothing to do: the poller sees every hang-up.
func (c *pollConn) Watch() {}

func (c *pollConn) SetIdleTimeout(d time.Duration) { c.idleTimeout = max(d, 0) }

func (c *pollConn) Wake() {
	if c.wantTurn() {
		c.shard.scheduler.Submit(c)
	}
}

func (c *pollConn) Go(t Task) { c.shard.scheduler.Submit(t) }

func (c *pollConn) GoWrite(t Task) { c.shard.scheduler.DeferTask(t) }

// Close fails all I/O, now and later, and leaves the rest to a turn.
func (c *pollConn) Close() error {
	c.Shutdown()
	c.Wake()
	return nil
}

func (c *pollConn) Reset() {
	c.Socket.Reset()
	c.Wake()
}

// Detach leaves the connection as it was if it fails.
func (c *pollConn) Detach() (net.Conn, []byte, error) {
	nc, err := c.Socket.Detach()
	if err != nil {
		return nil, nil, err
	}
	c.state.Store(gone)
	c.shard.leave()
	return nc, nil, nil
}
