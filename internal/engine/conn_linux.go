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

// The states of a pollConn. Any goroutine may change it from idle to queued, or
// from running to woken. Only the worker that runs its turn makes the other changes.
const (
	stateIdle    uint32 = iota
	stateQueued         // in the scheduler's queue
	stateRunning        // in a turn, which lasts until its deferred write has been sent
	stateWoken          // running, and another turn must follow
	stateClosed         // closed or detached
)

// A pollConn is a server's connection in a shard: a socket, and a scheduler.Task
// that gives its Session a turn. Only a turn closes the socket.
type pollConn struct {
	socket.Socket
	shard   *shard
	session Session

	state        atomic.Uint32
	idleExpired  atomic.Bool  // idleDeadline was seen to have passed
	idleDeadline atomic.Int64 // a clock.Instant

	// Only the worker that runs the turn uses these.
	idleTimeout time.Duration // from SetIdleTimeout, or timeoutUnchanged
	pending     *pendingWrite
}

// timeoutUnchanged means that there is no new idle timeout to start.
const timeoutUnchanged time.Duration = -1

// newPollConn returns a connection that counts as running until start.
func newPollConn(s *shard) *pollConn {
	c := &pollConn{shard: s, idleTimeout: timeoutUnchanged}
	c.state.Store(stateRunning)
	c.idleDeadline.Store(int64(clock.Never))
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
	if !events.Has(poller.Readable) {
		return
	}
	mustQueue := c.requestTurn()
	if mustQueue {
		c.shard.scheduler.Enqueue(c)
	}
}

// requestTurn asks for a turn, and reports whether the caller must queue c for it.
func (c *pollConn) requestTurn() bool {
	for {
		switch c.state.Load() {
		case stateIdle:
			swapped := c.state.CompareAndSwap(stateIdle, stateQueued)
			if swapped {
				return true
			}
		case stateRunning:
			swapped := c.state.CompareAndSwap(stateRunning, stateWoken)
			if swapped {
				return false
			}
		default:
			return false
		}
	}
}

// Run implements [scheduler.Task]. It is one turn.
func (c *pollConn) Run() {
	c.state.Store(stateRunning)
	c.AssumeInput()
	open := false
	defer func() { // because a handler may end the goroutine
		switch {
		case c.state.Load() == stateClosed:
		case !open:
			c.destroy()
		case c.pending != nil:
			c.shard.scheduler.Defer(c)
		default:
			c.endTurn(clock.Now())
		}
	}()
	if c.Failed() {
		return
	}
	if err := c.writePending(); err != nil {
		return
	}
	open = c.session.Serve(c.expired())
}

// expired reports whether the idle timeout has run out. It reads the clock only
// if idleExpired is set, and clears that.
func (c *pollConn) expired() bool {
	if !c.idleExpired.Load() {
		return false
	}
	c.idleExpired.Store(false)
	return c.idleTimeout == timeoutUnchanged && int64(clock.Now()) >= c.idleDeadline.Load()
}

// endTurn makes c idle. If it has more to do, it goes to the back of the queue.
func (c *pollConn) endTurn(now clock.Instant) {
	deadline := clock.Instant(c.idleDeadline.Load())
	if c.idleTimeout != timeoutUnchanged && c.pending == nil {
		// The idle timeout starts once the response has been sent.
		deadline, c.idleTimeout = now.Deadline(c.idleTimeout), timeoutUnchanged
		c.idleDeadline.Store(int64(deadline))
	}
	if now >= deadline {
		c.idleExpired.Store(true) // a connection that is never idle is never swept
	}
	if c.pending == nil && !c.MayHaveInput() {
		idle := c.state.CompareAndSwap(stateRunning, stateIdle)
		if idle {
			c.shard.sweeper.schedule(deadline)
			return
		}
	}
	c.state.Store(stateQueued)
	c.shard.scheduler.Submit(c)
}

func (c *pollConn) destroy() {
	c.writePending()
	c.state.Store(stateClosed)
	c.Socket.Close()
	defer c.shard.removeConn()
	c.session.Closed()
}

// Read tries the socket before it waits, because the poller may not have run since
// the turn began.
func (c *pollConn) Read(p []byte) (int, error) {
	c.AssumeInput()
	return c.Socket.Read(p)
}

func (c *pollConn) TLS() *tls.Conn { return nil }

// Watch has nothing to do: the poller sees every hang-up.
func (c *pollConn) Watch() {}

func (c *pollConn) SetIdleTimeout(d time.Duration) { c.idleTimeout = max(d, 0) }

func (c *pollConn) Wake() {
	mustQueue := c.requestTurn()
	if mustQueue {
		c.shard.scheduler.Submit(c)
	}
}

func (c *pollConn) Go(t Task) { c.shard.scheduler.Submit(t) }

func (c *pollConn) GoWrite(t Task) { c.shard.scheduler.DeferTask(t) }

// Close fails all I/O, now and later, and asks for a turn, which closes the socket.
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
	c.state.Store(stateClosed)
	c.shard.removeConn()
	return nc, nil, nil
}
