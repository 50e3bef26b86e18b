package engine

import (
	"net"
	"sync"
	"time"
)

// A deadlineLog is the read deadline of a portable connection. It remembers the
// earliest that has been in force since restart.
//
// To set one costs as much as to parse a request. So on a busy connection, the one
// that bounds the wait between turns is set a little late, and left in place
// while it will do.
type deadlineLog struct {
	mu                sync.Mutex
	current, earliest time.Time
	idle              bool // current is from setIdle
}

func (d *deadlineLog) set(t time.Time, nc net.Conn, set func(net.Conn, time.Time) error) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.note(t)
	return set(nc, t)
}

func (d *deadlineLog) note(t time.Time) {
	if d.current, d.idle = t, false; d.earliest.IsZero() || !t.IsZero() && t.Before(d.earliest) {
		d.earliest = t
	}
}

// setIdle sees to it that the deadline is t, or up to a millisecond later.
func (d *deadlineLog) setIdle(nc net.Conn, t time.Time) {
	const slack = time.Millisecond
	d.mu.Lock()
	defer d.mu.Unlock()
	if late := d.current.Sub(t); late < 0 || late > slack {
		if late < 0 && late > -slack {
			t = t.Add(slack)
		}
		d.note(t)
		nc.SetReadDeadline(t)
	}
	d.idle = true
}

// clearIdle comes before a read within a turn.
func (d *deadlineLog) clearIdle(nc net.Conn) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.idle {
		d.note(time.Time{})
		nc.SetReadDeadline(time.Time{})
	}
}

func (d *deadlineLog) restart() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.earliest = d.current
}

func (d *deadlineLog) hasPassed() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return !d.earliest.IsZero() && time.Until(d.earliest) <= 0
}
