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
	// handshakeTime is how long handshakes have to finish between blockNewConns and
	// the final accepts.
	handshakeTime = 250 * time.Millisecond
	// replacementWait is how long a stop waits for a replacement to empty a crashed
	// worker's accept queue.
	replacementWait = 5 * time.Second
)

// A stopState tracks the three stages of a stop. The workers drain but go on
// accepting, for their DrainDelay. The sockets block new connections. Then the
// workers accept what is queued, and retire.
type stopState struct {
	err              error
	started, nextAt  time.Time
	blocked, retired bool
}

func (s *supervisor) stopOn(signal os.Signal) {
	switch {
	case s.stopping == nil:
		s.logf("draining on the signal %q", signal)
		s.beginStop(nil)
	// A SIGINT within a second of the first is the same Ctrl-C, passed on by a wrapper.
	case signal == syscall.SIGINT && time.Since(s.stopping.started) > time.Second:
		s.stopping.err = cmp.Or(s.stopping.err, errors.New("prefork: interrupted again, so the workers were killed"))
		s.killAll()
	}
}

// killAll ends a stop at once by killing the workers.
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
	s.cancelRollout()
	var delay time.Duration
	for _, sl := range s.slots {
		if w := sl.serving; w != nil {
			w.send(message{Kind: msgDrain})
			delay = max(delay, w.drainDelay)
		}
	}
	s.stopping = &stopState{err: err, started: time.Now(), nextAt: time.Now().Add(delay)}
}

func (s *supervisor) advanceStop() {
	switch st := s.stopping; {
	case st.retired || time.Now().Before(st.nextAt):
	case !st.blocked && !s.sockets.fromSystemd:
		st.blocked, st.nextAt = true, time.Now().Add(handshakeTime)
		for _, socket := range s.sockets.files {
			if err := blockNewConns(socket); err != nil {
				s.logf("connections that arrive from now on may be reset: %v", err)
			}
		}
	case st.err == nil && time.Since(st.nextAt) < replacementWait && s.program.file != nil &&
		slices.ContainsFunc(s.slots, func(sl *slot) bool { return sl.serving == nil }):
	default:
		st.retired = true
		s.sockets.close()
		for _, sl := range s.slots {
			sl.cancelReplacement()
			if w := sl.serving; w != nil && !w.retired {
				w.retire(!s.sockets.fromSystemd, s.IdleGrace)
			}
		}
	}
}
