package engine

import (
	"net"
	"sync"
	"time"
)

// A readDeadline is the read deadline of a portable connection. It remembers the
// earliest that has been in force since restart.
//
// Setting a deadline costs as much as parsing a request. So on a busy connection,
// the idle deadline is set up to a millisecond late, and is not set again while it
// stays within that.
type readDeadline struct {
	mu                sync.Mutex
	current, earliest time.Time
	idle              bool // current is from setIdle
}

func (d *readDeadline) set(t time.Time, nc net.Conn, set func(net.Conn, time.Time) error) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.record(t)
	return set(nc, t)
}

func (d *readDeadline) record(t time.Time) {
	d.current, d.idle = t, false
	if d.earliest.IsZero() || !t.IsZero() && t.Before(d.earliest) {
		d.earliest = t
	}
}

// setIdle makes sure that the deadline is t, or up to a millisecond later.
func (d *readDeadline) setIdle(nc net.Conn, t time.Time) {
	const slack = time.Millisecond
	d.mu.Lock()
	defer d.mu.Unlock()
	if late := d.current.Sub(t); late < 0 || late > slack {
		if late < 0 && late > -slack {
			t = t.Add(slack)
		}
		d.record(t)
		nc.SetReadDeadline(t)
	}
	d.idle = true
}

// clearIdle removes the deadline of setIdle. It is called before a read within a turn.
func (d *readDeadline) clearIdle(nc net.Conn) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.idle {
		d.record(time.Time{})
		nc.SetReadDeadline(time.Time{})
	}
}

func (d *readDeadline) restart() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.earliest = d.current
}

// hasPassed reports whether any deadline in force since restart has passed.
func (d *readDeadline) hasPassed() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return !d.earliest.IsZero() && time.Until(d.earliest) <= 0
}
