package engine

import (
	"math"
	"slices"
	"time"
)

// An instant is a reading of the monotonic clock, in nanoseconds since epoch.
type instant int64

const (
	never instant = math.MaxInt64

	// retireAfter is how long a worker stays parked before it ends, so that
	// the stacks of a burst are given back.
	retireAfter = instant(2 * time.Second)

	// A sweep visits every connection, so sweeps keep a distance that grows
	// with their number. Idle timeouts are late by up to that much.
	sweepGap        = instant(5 * time.Millisecond)
	sweepGapPerConn = instant(5 * time.Microsecond)
)

var epoch = time.Now()

func now() instant { return instant(time.Since(epoch)) }

// add returns t+d, or never if d is not positive or is out of reach.
func (t instant) add(d time.Duration) instant {
	if d <= 0 || instant(d) > never-t {
		return never
	}
	return t + instant(d)
}

// sweepBy sees to it that a sweep runs at t, or about then. One timer serves
// the whole shard, and a busy connection never touches it, because its
// deadlines only move away.
func (s *shard) sweepBy(t instant) {
	if t < s.sweepAt {
		s.setSweeper(t)
	}
}

func (s *shard) setSweeper(t instant) {
	s.sweepAt = t
	wait := time.Duration(max(t-now(), sweepGap+sweepGapPerConn*instant(len(s.conns))))
	if s.sweeper == nil {
		s.sweeper = time.AfterFunc(wait, s.sweep)
	} else {
		s.sweeper.Reset(wait)
	}
}

// sweep queues the connections whose idle timeout has run out, and retires
// workers.
func (s *shard) sweep() {
	s.mu.Lock()
	t, next := now(), never
	for _, c := range s.conns {
		switch {
		case c == nil || c.state != idle:
		case c.idleUntil <= t:
			s.schedule(c)
		default:
			next = min(next, c.idleUntil)
		}
	}
	s.retire(t - retireAfter)
	if len(s.parked) > 0 {
		next = min(next, s.parked[0].parkedAt+retireAfter)
	}
	s.sweepAt = never
	s.sweepBy(next)
	s.unlockAndRelay()
}

// retire ends the workers that have been parked since t or longer.
func (s *shard) retire(t instant) {
	n := 0
	for ; n < len(s.parked) && s.parked[n].parkedAt <= t; n++ {
		s.parked[n].resume <- false
	}
	s.parked = slices.Delete(s.parked, 0, n)
}
