package engine

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/briskhttp/brisk/internal/engine/clock"
)

// A sweep visits every connection, so the least time between sweeps grows with
// their number. Idle timeouts are late by up to that much.
const (
	sweepInterval        = 5 * time.Millisecond
	sweepIntervalPerConn = 5 * time.Microsecond
)

// A sweeper finds the connections of a shard whose idle timeout has run out. It
// has one timer, which a busy connection never touches, because its deadlines only
// get later.
type sweeper struct {
	shard *shard
	at    atomic.Int64 // the clock.Instant for which the timer is set, or Never

	mu      sync.Mutex // held to change at, and guards the rest
	timer   *time.Timer
	stopped bool
}

func (w *sweeper) init(s *shard) {
	w.shard = s
	w.at.Store(int64(clock.Never))
}

// schedule makes sure that a sweep runs at t, or about then.
func (w *sweeper) schedule(t clock.Instant) {
	if int64(t) < w.at.Load() {
		w.set(t)
	}
}

func (w *sweeper) set(t clock.Instant) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.stopped || int64(t) >= w.at.Load() {
		return
	}
	w.at.Store(int64(t))
	wait := max(t.Sub(clock.Now()), sweepInterval+sweepIntervalPerConn*time.Duration(w.shard.open.Load()))
	if w.timer == nil {
		w.timer = time.AfterFunc(wait, w.sweep)
	} else {
		w.timer.Reset(wait)
	}
}

// sweep wakes the idle connections whose timeout has run out. It skips the others,
// which call schedule when they become idle.
func (w *sweeper) sweep() {
	w.mu.Lock()
	w.at.Store(int64(clock.Never))
	w.mu.Unlock()
	now, next := clock.Now(), clock.Never
	w.shard.eachConn(func(c *pollConn) {
		if c.state.Load() != stateIdle {
			return
		}
		if deadline := clock.Instant(c.idleDeadline.Load()); deadline > now {
			next = min(next, deadline)
			return
		}
		c.idleExpired.Store(true)
		c.Wake()
	})
	w.schedule(next)
}

func (w *sweeper) stop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stopped = true
	if w.timer != nil {
		w.timer.Stop()
	}
}
