//go:build unix

package prefork

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"
)

const (
	// handshakeTime is how long the sockets stay sealed before they are emptied.
	handshakeTime = 250 * time.Millisecond
	// spareTime is how long a stop waits for a worker to empty a crashed one's queue.
	spareTime = 5 * time.Second
)

// A stop has three stages. The workers drain but go on accepting, for their
// DrainDelay. The sockets are sealed. Then the workers take what is queued, and retire.
type stop struct {
	err             error
	began, nextAt   time.Time
	sealed, retired bool
}

func (s *supervisor) stopOn(signal os.Signal) {
	switch {
	case s.stopping == nil:
		s.logf("draining on the signal %q", signal)
		s.beginStop(nil)
	// One that comes at once is the same Ctrl-C, passed on by a wrapper.
	case signal == syscall.SIGINT && time.Since(s.stopping.began) > time.Second:
		s.stopping.err = cmp.Or(s.stopping.err, errors.New("prefork: interrupted again, so the workers were killed"))
		s.killAll()
	}
}

// killAll cuts a stop short.
func (s *supervisor) killAll() {
	s.stopping.retired = true
	for _, w := range s.processes {
		w.retired = true
		w.kill("")
	}
}

// beginStop does nothing if a stop has begun.
func (s *supervisor) beginStop(err error) {
	if s.stopping != nil {
		return
	}
	s.notify(daemon.SdNotifyStopping)
	s.dismissStarters()
	var delay time.Duration
	for _, pl := range s.places {
		if w := pl.serving; w != nil {
			w.tell(note{Kind: drain})
			delay = max(delay, w.delay)
		}
	}
	s.stopping = &stop{err: err, began: time.Now(), nextAt: time.Now().Add(delay)}
}

func (s *supervisor) advanceStop() {
	switch st := s.stopping; {
	case st.retired || time.Now().Before(st.nextAt):
	case !st.sealed && !s.sockets.borrowed:
		st.sealed, st.nextAt = true, time.Now().Add(handshakeTime)
		for _, socket := range s.sockets.files {
			if err := seal(socket); err != nil {
				s.logf("connections that arrive from now on may be reset: %v", err)
			}
		}
	case st.err == nil && time.Since(st.nextAt) < spareTime && s.program.file != nil &&
		slices.ContainsFunc(s.places, func(pl *place) bool { return pl.serving == nil }):
	default:
		st.retired = true
		s.sockets.close()
		for _, pl := range s.places {
			pl.dismissSpare()
			if w := pl.serving; w != nil && !w.retired {
				w.retire(!s.sockets.borrowed, s.IdleGrace)
			}
		}
	}
}
