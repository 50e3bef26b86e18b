package pipeline

import (
	"sync"
	"time"

	"github.com/briskhttp/brisk/internal/engine"
	"github.com/briskhttp/brisk/internal/engine/clock"
)

// writeDeadlines decides which write deadline the socket has. Each request has its own.
// But a response that finished in time may still be held in the output buffer while
// later handlers run, and changes to their deadlines must not affect it.
//
// A deadline is only a number until a write would wait, so none of this flushes.
type writeDeadlines struct {
	// mu guards current and applied while a handler runs. It is not held during a write.
	mu      sync.Mutex
	current clock.Instant // of the current request
	applied clock.Instant // the socket's

	// These change under the output's lock, and either under mu or with no handler running.
	holding bool          // the output holds responses that were finished in time
	held    clock.Instant // the deadline of the last of them
}

func (d *writeDeadlines) init() { d.current, d.applied = clock.Never, clock.Never }

// set gives the current request a deadline. It never blocks.
func (d *writeDeadlines) set(sock engine.Conn, t clock.Instant) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.current = t
	if d.holding {
		return nil
	}
	// Apply it even if unchanged: the user may have set one on the connection itself.
	d.applied = t
	return sock.SetWriteDue(t)
}

// The methods below need the output's lock.

// canJoin reports whether the current response can share a write, and so a deadline,
// with those that are held. That extends their deadline by at most 2*holdLimit.
func (d *writeDeadlines) canJoin() bool {
	return !d.holding || d.current >= d.held && d.current.Sub(d.held) <= 2*holdLimit
}

// hold adds the current response, which finished in time, to those that are held.
func (d *writeDeadlines) hold() { d.holding, d.held = true, d.current }

// applyHeld is called before the held responses are written, with no handler running.
func (d *writeDeadlines) applyHeld(sock engine.Conn) {
	if d.holding {
		d.apply(sock, d.held)
	}
}

// applyLate is applyHeld at any time. The deadline may have passed while the responses
// were held, which must not fail a write that has no need to wait.
func (d *writeDeadlines) applyLate(sock engine.Conn) {
	if !d.holding {
		return
	}
	t := d.held
	if t != clock.Never {
		t = max(t, clock.Now().Add(holdLimit))
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.apply(sock, t)
}

// release is called after a write, and restores the current request's deadline.
func (d *writeDeadlines) release(sock engine.Conn) {
	if !d.holding {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.holding = false
	d.apply(sock, d.current)
}

// clear removes all deadlines at the end of a turn.
func (d *writeDeadlines) clear(sock engine.Conn) {
	d.holding, d.current = false, clock.Never
	d.apply(sock, clock.Never)
}

func (d *writeDeadlines) apply(sock engine.Conn, t clock.Instant) {
	if t != d.applied {
		d.applied = t
		sock.SetWriteDue(t)
	}
}

// now returns the time. A pipelined request starts when the previous one finished, so
// they share one clock reading unless something that can block ran in between.
func (p *Pipeline) now() clock.Instant {
	if p.cachedNow == 0 {
		p.cachedNow = clock.Now()
	}
	return p.cachedNow
}

func (p *Pipeline) invalidateNow() { p.cachedNow = 0 }

// startReadTimeout is called at the first bytes of a request.
func (p *Pipeline) startReadTimeout() {
	if p.readDeadline == clock.Never {
		p.readDeadline = p.now().Add(p.config.ReadTimeout)
	}
}

// startWriteTimeout is called at the end of a request's header.
func (p *Pipeline) startWriteTimeout() {
	if p.config.WriteTimeout > 0 || p.out.deadlines.current != clock.Never {
		p.resetWriteDeadline()
	}
}

func (p *Pipeline) resetWriteDeadline() {
	p.out.deadlines.set(p.sock, p.now().Deadline(p.config.WriteTimeout))
}

// finishedInTime reports whether the handler returned before the write deadline.
func (p *Pipeline) finishedInTime() bool {
	p.invalidateNow()
	return p.out.deadlines.current == clock.Never || p.beforeWriteDeadline()
}

func (p *Pipeline) beforeWriteDeadline() bool { return p.now() < p.out.deadlines.current }

// SetReadDeadline implements [message.Stream].
func (p *Pipeline) SetReadDeadline(t time.Time) error {
	p.hasReadDeadline = true
	return p.sock.SetReadDeadline(t)
}

// SetWriteDeadline implements [message.Stream].
func (p *Pipeline) SetWriteDeadline(t time.Time) error {
	return p.out.deadlines.set(p.sock, clock.At(t))
}
