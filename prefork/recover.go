//go:build unix

package prefork

import (
	"fmt"
	"slices"
	"syscall"
	"time"
)

const (
	// A crashed worker is replaced at once. If its replacement crashes within
	// stableAfter, the delay doubles each time, from minBackoff to maxBackoff.
	minBackoff, maxBackoff = 100 * time.Millisecond, 5 * time.Second
	stableAfter            = 10 * time.Second
)

func (s *supervisor) pingInterval() time.Duration { return min(time.Second, s.HangTimeout/4) }

func (s *supervisor) ping() {
	s.round++
	s.sincePing = 0
	for _, w := range s.processes {
		w.send(message{Kind: msgPing, Round: s.round})
	}
}

// checkWorkers pings the workers when that is due, and kills those that are hung
// or past a deadline. elapsed is the time since the last call.
func (s *supervisor) checkWorkers(elapsed time.Duration) {
	s.sincePing += elapsed
	if s.sincePing >= s.pingInterval() {
		s.ping()
	}
	now := time.Now()
	for _, w := range s.processes {
		if w.ready {
			w.sinceHeartbeat += elapsed
		}
		// This loop reads the pipe itself, so it misses nothing by running late.
		if w.sinceHeartbeat >= s.pingInterval() && readHeartbeats(w.heartbeats) {
			w.sinceHeartbeat = 0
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
		case w.sinceHeartbeat > s.HangTimeout && w.exitReason == "":
			// Go prints its stacks on SIGQUIT, if it can run at all.
			w.exitReason, w.killAt = fmt.Sprintf("was silent for the HangTimeout of %v", s.HangTimeout), now.Add(s.pingInterval())
			syscall.Kill(w.pid, syscall.SIGQUIT)
		}
	}
}

// handleCrash records the crash of a worker that started at the given time, and
// schedules its replacement. One that never served does not count towards
// RecoverThreshold while others serve: what stops it from starting, such as a
// database that is down, is no reason to stop them.
func (s *supervisor) handleCrash(sl *slot, started time.Time, served bool, cause string) {
	if s.stopping != nil && s.stopping.retired {
		s.logf("%s", cause)
		return
	}
	now := time.Now()
	if served || !slices.ContainsFunc(s.slots, func(other *slot) bool { return other.serving != nil }) {
		s.crashes = append(slices.DeleteFunc(s.crashes, func(t time.Time) bool { return now.Sub(t) > s.CrashWindow }), now)
	}
	if s.stopping == nil && s.RecoverThreshold > 0 && len(s.crashes) > s.RecoverThreshold {
		s.beginStop(fmt.Errorf("%w: %d times within %v; the last time, %s", ErrOverRecovery, len(s.crashes), s.CrashWindow, cause))
		return
	}
	if now.Sub(started) > stableAfter {
		sl.failures = 0
	}
	var pause time.Duration
	if sl.failures > 0 {
		pause = min(minBackoff<<min(sl.failures-1, 10), maxBackoff)
	}
	sl.failures, sl.restarts, sl.startAt = sl.failures+1, sl.restarts+1, now.Add(pause)
	s.logf("%s; replacing it after %v", cause, pause)
}

// replaceWorkers starts a worker for each slot that has lost its worker, or is
// about to.
func (s *supervisor) replaceWorkers() {
	for _, sl := range s.slots {
		switch {
		case s.program.file == nil, s.stopping != nil && (s.stopping.err != nil || sl.serving != nil):
		case sl.replacement != nil && sl.replacement.ready:
			s.promote(sl, sl.replacement)
			sl.replacement = nil
		case sl.replacement == nil && (sl.serving == nil || sl.serving.wantsReplacement) && !time.Now().Before(sl.startAt):
			var err error
			sl.replacement, err = s.spawn(sl, s.program)
			if err != nil {
				s.handleCrash(sl, time.Now(), false, fmt.Sprintf("worker %d could not be started: %v", sl.index, err))
			}
		}
	}
}
