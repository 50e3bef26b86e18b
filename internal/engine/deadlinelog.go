package engine

import (
	"sync"
	"time"
)

// A deadlineLog remembers the earliest read deadline in force since restart.
type deadlineLog struct {
	mu                sync.Mutex
	current, earliest time.Time
}

func (d *deadlineLog) set(t time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.current = t; d.earliest.IsZero() || !t.IsZero() && t.Before(d.earliest) {
		d.earliest = t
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
