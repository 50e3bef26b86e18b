package http2

import (
	"math"
	"os"
	"time"
)

// The deadlines of streams and of socket writes are stored as numbers. One timer for the
// connection is set to the earliest, and is not reset when a stream ends in time. So a
// busy connection updates it about once in each timeout period.

// An instant is the time since the connection began.
type instant time.Duration

// never is the deadline of something that has none.
const never instant = math.MaxInt64

// after returns t+d, or never if d is not positive or the sum would overflow.
func (t instant) after(d time.Duration) instant {
	if d <= 0 || instant(d) > never-t {
		return never
	}
	return t + instant(d)
}

// now reads the clock. Serve uses c.inputTime instead.
func (c *Conn) now() instant { return instant(time.Since(c.began)) }

// deadlines holds a stream's deadlines.
type deadlines struct {
	read, write instant
	stall       instant // while it waits for a window
}

func (d *deadlines) earliest() instant { return min(d.read, d.write, d.stall) }

const (
	// The timer checks every stream, so the least interval between its runs grows with
	// their number.
	timerGapPerStream = time.Microsecond
	// A write in progress is checked this many times in each Config.stallTimeout, and so
	// fails up to that fraction late.
	writeChecks = 16
)

// aLongTimeAgo is a deadline that interrupts whatever is waiting.
var aLongTimeAgo = time.Unix(1, 0)

// armTimer ensures that the timer fires by t. Like the other unexported methods here, it
// needs c.mu.
func (c *Conn) armTimer(t instant) {
	if t >= c.timerAt || c.closed {
		return
	}
	c.timerAt = t
	wait := time.Duration(t - c.now())
	if c.timer == nil {
		c.timer = time.AfterFunc(wait, c.onTimer)
	} else {
		c.timer.Reset(wait)
	}
}

// onTimer takes the lock itself, and acts on the deadlines that have passed.
func (c *Conn) onTimer() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return
	}
	now := c.now()
	next := c.checkWrite(now)
	for _, s := range c.streams {
		next = min(next, s.expire(now))
	}
	c.timerAt = never
	c.armTimer(max(next, now+instant(len(c.streams))*instant(timerGapPerStream)))
}

// expire acts on the stream's deadlines that have passed, and returns the next.
func (s *Stream) expire(now instant) instant {
	d := &s.deadlines
	if d.read <= now {
		d.read = never
		s.readTimedOut()
	}
	switch {
	case d.write <= now && s.handler == handlerDone:
		s.resetAfterResponse()
	case d.write <= now:
		s.reset(internalError, os.ErrDeadlineExceeded)
	case d.stall <= now:
		s.checkStall(now)
	}
	if s.err != nil {
		return never
	}
	return d.earliest()
}

func (s *Stream) readTimedOut() {
	if !s.in.ended && s.in.err == nil {
		s.in.err = os.ErrDeadlineExceeded
		s.changed.Broadcast()
	}
}

// SetReadDeadline implements [message.Stream].
func (s *Stream) SetReadDeadline(t time.Time) error { return s.setDeadline(&s.deadlines.read, t) }

// SetWriteDeadline implements [message.Stream]. As in net/http, the stream is
// reset when the deadline passes.
func (s *Stream) SetWriteDeadline(t time.Time) error { return s.setDeadline(&s.deadlines.write, t) }

// setDeadline takes the lock itself. A deadline in the past takes effect at once.
func (s *Stream) setDeadline(deadline *instant, t time.Time) error {
	c := s.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	if t.IsZero() || s.err != nil {
		*deadline = never
		return nil
	}
	clock := time.Now()
	now := instant(clock.Sub(c.began))
	if left := t.Sub(clock); left > 0 {
		*deadline = now.after(left)
		c.armTimer(*deadline)
	} else {
		*deadline = now
		s.expire(now)
	}
	return nil
}

// A writeWatch detects a socket write that makes no progress. Each write only increments
// a counter, and the timer checks whether that has changed.
type writeWatch struct {
	writes  uint64
	seen    uint64  // writes, at the last check
	failAt  instant // for that write
	checkAt instant // never, if no check is due
}

// watchWrite is called before each socket write.
func (c *Conn) watchWrite() {
	w := &c.out.watch
	w.writes++
	if w.checkAt == never && c.config.stallTimeout > 0 {
		w.checkAt = c.nextWriteCheck(c.now())
		c.armTimer(w.checkAt)
	}
}

func (c *Conn) nextWriteCheck(now instant) instant {
	return now.after(max(c.config.stallTimeout/writeChecks, 1))
}

// checkWrite fails a write that has gone on too long, and returns the next check.
func (c *Conn) checkWrite(now instant) instant {
	w := &c.out.watch
	switch {
	case now < w.checkAt:
	case !c.out.flushing:
		w.checkAt = never
	case w.seen != w.writes:
		w.seen, w.failAt = w.writes, now.after(c.config.stallTimeout)
		w.checkAt = c.nextWriteCheck(now)
	case now < w.failAt:
		w.checkAt = min(c.nextWriteCheck(now), w.failAt)
	default:
		w.checkAt = never
		c.sock.SetWriteDeadline(aLongTimeAgo)
	}
	return w.checkAt
}
