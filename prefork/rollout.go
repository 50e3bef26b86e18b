//go:build unix

package prefork

import (
	"errors"

	"github.com/coreos/go-systemd/v22/daemon"
)

// beginRollout starts a worker for every place, from the program on disk.
func (s *supervisor) beginRollout() {
	if s.reloadDue = false; s.program.file != nil {
		s.notify(daemon.SdNotifyReloading + "\n" + daemon.SdNotifyMonotonicUsec())
	}
	code, err := openProgram()
	s.rollout = &code
	for _, pl := range s.places {
		if err == nil {
			pl.next, err = s.spawn(pl, code)
		}
	}
	if err != nil {
		s.failRollout(err.Error())
	}
}

func (s *supervisor) dismissStarters() {
	for _, pl := range s.places {
		if pl.next != nil {
			pl.next.dismiss()
			pl.next = nil
		}
	}
	if s.rollout != nil {
		s.rollout.file.Close()
		s.rollout = nil
	}
}

func (s *supervisor) advanceRollout() {
	for _, pl := range s.places {
		if !pl.next.ready {
			return
		}
	}
	for _, pl := range s.places {
		pl.failures = 0
		pl.dismissSpare()
		s.promote(pl, pl.next)
		pl.next = nil
	}
	if s.program.file == nil {
		s.logf("serving %s with %d workers", s.sockets.addr, s.Workers)
	} else {
		s.reloads++
		s.program.file.Close()
		s.logf("reloaded")
	}
	s.program, s.rollout = *s.rollout, nil
	s.endRollout()
}

func (s *supervisor) failRollout(why string) {
	if s.dismissStarters(); s.program.file == nil {
		s.beginStop(errors.New("prefork: " + why))
		return
	}
	s.failedReloads++
	s.logf("the reload failed, so the old workers stay: %s", why)
	s.endRollout()
}

func (s *supervisor) endRollout() {
	if s.notify(daemon.SdNotifyReady); s.reloadDue {
		s.beginRollout()
	}
}

// promote has w take over a place. Connections wait in the socket for the moment
// that neither it nor the one before is accepting.
func (s *supervisor) promote(pl *place, w *process) {
	if w.tell(note{Kind: serve}); s.stopping != nil {
		w.tell(note{Kind: drain})
	}
	if pl.serving != nil {
		pl.serving.retire(false, s.IdleGrace)
	}
	pl.serving = w
}

func (pl *place) dismissSpare() {
	if pl.spare != nil {
		pl.spare.dismiss()
		pl.spare = nil
	}
}
