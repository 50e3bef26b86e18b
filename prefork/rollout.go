//go:build unix

package prefork

import (
	"errors"

	"github.com/coreos/go-systemd/v22/daemon"
)

// beginRollout starts a worker for every slot, from the program on disk.
func (s *supervisor) beginRollout() {
	s.reloadDue = false
	if s.program.file != nil {
		s.notify(daemon.SdNotifyReloading + "\n" + daemon.SdNotifyMonotonicUsec())
	}
	prog, err := openProgram()
	s.rollout = &prog
	for _, sl := range s.slots {
		if err == nil {
			sl.next, err = s.spawn(sl, prog)
		}
	}
	if err != nil {
		s.failRollout(err.Error())
	}
}

func (s *supervisor) cancelRollout() {
	for _, sl := range s.slots {
		if sl.next != nil {
			sl.next.cancelStart()
			sl.next = nil
		}
	}
	if s.rollout != nil {
		s.rollout.file.Close()
		s.rollout = nil
	}
}

func (s *supervisor) advanceRollout() {
	for _, sl := range s.slots {
		if !sl.next.ready {
			return
		}
	}
	for _, sl := range s.slots {
		sl.failures = 0
		sl.cancelReplacement()
		s.promote(sl, sl.next)
		sl.next = nil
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

func (s *supervisor) failRollout(cause string) {
	s.cancelRollout()
	if s.program.file == nil {
		s.beginStop(errors.New("prefork: " + cause))
		return
	}
	s.failedReloads++
	s.logf("the reload failed, so the old workers stay: %s", cause)
	s.endRollout()
}

func (s *supervisor) endRollout() {
	s.notify(daemon.SdNotifyReady)
	if s.reloadDue {
		s.beginRollout()
	}
}

// promote has w take over a slot. Connections wait in the accept queue while
// neither w nor its predecessor is accepting.
func (s *supervisor) promote(sl *slot, w *process) {
	w.send(message{Kind: msgServe})
	if s.stopping != nil {
		w.send(message{Kind: msgDrain})
	}
	if sl.serving != nil {
		sl.serving.retire(false, s.IdleGrace)
	}
	sl.serving = w
}

func (sl *slot) cancelReplacement() {
	if sl.replacement != nil {
		sl.replacement.cancelStart()
		sl.replacement = nil
	}
}
