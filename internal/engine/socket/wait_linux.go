package socket

import (
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/briskhttp/brisk/internal/engine/clock"
)

// A direction is the reading or the writing half of a Socket. Its deadline is only
// a number, until a call has to wait.
type direction struct {
	mu       sync.Mutex   // held for the whole of a read or write
	deadline atomic.Int64 // a clock.Instant
	waiter   atomic.Pointer[waiter]
}

// A waiter is made by a direction's first wait.
type waiter struct {
	waiting atomic.Bool
	wake    chan struct{}
}

func (d *direction) init() { d.deadline.Store(int64(clock.Never)) }

// signal tells a waiter to try again.
func (d *direction) signal() {
	if w := d.waiter.Load(); w != nil {
		select {
		case w.wake <- struct{}{}:
		default:
		}
	}
}

// wait returns when I/O in the direction is worth another try.
func (d *direction) wait() {
	w := d.waiter.Load()
	if w == nil {
		// An event may have come before there was a waiter, so the caller must
		// try once more.
		d.waiter.Store(&waiter{wake: make(chan struct{}, 1)})
		return
	}
	w.waiting.Store(true)
	defer w.waiting.Store(false)
	deadline := clock.Instant(d.deadline.Load())
	if deadline == clock.Never {
		<-w.wake
		return
	}
	timer := time.NewTimer(deadline.Sub(clock.Now()))
	defer timer.Stop()
	select {
	case <-w.wake:
	case <-timer.C:
	}
}

func (d *direction) setDeadline(t clock.Instant) {
	d.deadline.Store(int64(t))
	if w := d.waiter.Load(); w != nil && w.waiting.Load() {
		d.signal()
	}
}

// check returns the error that must stop I/O in direction d, if there is one.
func (s *Socket) check(d *direction) error {
	if s.failed.Load() {
		return net.ErrClosed
	}
	if deadline := clock.Instant(d.deadline.Load()); deadline != clock.Never && clock.Now() >= deadline {
		return os.ErrDeadlineExceeded
	}
	return nil
}

// WriteDue returns the write deadline.
func (s *Socket) WriteDue() clock.Instant { return clock.Instant(s.out.deadline.Load()) }

// SetWriteDue is SetWriteDeadline for a clock.Instant.
func (s *Socket) SetWriteDue(t clock.Instant) error {
	s.out.setDeadline(t)
	return nil
}

// SetWriteDeadline implements [net.Conn].
func (s *Socket) SetWriteDeadline(t time.Time) error { return s.SetWriteDue(clock.At(t)) }

// SetReadDeadline implements [net.Conn].
func (s *Socket) SetReadDeadline(t time.Time) error {
	s.in.setDeadline(clock.At(t))
	return nil
}

// SetDeadline implements [net.Conn].
func (s *Socket) SetDeadline(t time.Time) error {
	s.SetReadDeadline(t)
	return s.SetWriteDeadline(t)
}
