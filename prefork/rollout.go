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
	s.dismissStarters()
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
		s.promote(pl)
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

// promote has a place's next worker take over. Connections wait in the socket
// for the moment that neither is accepting.
func (s *supervisor) promote(pl *place) {
	pl.next.tell(note{Kind: serve})
	if pl.serving != nil {
		pl.serving.retire(false, s.IdleGrace)
	}
	pl.serving, pl.next = pl.next, nil
}
