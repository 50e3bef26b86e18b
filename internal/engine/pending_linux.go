package engine

import (
	"sync"

	"github.com/briskhttp/brisk/internal/ablation"
	"github.com/briskhttp/brisk/internal/engine/clock"
)

// maxPendingBytes is the largest write that is worth copying into the write batch.
const maxPendingBytes = 8 << 10

// A pendingWrite holds the last bytes of a turn while they wait in the write batch.
// If the socket does not take them all then, the next turn writes the rest.
type pendingWrite struct {
	bytes    []byte
	deadline clock.Instant
}

var pendingWrites = sync.Pool{New: func() any { return new(pendingWrite) }}

// WriteDeferred implements [Conn].
func (c *pollConn) WriteDeferred(p []byte) error {
	if c.pending == nil {
		c.pending = pendingWrites.Get().(*pendingWrite)
	}
	if w := c.pending; len(w.bytes)+len(p) <= maxPendingBytes && !ablation.NoWriteBatch {
		w.bytes, w.deadline = append(w.bytes, p...), c.WriteDue()
		return nil
	}
	_, err := c.Write(p)
	return err
}

// Send implements [scheduler.Write].
func (c *pollConn) Send() {
	w := c.pending
	n := c.Offer(w.bytes)
	if n == len(w.bytes) {
		c.dropPending()
	} else {
		w.bytes = w.bytes[:copy(w.bytes, w.bytes[n:])]
	}
}

// Sent implements [scheduler.Write].
func (c *pollConn) Sent(now clock.Instant) { c.endTurn(now) }

// writePending writes the pending bytes, if any, waiting up to their own deadline.
func (c *pollConn) writePending() (err error) {
	w := c.pending
	if w == nil {
		return nil
	}
	defer c.dropPending()
	if len(w.bytes) == 0 {
		return nil
	}
	// The bytes were ready in time, so they get one try however late it is.
	n := c.Offer(w.bytes)
	rest := w.bytes[n:]
	if len(rest) > 0 {
		defer c.SetWriteDue(c.WriteDue())
		c.SetWriteDue(w.deadline)
		_, err = c.Socket.Write(rest)
	}
	return err
}

func (c *pollConn) dropPending() {
	c.pending.bytes = c.pending.bytes[:0]
	pendingWrites.Put(c.pending)
	c.pending = nil
}

func (c *pollConn) Write(p []byte) (int, error) {
	if err := c.writePending(); err != nil {
		return 0, err
	}
	return c.Socket.Write(p)
}

func (c *pollConn) CloseWrite() error {
	if err := c.writePending(); err != nil {
		return err
	}
	return c.Socket.CloseWrite()
}
