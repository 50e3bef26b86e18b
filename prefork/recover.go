//go:build unix

package prefork

import (
	"fmt"
	"slices"
	"syscall"
	"time"
)

const (
	// A crashed worker is replaced at once. If its replacement crashes before it
	// is established, the pause doubles from the first to the second.
	minBackoff, maxBackoff = 100 * time.Millisecond, 5 * time.Second
	established            = 10 * time.Second
)

func (s *supervisor) pingGap() time.Duration { return min(time.Second, s.HangTimeout/4) }

func (s *supervisor) ping() {
	s.round++
	s.sincePing = 0
	for _, w := range s.processes {
		w.tell(note{Kind: ping, Round: s.round})
	}
}

// watch ends the workers that are hung or overdue, now that more time has passed.
func (s *supervisor) watch(passed time.Duration) {
	if s.sincePing += passed; s.sincePing >= s.pingGap() {
		s.ping()
	}
	now := time.Now()
	for _, w := range s.processes {
		if w.ready {
			w.silence += passed
		}
		// This loop reads the pipe itself, so it misses nothing by running late.
		if w.silence >= s.pingGap() && readHeartbeats(w.heartbeats) {
			w.silence = 0
		}
		if !w.termAt.IsZero() && now.After(w.termAt) {
			w.termAt = time.Time{}
			syscall.Kill(w.pid, syscall.SIGTERM)
		}
		switch overdue := !w.killAt.IsZero() && now.After(w.killAt); {
		case overdue && !w.ready:
			w.kill(fmt.Sprintf("was not ready within the StartTimeout of %v", s.StartTimeout))
		case overdue:
			w.kill("was killed for not ending after it had drained")
		case w.silence > s.HangTimeout && w.fault == "":
			// Go prints its stacks on SIGQUIT, if it can run at all.
			w.fault, w.killAt = fmt.Sprintf("was silent for the HangTimeout of %v", s.HangTimeout), now.Add(s.pingGap())
			syscall.Kill(w.pid, syscall.SIGQUIT)
		}
	}
}

// crashed counts the end of a worker that began at the given time. One that
// never served costs nothing while others do: what stops it from starting, such
// as a database that is down, is no reason to stop them.
func (s *supervisor) crashed(pl *place, began time.Time, served bool, how string) {
	if s.stopping != nil && s.stopping.retired {
		s.logf("%s", how)
		return
	}
	now := time.Now()
	if served || !slices.ContainsFunc(s.places, func(other *place) bool { return other.serving != nil }) {
		s.crashes = append(slices.DeleteFunc(s.crashes, func(t time.Time) bool { return now.Sub(t) > s.CrashWindow }), now)
	}
	if s.stopping == nil && s.RecoverThreshold > 0 && len(s.crashes) > s.RecoverThreshold {
		s.beginStop(fmt.Errorf("%w: %d times within %v; the last time, %s", ErrOverRecovery, len(s.crashes), s.CrashWindow, how))
		return
	}
	if now.Sub(began) > established {
		pl.failures = 0
	}
	var pause time.Duration
	if pl.failures > 0 {
		pause = min(minBackoff<<min(pl.failures-1, 10), maxBackoff)
	}
	pl.failures, pl.restarts, pl.startAt = pl.failures+1, pl.restarts+1, now.Add(pause)
	s.logf("%s; replacing it after %v", how, pause)
}

// replace gives a new worker to each place that has lost its own, or is about to.
func (s *supervisor) replace() {
	for _, pl := range s.places {
		switch {
		case s.program.file == nil, s.stopping != nil && (s.stopping.err != nil || pl.serving != nil):
		case pl.spare != nil && pl.spare.ready:
			s.promote(pl, pl.spare)
			pl.spare = nil
		case pl.spare == nil && (pl.serving == nil || pl.serving.leaving) && !time.Now().Before(pl.startAt):
			var err error
			if pl.spare, err = s.spawn(pl, s.program); err != nil {
				s.crashed(pl, time.Now(), false, fmt.Sprintf("worker %d could not be started: %v", pl.index, err))
			}
		}
	}
}
