// Package clock keeps times as plain numbers, which are cheap to read, store
// and compare. Reading one costs half of what time.Now does.
package clock

import (
	"math"
	"time"
)

// An Instant is a reading of the monotonic clock, in nanoseconds since the
// program began.
type Instant int64

// Never is later than every other Instant. As a deadline it means none.
const Never Instant = math.MaxInt64

const earliest Instant = math.MinInt64

var epoch = time.Now()

// Now returns the current time.
func Now() Instant { return Instant(time.Since(epoch)) }

// At returns the Instant of a deadline, or Never for the zero time.
func At(deadline time.Time) Instant {
	switch {
	case deadline.IsZero():
		return Never
	case deadline != deadline.Round(0): // it has a monotonic reading
		return Instant(deadline.Sub(epoch))
	}
	return Now().Add(time.Until(deadline))
}

// Time is the inverse of [At].
func (t Instant) Time() time.Time {
	if t == Never {
		return time.Time{}
	}
	now := time.Now()
	return now.Add(t.Sub(Instant(now.Sub(epoch))))
}

// Add returns t+d, or the nearest Instant if that is out of range.
func (t Instant) Add(d time.Duration) Instant {
	sum := t + Instant(d)
	switch {
	case d > 0 && sum < t:
		return Never
	case d < 0 && sum > t:
		return earliest
	}
	return sum
}

// Sub returns t-u, or the nearest Duration if that is out of range.
func (t Instant) Sub(u Instant) time.Duration {
	d := time.Duration(t - u)
	switch {
	case t > u && d < 0:
		return math.MaxInt64
	case t < u && d > 0:
		return math.MinInt64
	}
	return d
}

// Deadline returns the end of a timeout that starts at t, or Never if the
// timeout is not positive.
func (t Instant) Deadline(timeout time.Duration) Instant {
	if timeout <= 0 {
		return Never
	}
	return t.Add(timeout)
}
